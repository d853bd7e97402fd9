/* For the programs in assembly. Most define `exercise`, which gathers a checksum in rbx. */
    .section .note.GNU-stack, "", @progbits
    .text

.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

.macro begin_exercise
function exercise
    push %rbx
    xor %ebx, %ebx
.endm

.macro end_exercise
    mov %rbx, %rax
    pop %rbx
    ret
.endm

/* Adds a register to the checksum, and leaves the flags alone. */
.macro mix register
    lea (%rbx, %rbx, 2), %rbx
    lea (%rbx, \register), %rbx
.endm

/* Adds the six arithmetic flags to the checksum. Changes rax and the flags. */
.macro mix_flags
    pushf
    pop %rax
    and $0x8d5, %eax
    mix %rax
.endm
