#include "shadow/signals.h"

#include <signal.h>

#include "shadow/functions.h"
#include "shadow/heap.h"
#include "shadow/system.h"

typedef void (*plain_handler)(int);

/* What the program believes is installed for SIGSEGV. */
static struct sigaction program_action;
static bool installed;

static void on_fault(int number, siginfo_t *info, void *context);

/* Both C libraries keep a mask as the kernel does. */
static void remove_segv(sigset_t *set)
{
    *(uint64_t *)set &= ~(1ULL << (SIGSEGV - 1));
}

/* A fault with SIGSEGV blocked kills without a report, so no mask may hold it. */
static const sigset_t *without_segv(const sigset_t *set, sigset_t *copy)
{
    if (!set || control.has_agent)
        return set;
    *copy = *set;
    remove_segv(copy);
    return copy;
}

INTERPOSE(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    if (control.has_agent)
        return REAL(sigaction)(number, action, old);
    struct sigaction ours;
    if (action) {
        ours = *action;
        remove_segv(&ours.sa_mask);
    }
    if (number != SIGSEGV || !installed)
        return REAL(sigaction)(number, action ? &ours : NULL, old);
    struct sigaction before = program_action;
    if (action) {
        /* The program's handler runs inside ours, which so takes its mask and its stack. */
        program_action = *action;
        control.program_handler = (uintptr_t)action->sa_handler;
        control.program_flags = (unsigned)action->sa_flags;
        ours.sa_sigaction = on_fault;
        ours.sa_flags = (ours.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
        REAL(sigaction)(number, &ours, NULL);
    }
    if (old)
        *old = before;
    return 0;
}

static plain_handler set_segv_handler(plain_handler handler, int flags)
{
    struct sigaction old, action = {.sa_handler = handler, .sa_flags = flags};
    return replaced_sigaction(SIGSEGV, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

#define SIGNAL(name, flags)                                                                        \
    INTERPOSE(plain_handler, name, int number, plain_handler handler)                              \
    {                                                                                              \
        return number == SIGSEGV ? set_segv_handler(handler, flags) : REAL(name)(number, handler); \
    }

SIGNAL(signal, SA_RESTART)
SIGNAL(bsd_signal, SA_RESTART)
SIGNAL(sysv_signal, SA_RESETHAND | SA_NODEFER)
SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)

#define SET_MASK(name)                                                                    \
    INTERPOSE(int, name, int how, const sigset_t *set, sigset_t *old)                     \
    {                                                                                     \
        sigset_t copy;                                                                    \
        return REAL(name)(how, how == SIG_UNBLOCK ? set : without_segv(set, &copy), old); \
    }

SET_MASK(sigprocmask)
SET_MASK(pthread_sigmask)

INTERPOSE(int, sigsuspend, const sigset_t *set)
{
    sigset_t copy;
    return REAL(sigsuspend)(without_segv(set, &copy));
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    struct sigaction action = program_action;
    if (action.sa_handler == SIG_IGN && info->si_code <= 0)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        /* The instruction runs again, and the process dies just as it would have. */
        REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (!fault_recurs(info, context))
            sys(SYS_tgkill, sys(SYS_getpid), sys(SYS_gettid), number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        program_action.sa_handler = SIG_DFL;
    action.sa_sigaction(number, info, context);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    /* A jump is no access. */
    struct fault_state state;
    fault_read_state(context, &state);
    if (info->si_code > 0 && info->si_code != SI_KERNEL && state.pc != (uintptr_t)info->si_addr &&
        heap_claims_fault(&control, pointer_address(info->si_addr)))
        report_fault(number, info, context);
    pass_on(number, info, context);
}

void signals_init(void)
{
    struct sigaction current;
    replaced_sigaction(SIGSEGV, NULL, &current);
    installed = true;
    control.front_handler = (uintptr_t)on_fault;
    replaced_sigaction(SIGSEGV, &current, NULL);
    /* The mask is inherited. */
    sigset_t mask;
    replaced_sigprocmask(SIG_BLOCK, NULL, &mask);
    replaced_sigprocmask(SIG_SETMASK, &mask, NULL);
}
