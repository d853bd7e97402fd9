#include "shadow/signals.h"

#include <errno.h>
#include <signal.h>

#include "arch/fault.h"
#include "shadow/heap.h"

typedef void (*plain_handler)(int);

/* What the program believes is installed for SIGSEGV. */
static struct sigaction program_action;
static bool installed;

static void on_fault(int number, siginfo_t *info, void *context);

/* A fault with SIGSEGV blocked kills without a report, so no mask may hold it. */
static const sigset_t *without_segv(const sigset_t *set, sigset_t *copy)
{
    if (!set)
        return NULL;
    *copy = *set;
    sigdelset(copy, SIGSEGV);
    return copy;
}

REPLACE(int, sigaction, int number, const struct sigaction *action, struct sigaction *old)
{
    struct sigaction ours;
    if (action) {
        ours = *action;
        sigdelset(&ours.sa_mask, SIGSEGV);
    }
    if (number != SIGSEGV || !installed)
        return REAL(sigaction)(number, action ? &ours : NULL, old);
    struct sigaction before = program_action;
    if (action) {
        /* The program's handler runs inside ours, which so takes its mask and its stack. */
        program_action = *action;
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
    REPLACE(plain_handler, name, int number, plain_handler handler)                                \
    {                                                                                              \
        return number == SIGSEGV ? set_segv_handler(handler, flags) : REAL(name)(number, handler); \
    }

SIGNAL(signal, SA_RESTART)
SIGNAL(bsd_signal, SA_RESTART)
SIGNAL(sysv_signal, SA_RESETHAND | SA_NODEFER)
SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)

#define SET_MASK(name)                                                                    \
    REPLACE(int, name, int how, const sigset_t *set, sigset_t *old)                       \
    {                                                                                     \
        sigset_t copy;                                                                    \
        return REAL(name)(how, how == SIG_UNBLOCK ? set : without_segv(set, &copy), old); \
    }

SET_MASK(sigprocmask)
SET_MASK(pthread_sigmask)

REPLACE(int, sigsuspend, const sigset_t *set)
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
            raise(number);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        program_action.sa_handler = SIG_DFL;
    action.sa_sigaction(number, info, context);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    report_cut_short();
    if (info->si_code == HEAP_BAD_READ || info->si_code == HEAP_BAD_WRITE)
        report_instruction(context, pointer_address(info->si_addr), control.bad_size,
                           info->si_code == HEAP_BAD_WRITE ? ACCESS_WRITE : ACCESS_READ);
    /* Within a live block, the protection is the program's own doing. A jump is no access. */
    struct fault_state state;
    fault_read_state(context, &state);
    if (info->si_code > 0 && heap_room(info->si_addr) == 0 && state.pc != (uintptr_t)info->si_addr)
        report_instruction(context, pointer_address(info->si_addr), 0, ACCESS_READ);
    pass_on(number, info, context);
}

void signals_init(void)
{
    struct sigaction current;
    replaced_sigaction(SIGSEGV, NULL, &current);
    installed = true;
    replaced_sigaction(SIGSEGV, &current, NULL);
    /* The mask is inherited. */
    sigset_t mask;
    replaced_sigprocmask(SIG_BLOCK, NULL, &mask);
    replaced_sigprocmask(SIG_SETMASK, &mask, NULL);
}
