/* See arch/known_flow.h. */
    .text
    .globl known_flow
    .type known_flow, %function
known_flow:
    .cfi_startproc
.Lstart:
    mov x4, x30
    .cfi_register x30, x4
    adr x2, .Lcallee
    adr x3, .Ljoin
.Lround:
    isb /* slow enough for the trace unit to keep up */
    ror x1, x1, #1
.Ltest:
    tbnz x1, #63, .Lset
.Lclear:
.Lcall:
    blr x2
    b .Ljoin
.Lset:
.Ljump:
    br x3
    udf #0
.Ljoin:
    subs x0, x0, #1
.Lrepeat:
    b.ne .Lround
.Ldone:
    ret x4
.Lcallee:
    ret
.Lend:
    .cfi_endproc
    .size known_flow, . - known_flow
    /* For the tests, which name the routine as a range. */
    .globl known_flow_end
known_flow_end:
    nop

    .section .data.rel.ro, "aw"
    .balign 8
    .globl known_flow_labels
known_flow_labels:
    .quad .Lstart, .Lround, .Ltest, .Lclear, .Lcall, .Lset, .Ljump, .Ljoin, .Lrepeat, .Ldone
    .quad .Lcallee, .Lend

    .section .note.GNU-stack, "", %progbits
