/* What the files of this folder offer to one another. */
#pragma once

#include "arch/machine.h"

/* The kernel's struct rt_sigframe, and the frame record that it puts above. */
struct kernel_frame {
    siginfo_t info;
    ucontext_t context;
    uint64_t fp, lr;
};

#pragma GCC visibility push(hidden)
extern const char machine_reenter[], machine_leave_end[], machine_handler_return[];
extern const char machine_syscall_done[], machine_syscall_cancelled[], machine_gate_end[];
extern const char machine_enter_from_patch[], machine_guarded[], machine_guarded_failed[];
#pragma GCC visibility pop

static inline struct thread_head *current_head(void)
{
    struct thread_head *head;
    __asm__ volatile("mov %0, x28" : "=r"(head));
    return head;
}

/* From x0 to PSTATE, a frame is a struct cpu_state. */
static inline void *frame_registers(const mcontext_t *machine)
{
    return (char *)machine + offsetof(mcontext_t, regs);
}

/* Takes on all of the frame but its mask, unless a signal is pending. */
_Noreturn void machine_leave(struct kernel_frame *frame);
/* Goes to agent_dispatch(), on the thread's own stack. */
_Noreturn void machine_switch(struct thread_head *head, enum exit_reason reason);
/* machine_call_done() goes on here, still on the target's stack. */
_Noreturn void machine_finish_call(uint64_t result);

/* The 32 SIMD registers, FPSR and FPCR, in a struct fpsimd_context. */
void vectors_store(void *record);
void vectors_load(const void *record);
/* The record with this magic number, or NULL. */
const struct _aarch64_ctx *frame_find_record(const mcontext_t *machine, uint32_t magic);
/* Keeps the SVE registers, which the agent's first system call would cut short. */
void vectors_park(const mcontext_t *machine, struct thread_head *head);
/* Writes the records of the vector state, and returns their end. */
uint8_t *vectors_to_frame(mcontext_t *machine);
/* False if the frame has none. */
bool vectors_from_frame(const mcontext_t *machine);
