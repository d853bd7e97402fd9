/* For the programs in assembly. Most define `exercise`, which gathers a checksum in x0. */
    .section .note.GNU-stack, "", @progbits
    .text

.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

.macro address_of register, label
    adrp \register, \label
    add \register, \register, :lo12:\label
.endm

/* Keeps the registers that a caller relies on, so that the body may use them all. */
.macro enter
    stp x29, x30, [sp, -96]!
    stp x19, x20, [sp, 16]
    stp x21, x22, [sp, 32]
    stp x23, x24, [sp, 48]
    stp x25, x26, [sp, 64]
    stp x27, x28, [sp, 80]
.endm

.macro leave
    ldp x19, x20, [sp, 16]
    ldp x21, x22, [sp, 32]
    ldp x23, x24, [sp, 48]
    ldp x25, x26, [sp, 64]
    ldp x27, x28, [sp, 80]
    ldp x29, x30, [sp], 96
    ret
.endm

/* Adds a register to the checksum, and leaves the flags alone. */
.macro mix register
    add x0, x0, x0, lsl 1
    add x0, x0, \register
.endm
