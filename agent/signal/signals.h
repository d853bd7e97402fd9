/* The target's signals. Translated code has other addresses than the original, and the agent needs
 * some signals itself, so the kernel never calls a handler of the target. The rules:
 *
 * - The target's actions, mask and alternate stack are kept here. Where it has a handler, the
 *   kernel has the agent's.
 * - Faults and traps stay unblocked in the kernel, which would otherwise kill the process. One that
 *   is sent while the target has it blocked waits in deferred.c.
 * - A thread has at most one pending signal. All others are held until delivery.c has acted on it,
 *   so they stay queued in the kernel, in its order.
 * - A system call that a pending signal has kept from starting gives SYSCALL_RESTART, and is made
 *   again after the target's handler. */
#pragma once

#include "agent/labels/labels.h"

enum {
    /* si_code of a SIGILL that brings a thread into the agent. */
    CODE_DEBUGGER_COMES = -0x6878,
    CODE_SUMMONS = -0x6879, /* to park */
};

static inline bool signal_announces_debugger(const siginfo_t *info)
{
    return info->si_signo == SIGILL && info->si_code == CODE_DEBUGGER_COMES;
}

static inline bool signal_is_summons(const siginfo_t *info)
{
    return info->si_signo == SIGILL && info->si_code == CODE_SUMMONS;
}

/* The target never sees it. */
static inline bool signal_is_agents(const siginfo_t *info)
{
    return signal_announces_debugger(info) || signal_is_summons(info);
}

static inline bool signal_is_timeout(const siginfo_t *info)
{
    return info->si_signo == SIGTRAP && info->si_code == SI_TKILL && agent.channel->out_of_time;
}

static inline uint64_t signals_mask_in_force(const struct thread *thread)
{
    return thread->has_waiting_mask ? thread->waiting_mask : thread->signals.mask;
}

/* ---- signals.c ---- */

/* Adopts the actions, mask and alternate stack that the thread has now. */
void signals_adopt(struct thread *thread);
/* The same for a thread whose mask has been replaced. */
void signals_adopt_sibling(struct thread *thread, const struct thread *first, uint64_t mask);
void signals_install(const struct thread *thread, int signal);
/* The kernel's mask for the target's. */
uint64_t signals_real_mask(uint64_t mask);
/* False, with nothing done, if a signal is pending. */
bool signals_set_real_mask(uint64_t mask);
void signals_set_mask(struct thread *thread, uint64_t mask);
/* Blocks every signal. False, with nothing done, if one is pending. */
bool signals_hold(void);
/* Blocks every signal even so, until the second. */
void signals_block_all(void);
void signals_reopen(const struct thread *thread);
/* Leaves the kernel with what exec is to pass on, or takes that back. */
void signals_prepare_exec(struct thread *thread, bool undo);
long signals_sigaction(struct thread *thread, const struct syscall *call);
long signals_sigprocmask(struct thread *thread, const struct syscall *call);
long signals_sigaltstack(struct thread *thread, const struct syscall *call);
long signals_set_alternate_stack(struct thread *thread, const stack_t *stack);
/* As sigaltstack would report it. */
stack_t signals_alternate_stack(struct thread *thread);
/* Notes the mask that a call will wait under, and keeps that open for a summons. */
void signals_note_wait(struct thread *thread, struct syscall *call);
/* Leaves the kernel with the target's own mask and alternate stack, and its actions too unless
 * other threads need the agent's. */
void signals_hand_back(struct thread *thread);

/* ---- deferred.c: signals that the target has blocked, and the agent cannot ---- */

void deferred_add(struct thread *thread, const siginfo_t *info);
/* A fork has no pending signals. So those that wait at the start point are taken from the kernel,
 * and each run gives them back. */
void deferred_withdraw(struct thread *thread);
void deferred_restore(struct thread *thread);
/* Makes these signals pending in the kernel again, if they are deferred. */
void deferred_requeue(struct thread *thread, uint64_t signals);
/* Calls that may ask for such signals, which are blocked and pending in earnest meanwhile. Reading
 * a signalfd is a poll too. */
long deferred_poll(struct thread *thread, const struct syscall *call);
long deferred_read(struct thread *thread, const struct syscall *call);
long deferred_sigtimedwait(struct thread *thread, const struct syscall *call);
long deferred_sigpending(struct thread *thread, const struct syscall *call);
long deferred_signalfd(struct thread *thread, const struct syscall *call);
/* A process may inherit a signalfd. */
void deferred_adopt(const struct thread *thread);

/* ---- delivery.c ---- */

/* A fault at `cpu.pc`, unless another signal is pending: then it gives false, and will recur. */
bool delivery_raise(struct thread *thread, int signal, int code, uint64_t address);
/* The same for the SIGSYS that takes the place of the system call at `cpu.pc`. */
bool delivery_refuse_syscall(struct thread *thread, int code, int detail);
void delivery_deliver(struct thread *thread);
void delivery_return(struct thread *thread);
