/* Calls about the process as a whole. */
#include <sys/prctl.h>

#include "agent/syscall/syscall.h"

static bool is_lost_by_fork(int option)
{
    return option == PR_SET_CHILD_SUBREAPER || option == PR_SET_SYSCALL_USER_DISPATCH ||
           option == PR_SET_PTRACER;
}

long process_control(struct thread *thread, const struct syscall *call)
{
    if (agent.awaits_start && is_lost_by_fork((int)call->arguments[0]))
        return SYSCALL_STARTS_RUNS;
    if ((int)call->arguments[0] == PR_SET_SECCOMP ||
        (int)call->arguments[0] == PR_SET_SYSCALL_USER_DISPATCH)
        journal_invalidate(RETIRE_SYSCALL, call->number);
    if ((int)call->arguments[0] == PR_SET_SECCOMP)
        return filters_install(thread, call);
    if ((int)call->arguments[0] == PR_SET_SYSCALL_USER_DISPATCH)
        return user_dispatch_set(thread, call);
    if ((int)call->arguments[0] == PR_SET_PDEATHSIG || (int)call->arguments[0] == PR_GET_PDEATHSIG)
        return parent_death_signal(thread, call);
    return settings_control(thread, call);
}

long process_control_machine(struct thread *thread, const struct syscall *call)
{
    if (machine_syscall_needs_thread_register(call))
        link_fail(thread, FAILURE_SEGMENT_REGISTER, 0);
    return machine_syscall_interruptible(call);
}

long process_exit(struct thread *thread, const struct syscall *call)
{
    if (call->number == SYS_exit && !tasks_is_last_thread(thread))
        tasks_exit_thread(thread, (long)call->arguments[0]);
    if (agent.boot->crash_exit_code && (uint8_t)call->arguments[0] == agent.boot->crash_exit_code)
        link_report_crash(thread, &(struct crash_record){0});
    if (agent.boot->reports_end)
        link_report_visit(thread, VISIT_END);
    if (thread->pid != agent.hosted_tid)
        futex_abandon_robust(thread);
    int code = (int)call->arguments[0];
    if (!network_end_process(thread, &code))
        return SYSCALL_RESTART;
    worker_end_run(thread, code, true);
    return SYSCALL_DONE;
}

long process_return_from_signal(struct thread *thread, UNUSED const struct syscall *call)
{
    delivery_return(thread);
    return SYSCALL_DONE;
}
