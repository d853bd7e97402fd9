/* See arch/fault.h. */
        .text

.macro  function name
        .globl  \name
        .hidden \name
        .type   \name, %function
        .p2align 2
\name:
.endm

function fault_system_call
        .cfi_startproc
        mov     x8, x0
        mov     x0, x1
        mov     x1, x2
        mov     x2, x3
        mov     x3, x4
        mov     x4, x5
        mov     x5, x6
        svc     0
        ret
        .cfi_endproc
        .size   fault_system_call, . - fault_system_call

function fault_thread_pointer
        .cfi_startproc
        mrs     x0, tpidr_el0
        ret
        .cfi_endproc
        .size   fault_thread_pointer, . - fault_thread_pointer

/* The registers of a ucontext_t start 184 bytes in. sp and pc follow them. */
function fault_capture
        .cfi_startproc
        .irp    number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30
        str     x\number, [x0, 184 + 8 * \number]
        .endr
        mov     x1, sp
        stp     x1, x30, [x0, 184 + 8 * 31]
        ret
        .cfi_endproc
        .size   fault_capture, . - fault_capture

function fault_stop
        brk     0
        .size   fault_stop, . - fault_stop

/* Unwinders know a signal frame by these very words, if the one before has no rule. */
        nop
function fault_signal_return
        mov     x8, 139
        svc     0
        .size   fault_signal_return, . - fault_signal_return

        .section .note.GNU-stack, "", %progbits
