/* uint64_t workout(uint64_t seed): every kind of instruction that a probe has to stand in for, and
 * every kind of register that it has to keep, folded into the result. It has pages of its own, so
 * that BTI can guard them. */
    .arch armv8.5-a+sve
    .text
    .balign 65536
    .globl workout, workout_end
    .type workout, %function
workout:
    paciasp
    stp x29, x30, [sp, -16]!
    index z1.d, x0, 3
    mov x1, 7
    whilelo p1.d, xzr, x1
    adr x2, .Ldata
    adrp x3, .Ldata
    add x3, x3, :lo12:.Ldata
    sub x4, x2, x3
    ldr w5, .Ldata
    ldr x6, .Ldata
    ldrsw x7, .Ldata
    ldr q2, .Ldata
    ldr d3, .Ldata
    prfm pldl1keep, .Ldata
    add x16, x0, x5
    eor x17, x6, x7
    cmp x0, 2
    ccmp w0, 3, 4, hi
    cinc x4, x4, ne
    cmn w0, w5, lsr 3
    cinc x4, x4, cs
    scvtf d4, x0
    fcmp d4, d3
    cinc x4, x4, gt
    madd x4, x16, x17, x4
    uaddv d1, p1, z1.d
    add v1.2d, v1.2d, v2.2d
    addp d1, v1.2d
    fmov x1, d1
    add x4, x4, x1
    cbz w0, 1f
    bl .Lmix
1:  tbz x0, 0, 2f
    adr x9, .Lmix
    blr x9
2:  subs x1, x0, 2
    b.ne 3f
    adr x30, .Lmix
    blr x30
3:  adr x9, 4f
    br x9
4:  bti j
    b 5f
    udf 0
5:  mov x0, x4
    ldp x29, x30, [sp], 16
    retaa
.Lmix:
    bti c
    eor x4, x4, x4, ror 13
    ret
workout_end:
    .size workout, . - workout
    .balign 16
.Ldata:
    .quad 0x400921fb94442d18, 0x0123456789abcdef
    .balign 65536

    .section .note.GNU-stack, "", %progbits
