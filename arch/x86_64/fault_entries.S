/* See arch/fault.h. */
        .intel_syntax noprefix
        .text

.macro  function name
        .globl  \name
        .hidden \name
        .type   \name, @function
\name:
.endm

function fault_system_call
        .cfi_startproc
        mov     rax, rdi
        mov     rdi, rsi
        mov     rsi, rdx
        mov     rdx, rcx
        mov     r10, r8
        mov     r8, r9
        mov     r9, [rsp + 8]
        syscall
        ret
        .cfi_endproc
        .size   fault_system_call, . - fault_system_call

function fault_thread_pointer
        .cfi_startproc
        mov     rax, fs:0
        ret
        .cfi_endproc
        .size   fault_thread_pointer, . - fault_thread_pointer

/* The registers of a ucontext_t start 40 bytes in, in this order. */
function fault_capture
        .cfi_startproc
        .set    place, 40
        .irp    register, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp
        mov     [rdi + place], \register
        .set    place, place + 8
        .endr
        mov     rax, [rsp]
        mov     [rdi + place], rax
        ret
        .cfi_endproc
        .size   fault_capture, . - fault_capture

function fault_stop
        int3
        .size   fault_stop, . - fault_stop

/* Unwinders know a signal frame by these very bytes, if the one before has no rule. */
        nop
function fault_signal_return
        mov     rax, 15
        syscall
        .size   fault_signal_return, . - fault_signal_return

        .section .note.GNU-stack, "", @progbits
