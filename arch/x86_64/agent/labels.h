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
#pragma GCC visibility pop

bool machine_xrstor(const void *area, uint64_t features);
bool machine_fxrstor(const void *area);

/* As machine_copy(), whatever protection key the code has. */
void machine_read_code(void *into, uint64_t pc, size_t size);

void vectors_init(void);
/* The bytes that vector state takes in a signal frame. */
size_t vectors_frame_size(void);
/* To and from the target's memory, in the kernel's layout. False on a fault. */
bool vectors_to_frame(uint64_t address);
bool vectors_from_frame(uint64_t address);
/* What a signal handler starts with. */
void vectors_reset(void);
