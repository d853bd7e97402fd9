/* See arch/known_flow.h. */
    .text
    .globl known_flow
    .type known_flow, %function
known_flow:
    .cfi_startproc
.Lstart:
    lea .Lcallee(%rip), %rax
    lea .Ljoin(%rip), %rcx
.Lround:
    pause /* slow enough for the trace unit to keep up */
    ror $1, %rsi
.Ltest:
    jc .Lset
.Lclear:
.Lcall:
    call *%rax
    jmp .Ljoin
.Lset:
.Ljump:
    jmp *%rcx
    ud2
.Ljoin:
    dec %rdi
.Lrepeat:
    jnz .Lround
.Ldone:
    ret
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
