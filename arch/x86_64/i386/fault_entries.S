/* See arch/fault.h. This is 32-bit code, for the checker of 32-bit programs. */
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
        .irp    register, ebp, edi, esi, ebx
        push    \register
        .cfi_adjust_cfa_offset 4
        .cfi_rel_offset \register, 0
        .endr
        .set    place, 20
        .irp    register, eax, ebx, ecx, edx, esi, edi, ebp
        mov     \register, [esp + place]
        .set    place, place + 4
        .endr
        int     0x80
        .irp    register, ebx, esi, edi, ebp
        pop     \register
        .cfi_adjust_cfa_offset -4
        .cfi_restore \register
        .endr
        ret
        .cfi_endproc
        .size   fault_system_call, . - fault_system_call

function fault_thread_pointer
        .cfi_startproc
        mov     eax, gs:0
        ret
        .cfi_endproc
        .size   fault_thread_pointer, . - fault_thread_pointer

/* The general registers of a ucontext_t start 36 bytes in, in this order. Two words lie before the
 * pc. */
function fault_capture
        .cfi_startproc
        mov     eax, [esp + 4]
        .set    place, 36
        .irp    register, edi, esi, ebp, esp, ebx, edx, ecx, eax
        mov     [eax + place], \register
        .set    place, place + 4
        .endr
        mov     ecx, [esp]
        mov     [eax + place + 8], ecx
        ret
        .cfi_endproc
        .size   fault_capture, . - fault_capture

function fault_stop
        int3
        .size   fault_stop, . - fault_stop

/* Unwinders know a signal frame by these very bytes, if the one before has no rule. */
        nop
function fault_signal_return
        mov     eax, 173
        int     0x80
        .size   fault_signal_return, . - fault_signal_return

        .section .note.GNU-stack, "", @progbits
