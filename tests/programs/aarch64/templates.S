/* The code that generated.c copies and patches. */
#include "tests/programs/aarch64/macros.inc"

/* The second byte of a movz holds bits 3 to 10 of its number. */
.macro move_byte label, value
    .globl \label
    \label = . + 1
    movz w0, \value << 3
    lsr w0, w0, 3
.endm

function template_start
    mov w1, 3
1:  move_byte template_value, 0
    subs w1, w1, 1
    b.ne 1b
    ret
function template_end

/* Changes an instruction that lies just ahead, with the maintenance that the Arm ARM asks for. */
function rewriter_start
    adr x1, 1f
    ldr w2, [x1]
    add w2, w2, 1 << 5
    str w2, [x1]
    dc cvau, x1
    dsb ish
    ic ivau, x1
    dsb ish
    isb
1:  movz w0, 5
    ret
function rewriter_end

function patchable
    move_byte patchable_value, 5
    cmp w0, 0
    .globl patchable_branch
patchable_branch:
    b.ne 1f
    neg w0, w0
1:  ret
