/* The faults of signal_pc.c. */
#include "tests/programs/aarch64/macros.inc"

/* Gives each register its own number, and the flags a pattern. `site` must label the instruction
 * that faults. */
.macro fault name
function fault_\name
    enter
    address_of x0, saved_stack
    mov x1, sp
    str x1, [x0]
    mov x0, 0xa0000000
    msr nzcv, x0
.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
    mov x\n, 16 * \n
.endr
.endm

.macro site name
    .globl \name\()_site
\name\()_site:
.endm

fault load
site load
    ldr x16, [x28, 8]!

fault pair
site pair
    ldp x16, x28, [x17], 16

fault store
    cbnz x28, 1f
1:  site store
    stp x28, x30, [x16]

fault illegal
site illegal
    udf 1 /* the stand-in takes a word of 0 for one that it could not read */

fault breakpoint
site breakpoint
    brk 1

fault exclusive_load
site exclusive_load
    ldxr x16, [x28]

/* A store that has lost the monitor need not fault, so it is tried again. */
fault exclusive_store
    address_of x1, constant
2:  mov x17, 16 * 17
    ldxr x28, [x1]
    cbz x28, 1f
    add x28, x28, 1
1:  site exclusive_store
    stxr w17, x28, [x1]
    b 2b

/* These fault at their targets. */
fault call
    blr x28

fault jump
    br x17

fault return
    ret

/* The handler has set x28 and the carry flag. */
function recover
    cinc x0, x28, cs
    leave

    .section .rodata
    .balign 8
constant:
    .quad 41
