/* What the heap checker needs to know of the host: a signal's context, and the stack's layout.
 * Built into the checker only. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "base/util.h"

enum {
    FAULT_MAX_REGISTERS = 36
};

struct fault_state {
    uintptr_t pc, sp, frame_pointer;
    bool write;
    size_t register_count;
    struct {
        const char *name;
        uint64_t value;
    } registers[FAULT_MAX_REGISTERS];
};

/* `context` is a signal handler's, or from getcontext(); then `write` means nothing. */
void fault_read_state(const ucontext_t *context, struct fault_state *state);
/* Whether returning from the handler raises the signal again. One that was sent does not, nor one
 * for a signal frame that the kernel could not use. */
bool fault_recurs(const siginfo_t *info, const ucontext_t *context);

/* How many bytes the instruction at `pc` loads or stores, or 0 if unknown. May load a library. */
size_t fault_access_size(uintptr_t pc);

/* Where the frame from `low` up to `high` keeps the return address `pc`, or NULL. */
const uintptr_t *fault_return_slot(const uintptr_t *low, const uintptr_t *high, uintptr_t pc);
