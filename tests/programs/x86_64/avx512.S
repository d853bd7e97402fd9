/* EVEX encodings, mask registers and the upper sixteen vectors, live across branches. */
#include "tests/programs/x86_64/macros.inc"

begin_exercise
    vmovdqu64 lanes(%rip), %zmm17
    vpbroadcastd lanes + 4(%rip), %zmm31
    mov $5, %r8d
1:  vpcmpd $1, lanes(%rip), %zmm31, %k1
    kortestw %k1, %k1
    jz 2f
    lea accumulate(%rip), %rax
    call *%rax
2:  mov $110, %eax /* getppid */
    syscall
    dec %r8d
    jnz 1b
    kmovw %k1, %eax
    mix %rax
    vextracti32x4 $3, %zmm17, %xmm0
    vmovq %xmm0, %rax
    mix %rax
    vzeroupper
end_exercise

accumulate:
    vpaddd lanes(%rip){1to16}, %zmm17, %zmm17{%k1}
    vpternlogd $0x96, lanes(%rip), %zmm31, %zmm17
    ret

    .section .rodata
lanes:
    .ascii "sixty-four bytes of text, which fill one whole vector register.."
