/* A process that hwcov has started gets SIGKILL when its parent ends, which no run outlives. So the
 * signal that the program asks for would never come, and is only kept to be shown. */
#include <sys/prctl.h>

#include "agent/syscall/syscall.h"

static int wanted_signal;

/* After an exec, the kernel has the program's own wish. */
static bool is_pretended(const struct thread *thread)
{
    return thread->tid == agent.hosted_tid && agent.boot->role != ROLE_DESCENDANT;
}

long parent_death_signal(const struct thread *thread, const struct syscall *call)
{
    if (!is_pretended(thread))
        return machine_syscall_interruptible(call);
    uint64_t argument = call->arguments[1];
    if ((int)call->arguments[0] == PR_GET_PDEATHSIG)
        return machine_copy((void *)argument, &wanted_signal, sizeof wanted_signal) ? 0 : -EFAULT;
    if (argument >= SIGNAL_LIMIT)
        return -EINVAL;
    journal_keep(&wanted_signal, sizeof wanted_signal);
    wanted_signal = (int)argument;
    return 0;
}

void parent_prepare_exec(const struct thread *thread, bool undo)
{
    if (is_pretended(thread))
        sys(prctl, PR_SET_PDEATHSIG, undo ? SIGKILL : wanted_signal);
}

long parent_kill(struct thread *thread, const struct syscall *call)
{
    int signal = (int)call->arguments[1];
    /* It may hit the forkserver, whose death must show in this run and not in the next. */
    if (signal && (int)call->arguments[0] != thread->pid)
        journal_invalidate(RETIRE_SYSCALL, call->number);
    /* Those that cannot be blocked have their effect. */
    if (thread->pid == agent.hosted_tid && signal && signal != SIGKILL && signal != SIGSTOP &&
        (int)call->arguments[0] == sys(getppid))
        link_notice(thread, NOTICE_SIGNALS_PARENT);
    return machine_syscall_interruptible(call);
}
