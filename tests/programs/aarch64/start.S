/* An entry point with a landing pad, which Debian 12's start files lack. */
#include "tests/programs/aarch64/macros.inc"

function _start
    bti c
    mov x29, 0
    mov x30, 0
    mov x5, x0
    ldr x1, [sp]
    add x2, sp, 8
    mov x6, sp
    address_of x0, main
    mov x3, 0
    mov x4, 0
    bl __libc_start_main

/* This marks the file for BTI. The linker marks a program if all its files are. */
    .section .note.gnu.property, "a"
    .balign 8
    .word 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .word 0xc0000000, 4, 1, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI */
