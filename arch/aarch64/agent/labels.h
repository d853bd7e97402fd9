/* What the files of this folder offer to one another. */
#pragma once

#include "arch/aarch64/codegen/terms.h"
#include "arch/machine.h"

/* The kernel's struct rt_sigframe. The records of long vectors run on past its end. */
struct kernel_frame {
    siginfo_t info;
    ucontext_t context;
    uint8_t overflow[CPU_PARKED_SIZE];
};

#pragma GCC visibility push(hidden)
extern const char machine_enter[], machine_continue_end[];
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
/* The same for translated code, which leaves a register for the branch. */
_Noreturn void machine_continue(void);
/* machine_enter goes on here, once it has saved the general registers. */
_Noreturn void machine_entered(struct thread_head *head, enum exit_reason reason);
/* Resumes native code. */
_Noreturn void frame_resume(void);
/* Goes to agent_dispatch(), on the thread's own stack. */
_Noreturn void machine_switch(struct thread_head *head, enum exit_reason reason);
/* machine_call_done() goes on here, still on the target's stack. */
_Noreturn void machine_finish_call(uint64_t result);

/* Applies an operand's modifier to a register of so many bits. */
uint64_t operands_modify(uint64_t value, unsigned kind, unsigned shift, unsigned bits);

void vectors_init(void);
/* The 32 SIMD registers, FPSR and FPCR, in a struct fpsimd_context. */
void vectors_store(void *record);
void vectors_load(const void *record);
/* The record with this magic number, or NULL. */
const struct _aarch64_ctx *frame_find_record(const mcontext_t *machine, uint32_t magic);
/* Keeps the SVE registers, which the agent's first system call would cut short. */
void vectors_park(const mcontext_t *machine, struct thread_head *head);
/* The same from the registers themselves; and back. */
void vectors_park_live(struct thread_head *head);
void vectors_unpark(struct thread_head *head);
/* Drops what a system call would: the SVE registers, and the exclusive monitor. */
void vectors_discard(struct thread_head *head);
/* The agent's own code cannot run in SME's streaming mode. */
void vectors_leave_streaming(void);
/* Z, P and perhaps FFR, as after a struct sve_context. The first gives the bytes of a vector. */
unsigned scalable_store(void *registers, bool with_first_faults);
void scalable_load(const void *registers, bool with_first_faults);
/* Writes the records of the vector state, but gives that of SVE to the caller. It may be empty. */
const struct _aarch64_ctx *vectors_to_frame(struct fpsimd_context *simd);
/* False if the frame has none. */
bool vectors_from_frame(const mcontext_t *machine);
