/* The agent's ways in and out, and the few routines whose every instruction the signal handler
 * has to know. The agent is compiled to leave x28 alone, which holds the thread's head. */
#include <sys/syscall.h>

#include "arch/aarch64/agent/offsets.h"

        .text

.macro  label name
        .globl \name
        .hidden \name
\name:
.endm

/* From the struct syscall at x0. */
.macro  load_syscall
        ldr x8, [x0]
        ldp x4, x5, [x0, 40]
        ldp x2, x3, [x0, 24]
        ldp x0, x1, [x0, 8]
.endm

.macro  system_call number
        mov x8, \number
        svc 0
.endm

label machine_call_done
        b machine_finish_call

/* x17 is the address of the system call; the program's x16 and x17 are at sp. No register leads to
 * the thread's head, but its signal stack does. A signal that comes meanwhile is only recorded. */
label machine_enter_from_patch
        stp x0, x1, [sp, 16]
        stp x5, x8, [sp, 32]
        mov x0, 0
        add x1, sp, 48
        movz x5, OWN_MARK_HIGH, lsl 48
        movk x5, OWN_MARK_LOW, lsl 32
        system_call SYS_sigaltstack
        ldr x16, [sp, 48]
        add x16, x16, HEAD_ABOVE_SIGNAL_STACK
        ldp x0, x1, [sp, 16]
        ldp x5, x8, [sp, 32]
        stp x0, x1, [x16]
        ldp x0, x1, [sp]
        stp x0, x1, [x16, 8 * 16]
        .irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        str x\n, [x16, 8 * \n]
        .endr
        .irp n, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
        str x\n, [x16, 8 * \n]
        .endr
        add x0, sp, PATCH_FRAME
        stp x0, x17, [x16, HEAD_SP]
        /* Of the processor's state, only the condition flags are taken anew. */
        mrs x0, nzcv
        ldr x1, [x16, HEAD_FLAGS]
        bfxil x0, x1, 0, 28
        stp x0, xzr, [x16, HEAD_FLAGS]
        mov x28, x16
        mov w1, REASON_SYSCALL
        b 1f

/* All but sp, and the three that translated code keeps in the head. */
.macro  each_register pair, single
        \pair x0, x1, [x28]
        \pair x2, x3, [x28, 8 * 2]
        \pair x4, x5, [x28, 8 * 4]
        \pair x6, x7, [x28, 8 * 6]
        \pair x8, x9, [x28, 8 * 8]
        \pair x10, x11, [x28, 8 * 10]
        \pair x12, x13, [x28, 8 * 12]
        \pair x14, x15, [x28, 8 * 14]
        \single x16, [x28, 8 * 16]
        \pair x19, x20, [x28, 8 * 19]
        \pair x21, x22, [x28, 8 * 21]
        \pair x23, x24, [x28, 8 * 23]
        \pair x25, x26, [x28, 8 * 25]
        \single x27, [x28, 8 * 27]
        \pair x29, x30, [x28, 8 * 29]
.endm

/* From translated code. w18 is the reason, and the head has the original pc. */
label machine_enter
        each_register stp, str
        mov x0, sp
        str x0, [x28, HEAD_SP]
        mrs x0, nzcv
        str x0, [x28, HEAD_FLAGS]
        mov w1, w18
1:      ldr x0, [x28, HEAD_STACK]
        mov sp, x0
        mov x0, x28
        bl machine_entered

label machine_continue
        mov w1, REASON_RESUME
        ldr w9, [x28, HEAD_PENDING]
        cbnz w9, machine_reenter
        ldr x0, [x28, HEAD_FLAGS]
        and x0, x0, 0xf0000000
        msr nzcv, x0
        ldr x0, [x28, HEAD_SP]
        mov sp, x0
        each_register ldp, ldr
        ldr x17, [x28, HEAD_NEXT]
        /* The supervisor may have just written that code, on another core. */
        isb
        br x17
label machine_continue_end

label machine_switch
        mov x28, x0
/* w1 is the reason; the head has the rest. */
label machine_reenter
        ldr x0, [x28, HEAD_STACK]
        mov sp, x0
        mov w19, w1
        bl vectors_leave_streaming
        mov x0, x28
        mov w1, w19
        bl agent_dispatch

/* To native code. A branch needs a register, so only the kernel can set all of them and the pc. */
label machine_leave
        mov sp, x0
        mov w1, REASON_RESUME
        ldr w9, [x28, HEAD_PENDING]
        cbnz w9, machine_reenter
        mov x1, 0
        add x2, sp, FRAME_MASK
        mov x3, 8
        system_call SYS_rt_sigprocmask
        system_call SYS_rt_sigreturn
label machine_leave_end

.macro  syscall_function
        mov x8, x0
        mov x0, x1
        mov x1, x2
        mov x2, x3
        mov x3, x4
        mov x4, x5
        mov x5, x6
        svc 0
        ret
.endm

label machine_syscall
        syscall_function

label machine_gate
        syscall_function
label machine_gate_end

label machine_syscall_unless_pending
        load_syscall
        ldr w9, [x28, HEAD_PENDING]
        cbnz w9, machine_syscall_cancelled
        svc 0
label machine_syscall_done
        ret
label machine_syscall_cancelled
        mov x0, RESULT_RESTART
        ret

label machine_clone
        mov x9, x1
        load_syscall
        svc 0
        cbz x0, 1f
        ret
1:      mov x0, x9
        bl agent_child_start

label machine_exit_thread
        mov w9, 1
        stlr w9, [x0]
        mov x0, x1
        system_call SYS_exit

label machine_signal_return
        system_call SYS_rt_sigreturn

/* Copies x2 bytes from x1 to x3. */
.macro  copy
        b 2f
1:      ldp x4, x5, [x1]
        ldp x6, x7, [x1, 16]
        stp x4, x5, [x3]
        stp x6, x7, [x3, 16]
        add x1, x1, 32
        add x3, x3, 32
2:      subs x2, x2, 32
        b.hs 1b
        adds x2, x2, 32
        b.eq 4f
3:      ldrb w4, [x1], 1
        strb w4, [x3], 1
        subs x2, x2, 1
        b.ne 3b
4:
.endm

/* A fault from here to machine_guarded_failed gives false. */
label machine_guarded
label machine_copy
        mov x3, x0
        copy
        mov w0, 1
        ret
label machine_guarded_failed
        mov w0, 0
        ret

/* The compiler may call these two even in freestanding code. */
label memcpy
        mov x3, x0
        copy
        ret

label memset
        mov x3, x0
        and x1, x1, 0xff
        mov x4, 0x0101010101010101
        mul x1, x1, x4
        b 2f
1:      stp x1, x1, [x3, 16]
        stp x1, x1, [x3], 32
2:      subs x2, x2, 32
        b.hs 1b
        adds x2, x2, 32
        b.eq 4f
3:      strb w1, [x3], 1
        subs x2, x2, 1
        b.ne 3b
4:      ret

/* From x0 to x1, in lines whose size is in the four bits of x2 at `lowest`. */
.macro  each_cache_line do, operation, lowest
        ubfx x3, x2, \lowest, 4
        mov x4, 4
        lsl x4, x4, x3
        neg x3, x4
        and x3, x3, x0
        b 2f
1:      \do \operation, x3
        add x3, x3, x4
2:      cmp x3, x1
        b.lo 1b
        dsb ish
.endm

/* What __builtin___clear_cache() calls. */
label __clear_cache
        mrs x2, ctr_el0
        each_cache_line dc, cvau, 16
        each_cache_line ic, ivau, 0
        isb
        ret

.macro  each_vector do
        \do {v0.2d-v3.2d}, [x0], 64
        \do {v4.2d-v7.2d}, [x0], 64
        \do {v8.2d-v11.2d}, [x0], 64
        \do {v12.2d-v15.2d}, [x0], 64
        \do {v16.2d-v19.2d}, [x0], 64
        \do {v20.2d-v23.2d}, [x0], 64
        \do {v24.2d-v27.2d}, [x0], 64
        \do {v28.2d-v31.2d}, [x0], 64
.endm

label vectors_store
        mrs x1, fpsr
        mrs x2, fpcr
        stp w1, w2, [x0, 8]
        add x0, x0, 16
        each_vector st1
        ret

label vectors_load
        ldp w1, w2, [x0, 8]
        msr fpsr, x1
        msr fpcr, x2
        add x0, x0, 16
        each_vector ld1
        ret

        .arch_extension sve

/* Leaves x0 at the predicates. */
.macro  each_scalable_vector do
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        \do z\n, [x0, \n, mul vl]
        .endr
        .irp n, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
        \do z\n, [x0, \n, mul vl]
        .endr
        addvl x0, x0, 16
        addvl x0, x0, 16
.endm

.macro  each_predicate do
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
        \do p\n, [x0, \n, mul vl]
        .endr
.endm

label scalable_store
        each_scalable_vector str
        each_predicate str
        tbz w1, 0, 1f
        rdffr p0.b
        str p0, [x0, 16, mul vl]
1:      rdvl x0, 1
        ret

label scalable_load
        each_scalable_vector ldr
        tbz w1, 0, 1f
        ldr p0, [x0, 16, mul vl]
        wrffr p0.b
1:      each_predicate ldr
        ret

/* Where the target's handlers return to. It shares the agent's executable segment but lies outside
 * its code, so the call counts as the target's. Unwinders know a signal frame by these bytes. */
        .section .callable, "a"
        .balign 4
        nop
label machine_handler_return
        system_call SYS_rt_sigreturn

        .section .note.GNU-stack, "", @progbits
