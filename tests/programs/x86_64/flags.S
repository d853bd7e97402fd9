/* Flags stay live across every kind of transfer, and through instructions that set only some. */
#include "tests/programs/x86_64/macros.inc"

.macro across transfer:vararg
    cmp %rsi, %rdi
    \transfer
1:  mix_flags
.endm

begin_exercise
    lea operands(%rip), %r8
next_pair:
    mov (%r8), %rdi
    mov 8(%r8), %rsi
.irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
    across j\condition 2f; nop; 2:
.endr
    across jmp 1f
    across call nothing
    lea nothing(%rip), %rdx
    across call *%rdx
    lea 1f(%rip), %rdx
    across jmp *%rdx
    call compare
    mix_flags

    /* None of these overwrites all the flags. */
    xor %ecx, %ecx
.irp partial, "inc %rdx", "shl %cl, %rdx", "shl $0, %rdx", "rol $1, %rdx", stc, cmc, sahf, "repe cmpsb", "adc $0, %rdx", "shld %cl, %rax, %rdx"
    mov %rdi, %rdx
    mov %rdi, %rax
    cmp %rsi, %rdi
    jl 1f
    nop
1:  \partial
    mix_flags
.endr

    /* A chain of branches on one comparison, and a system call in between. */
    cmp %rsi, %rdi
    je 1f
    jl 1f
    jo 1f
    mov $110, %eax /* getppid */
    syscall
1:  mix_flags

    std
    call nothing
    pushf
    cld
    pop %rax
    and $0x400, %eax
    mix %rax

    add $8, %r8
    lea last_operand(%rip), %rax
    cmp %rax, %r8
    jne next_pair
end_exercise

compare:
    cmp %rsi, %rdi
nothing:
    ret

    .section .rodata
operands:
    .quad 0, 0, 1, 0x8000000000000000, 1, -1, 0x7fffffffffffffff, -1, 0x10
last_operand:
    .quad 1
