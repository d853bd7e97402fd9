/* What the heap checker needs to know of the host: system calls, a signal's context, and the
 * stack's layout. Built into the checker only. */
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
        uintptr_t value;
    } registers[FAULT_MAX_REGISTERS];
};

/* `context` is a signal handler's, or from fault_capture(); then `write` means nothing. */
void fault_read_state(const ucontext_t *context, struct fault_state *state);
/* Whether returning from the handler raises the signal again. One that was sent does not, nor one
 * for a signal frame that the kernel could not use. */
bool fault_recurs(const siginfo_t *info, const ucontext_t *context);

/* How many bytes the instruction at `pc` loads or stores, or 0 if unknown. `load` gives a function
 * of a library, or NULL. */
size_t fault_access_size(uintptr_t pc, void *(*load)(const char *library, const char *name));

/* Where the frame from `low` up to `high` keeps the return address `pc`, or NULL. */
const uintptr_t *fault_return_slot(const uintptr_t *low, const uintptr_t *high, uintptr_t pc);

long fault_system_call(long number, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                       uintptr_t);
/* Only where a C library has set it up. */
uintptr_t fault_thread_pointer(void);
/* Stores the caller's general registers. */
void fault_capture(ucontext_t *context);
/* A breakpoint, for the tracer. */
_Noreturn void fault_stop(void);
/* For a signal handler to return to. */
void fault_signal_return(void);
