/* Whole vector registers stay live across code that runs for the first time, and system calls. */
#include "tests/programs/x86_64/macros.inc"

begin_exercise
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vmovdqu lanes + \n(%rip), %ymm\n
.endr
    mov $5, %r8d
1:  vpaddd lanes(%rip), %ymm0, %ymm0
    vpblendd $0x5a, lanes + 4(%rip), %ymm1, %ymm1
    vptest %ymm0, %ymm1
    jz 2f
    lea shuffle(%rip), %rax
    call *%rax
2:  mov $110, %eax /* getppid */
    syscall
    dec %r8d
    jnz 1b
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vextracti128 $1, %ymm\n, %xmm\n
    vmovq %xmm\n, %rax
    mix %rax
.endr
    vzeroupper
end_exercise

shuffle:
    vpermq $0x1b, lanes(%rip), %ymm2
    rorx $3, lanes(%rip), %rax
    mix %rax
    ret

    .section .rodata
lanes:
    .ascii "forty-eight bytes, no two windows of them alike."
