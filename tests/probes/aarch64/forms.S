/* Compares known values in each form that A64 has. See test_probes.c. */

/* Ends a comparison by a branch that goes the same way whatever happens. */
.macro by condition
    b.\condition 1f
1:
.endm

    .text
    .globl main
    .type main, %function
main:
    .cfi_startproc
    ldr w1, =0x10001
    ldr w2, =0x20001
    cmp w1, w2
    by eq
    ldr x3, =0x1000000000000002
    ldr x4, =0x0200000000000002
    cmp x3, x4, lsl 4
    by hi
    ldr w1, =0x10003
    cmn w1, 0x203
    by ne
    ldr w1, =0x10004
    ldr w2, =0x20004
    cmn w1, w2
    by lt
    ldr x3, =0x100000005
    ldr w2, =0xfff20005
    subs x5, x3, w2, sxtw
    by ge
    ldr w1, =0x10006
    ldr w2, =0x20006
    ldr w3, =0x10007
    ldr w4, =0x20007
    cmp w1, w2
    ccmp w3, w4, 0, ne
    cset w5, le
    fmov s0, 1.5
    fmov s1, 2.5
    fcmp s0, s1
    by ne
    fmov d2, 3.5
    fmov d3, 4.5
    fcmp d2, d3
    by gt
    ldr w1, =0x100f0 /* nothing reads these flags */
    ldr w2, =0x200f0
    cmp w1, w2
    tst w1, 1
    mov w0, 0
    ret
    .cfi_endproc
    .size main, . - main

    .section .note.GNU-stack, "", %progbits
