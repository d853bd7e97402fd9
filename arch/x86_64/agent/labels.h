/* What entry.S and vectors.c offer to the rest of this folder. */
#pragma once

#include "arch/machine.h"

#pragma GCC visibility push(hidden)
extern const char machine_enter[], machine_reenter[], machine_resume_end[];
extern const char machine_syscall_done[], machine_syscall_cancelled[];
extern const char machine_guarded[], machine_guarded_failed[];
extern const char machine_compat_interruptible[], machine_compat_done[];
extern const char machine_gate_end[];
extern const char machine_follow_enter[], machine_follow_resume[], machine_follow_step[];
extern bool machine_runs_native_code; /* for entry.S */
#pragma GCC visibility pop

/* The 64-bit ways of machine_syscall_unless_pending() and machine_clone(). */
long machine_wide_syscall(const struct syscall *call);
long machine_wide_clone(const struct syscall *call, struct thread *child);
/* By int 0x80. With a `child`, as machine_clone(). */
long machine_compat_syscall_now(const struct syscall *call, struct thread *child);

bool machine_xrstor(const void *area, uint64_t features);
bool machine_fxrstor(const void *area);

/* Makes the segment register of the agent and of emitted code lead to `head`. */
void thread_register_set(struct thread_head *head);

/* As machine_copy(), whatever protection key the code has. */
void machine_read_code(void *into, uint64_t pc, size_t size);

void vectors_init(void);
/* The bytes that vector state takes in a signal frame. */
size_t vectors_frame_size(void);
/* To and from the target's memory, in the kernel's layout. False on a fault. The frame's
 * description counts a header of `header_size` bytes before them. */
bool vectors_to_frame(uint64_t address, size_t header_size);
bool vectors_from_frame(uint64_t address);
/* What a signal handler starts with. */
void vectors_reset(void);
