/* Operands relative to rip and fs in many encodings, and the registers that a system call sets. */
#include "tests/programs/x86_64/macros.inc"

begin_exercise
    addl $0x12345678, cell(%rip)
    imul $1000, cell(%rip), %rax
    mix %rax
    cmpb $0x79, cell(%rip)
    mix_flags
    pushq cell(%rip)
    popq cell + 8(%rip)
    pshufd $0x1b, cell(%rip), %xmm0
    movq %xmm0, %rax
    mix %rax
    mov cell + 1(%rip), %ah
    mix %rax
    xor %eax, %eax
    xor %edx, %edx
    lock cmpxchg16b cell(%rip)
    mix %rdx
    mulq cell(%rip)
    mix %rax
    fildl cell(%rip)
    fistpq cell + 8(%rip)
    mov cell + 8(%rip), %r11
    mix %r11

    call *pointer(%rip)
    mov pointer(%rip), %rax
    mov %rax, %fs:local_pointer@tpoff
    call *%fs:local_pointer@tpoff

    mov $110, %eax /* getppid */
    stc
    syscall
1:  lea 1b(%rip), %rax
    sub %rax, %rcx
    mix %rcx
    and $1, %r11d
    mix %r11
end_exercise

callee:
    inc %rbx
    ret

    .data
    .balign 16
cell:
    .quad 1, 2
pointer:
    .quad callee

    .section .tbss, "awT", @nobits
    .balign 8
local_pointer:
    .zero 8
