/* Code that is translated, and never run. */
    .arch armv8.8-a
    .text
    .globl sample, sample_end, sample_signs_by_address, sample_stages, sample_sums
sample:
    /* As in a C library: a branch leaves between the two. */
1:  ldaxr w2, [x0]
    cmp w2, w1
    b.ne 2f
    stlxr w3, w4, [x0]
    cbnz w3, 1b
    /* With nothing but the registers that the translator takes. */
2:  ldxrb w17, [x28]
    add w17, w17, 1
    stxrb w18, w17, [x28]
    cbnz w18, 2b
3:  ldaxp x17, x18, [x28]
    tbz x17, 0, 4f
    stlxp w0, x18, x17, [x28]
    cbnz w0, 3b
    /* Two ways to two stores, one of them by a call. */
4:  ldxrh w1, [sp]
    cbz w1, 5f
    bl 6f
    stxrh w2, w1, [sp]
5:  stxrh w2, wzr, [sp]
    ldxp wzr, w1, [x3]
    stxp w28, w4, w5, [x3]
6:  ret
sample_signs_by_address:
    .inst 0xdac1a3fe /* paciasppc */
    ret
sample_stages:
    cpyfp [x0]!, [x1]!, x2!
    cpyfm [x0]!, [x1]!, x2!
    cpyfe [x0]!, [x1]!, x2!
    setp [x28]!, x17!, x18
    setm [x28]!, x17!, x18
    sete [x28]!, x17!, x18
    ret
sample_sums:
    /* As a compiler keeps them apart. */
    ldr x0, [x1]
    nop
    madd x2, x3, x4, x5
    /* After a counter, and after the loads of the registers that the translator takes. */
    cbz x0, 7f
    umaddl x2, w3, w4, x5
    smsubl x2, w3, w4, x28
    msub x17, x18, x28, x5
7:  ret
sample_end:

    .section .note.GNU-stack, "", @progbits
