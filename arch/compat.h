/* The system calls of a 32-bit program. The agent knows only the 64-bit ones, so each call is
 * *widened* to the one that does the same, and what that writes is *narrowed* again. A call whose
 * memory the agent never looks at keeps its arguments, and the kernel gets it by the 32-bit ABI. */
#pragma once

#include "arch/machine.h"

#ifndef AGENT_I386
#define AGENT_I386 0
#endif

/* Room for the largest vectors and control messages that the kernel takes. */
#define COMPAT_AREA_SIZE (256 * KIB)

enum {
    COMPAT_OUTPUTS = 4
};

/* A struct that the call may write. */
struct compat_output {
    uint64_t address; /* in the program */
    uint8_t *wide;    /* a copy of what it held before the call follows */
    size_t size;
    uint8_t kind;
};

struct compat_call;
typedef long (*compat_finisher)(struct compat_call *compat, const struct syscall *call,
                                long result);

struct compat_call {
    struct range area;    /* what is left of the thread's memory for wide structs */
    uint64_t signal_mask; /* the thread's */
    uint64_t result_at;   /* where the program gets the result, if not in a register */
    /* The rest is the architecture's own. */
    struct compat_output outputs[COMPAT_OUTPUTS];
    size_t output_count;
    compat_finisher finish;
    uint64_t kept; /* for `finish` */
};

/* Only the agent for 32-bit programs has these. */

/* The heap checker has only 32 bits for the mark of its calls. Makes that the usual one. */
void compat_widen_mark(struct syscall *call);
/* `call` comes as the program made it. Gives 0, or the error that it fails with at once. */
long compat_widen(struct compat_call *compat, struct syscall *call);
/* After a call that has a result. Gives the one that the program is to see. */
long compat_narrow(struct compat_call *compat, const struct syscall *call, long result);
long compat_wide_number(long number);
long compat_syscall_now(const struct syscall *call);
/* The kernel then calls the handler as a 32-bit one. */
long compat_set_action(int signal, const struct kernel_sigaction *action);

/* In a 64-bit handler, for a thread that has left the agent: makes it return into the program's. */
void compat_enter_handler(ucontext_t *context, const siginfo_t *info,
                          const struct kernel_sigaction *action,
                          const struct signal_returns *returns);

/* A 32-bit thread reaches its thread-local data by segment descriptors. */
struct compat_segments {
    uint32_t descriptors[2][4];
    uint16_t selector;
};

void compat_segments_save(struct compat_segments *segments);
void compat_segments_restore(const struct compat_segments *segments);

/* ---- For any agent ---- */

/* The number by which the agent knows the call that these registers ask for. */
static inline long cpu_wide_syscall_number(const struct cpu_state *cpu)
{
    return AGENT_I386 ? compat_wide_number(cpu_syscall_number(cpu)) : cpu_syscall_number(cpu);
}

/* Makes the call even if a signal is pending. */
static inline long machine_syscall_now(const struct syscall *call)
{
    const uint64_t *a = call->arguments;
    return AGENT_I386 ? compat_syscall_now(call)
                      : machine_syscall(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* ---- The agent defines these, for the tools that keep something for each byte of memory. ---- */

void agent_note_output(uint64_t address, size_t size);
void agent_note_copy(uint64_t to, uint64_t from, size_t size);
