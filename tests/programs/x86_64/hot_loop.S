/* The loop of signal_timer.c. It has every kind of transfer, and checks its own state. */
#include "tests/programs/x86_64/macros.inc"

/* Runs until *rdi is not zero, and gives the number of rounds. */
function hot_loop
    xor %eax, %eax
    xor %ecx, %ecx
    lea callee(%rip), %rsi
    lea 2f(%rip), %rdx
1:  mov %rax, -64(%rsp)
    mov %rax, %r11
    stc
    call *%rsi
    jnc broken
    call callee
    jmp *%rdx
2:  jnc broken
    cmp %r11, -64(%rsp)
    jne broken
    add $2, %rax
    cmp %rax, %rcx
    jne broken
    cmpl $0, (%rdi)
    je 1b
    shr %rax
    ret
callee:
    lea 1(%rcx), %rcx
    ret
broken:
    ud2
