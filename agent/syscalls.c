/* The one layer through which the target's system calls pass, from translated or native code. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/agent.h"

/* The supervisor cannot look into a process that is not dumpable, so this is only pretended. */
static long dumpable = 1;

/* Before, so that no thread enters stale code; and after, in case one has asked meanwhile. */
static long change_memory(const struct syscall *call, struct range affected)
{
    if (agent.threaded)
        code_forget(affected);
    long result = machine_syscall_interruptible(call);
    if (result != SYSCALL_RESTART)
        code_forget(affected);
    return result;
}

static long map_memory(struct thread *thread, const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    long result = machine_syscall_interruptible(call);
    if (sys_failed(result))
        return result;
    code_forget(agent_pages(result, arguments[1]));
    /* Probes and address filters have to be in place before the code runs. */
    if ((arguments[2] & PROT_EXEC) && !(arguments[3] & MAP_ANONYMOUS))
        code_announce(thread, result);
    else if (arguments[2] & PROT_EXEC)
        code_announce_generated(thread, result);
    return result;
}

static long protect_memory(struct thread *thread, const struct syscall *call)
{
    long result = change_memory(call, agent_pages(call->arguments[0], call->arguments[1]));
    if (result == 0 && (call->arguments[2] & PROT_EXEC))
        code_announce_generated(thread, call->arguments[0]);
    return result;
}

static long move_memory(const struct syscall *call)
{
    long result = change_memory(call, agent_pages(call->arguments[0], call->arguments[1]));
    if (!sys_failed(result))
        code_forget(agent_pages(result, call->arguments[2]));
    return result;
}

static long control_process(struct thread *thread, const struct syscall *call)
{
    if ((int)call->arguments[0] == PR_SET_SECCOMP)
        return filters_install(thread, call);
    if ((int)call->arguments[0] == PR_SET_SYSCALL_USER_DISPATCH)
        return user_dispatch_set(thread, call);
    if ((int)call->arguments[0] == PR_SET_PDEATHSIG || (int)call->arguments[0] == PR_GET_PDEATHSIG)
        return parent_death_signal(thread, call);
    if ((int)call->arguments[0] == PR_GET_DUMPABLE)
        return dumpable;
    if ((int)call->arguments[0] != PR_SET_DUMPABLE || call->arguments[1] > 1)
        return machine_syscall_interruptible(call);
    dumpable = (long)call->arguments[1];
    return 0;
}

static long write_unless_muted(const struct syscall *call)
{
    int fd = (int)call->arguments[0];
    if (!agent.is_muted || (fd != STDOUT_FILENO && fd != STDERR_FILENO) ||
        !snapshot_is_inherited(fd))
        return machine_syscall_interruptible(call);
    if (call->number == SYS_write)
        return (long)call->arguments[2];
    long total = 0;
    for (uint64_t i = 0; i < call->arguments[2]; i++) {
        struct iovec piece;
        if (!machine_copy(&piece, (struct iovec *)call->arguments[1] + i, sizeof piece))
            return -EFAULT;
        total += (long)piece.iov_len;
    }
    return total;
}

static long end(struct thread *thread, const struct syscall *call)
{
    if (call->number == SYS_exit && (agent.threaded || thread != agent.worker))
        tasks_exit_thread(thread, (long)call->arguments[0]);
    if (agent.boot->crash_exit_code && (uint8_t)call->arguments[0] == agent.boot->crash_exit_code)
        link_report_crash(thread, &(struct crash_record){0});
    worker_end_run(thread, (int)call->arguments[0], true);
    return SYSCALL_DONE;
}

long syscalls_perform(struct thread *thread, struct syscall *call)
{
    switch (call->number) {
    case SYS_rt_sigaction:
        return signals_sigaction(thread, call);
    case SYS_rt_sigprocmask:
        return signals_sigprocmask(thread, call);
    case SYS_sigaltstack:
        return signals_sigaltstack(thread, call);
    case SYS_rt_sigreturn:
        delivery_return(thread);
        return SYSCALL_DONE;
    case SYS_fork:
    case SYS_vfork:
    case SYS_clone:
    case SYS_clone3:
        return tasks_clone(thread, call);
    case SYS_execve:
    case SYS_execveat:
        return tasks_exec(thread, call);
    case SYS_exit:
    case SYS_exit_group:
        return end(thread, call);
    case SYS_mmap:
        return map_memory(thread, call);
    case SYS_mremap:
        return move_memory(call);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return protect_memory(thread, call);
    case SYS_munmap:
        return change_memory(call, agent_pages(call->arguments[0], call->arguments[1]));
    case SYS_shmdt:
        return change_memory(call, agent_pages(call->arguments[0], 1));
    case SYS_write:
    case SYS_writev:
        return write_unless_muted(call);
    case SYS_getrlimit:
    case SYS_setrlimit:
    case SYS_prlimit64:
        return limits_perform(call);
    case SYS_prctl:
        return control_process(thread, call);
    case SYS_seccomp:
        return filters_install(thread, call);
    case SYS_kill:
        return parent_kill(thread, call);
    case SYS_ptrace:
        return debuggers_ptrace(thread, call);
    default:
        if (machine_syscall_needs_thread_register(call))
            link_fail(thread, FAILURE_SEGMENT_REGISTER, 0);
        return agent.boot->fixed_clock ? clock_perform(call) : machine_syscall_interruptible(call);
    }
}

void syscalls_handle(struct thread *thread)
{
    struct cpu_state *cpu = &thread->head.cpu;
    struct syscall call = {.number = cpu_syscall_number(cpu)};
    for (unsigned i = 0; i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = cpu_syscall_argument(cpu, i);
    /* The translation goes on after it, unless the call goes elsewhere or changes the code. */
    uint64_t resume = thread->head.next, drops = code_drop_count();
    thread->head.next = 0;
    input_path_redirect(&call);
    /* A signal that came first goes first; the call is then made again. */
    if (thread->head.pending || (agent.boot->stops_at_input && input_watch_stops(thread, &call)))
        return;
    coverage_pause(thread, true);
    if (range_holds(agent.boot->vdso, cpu->pc))
        own_call_mark(call.number, call.arguments);
    if (user_dispatch_takes(thread, &call) || filters_refuse(thread, &call))
        return;
    input_watch_note(&call);
    long result;
    if (!snapshot_before_syscall(&call, &result)) {
        signals_note_wait(thread, &call);
        deferred_expose(thread, &call);
        result = syscalls_perform(thread, &call);
        deferred_conceal(thread, &call, result);
        if (result == -EINTR && thread->head.pending && debuggers_announced(&thread->pending_info))
            result = SYSCALL_RESTART;
        if (result == SYSCALL_RESTART && interception_interrupts(thread, &call))
            result = -EINTR;
        thread->has_waiting_mask &= result == -EINTR && thread->head.pending;
    }
    if (result == SYSCALL_RESTART || result == SYSCALL_DONE)
        return;
    snapshot_after_syscall(&call, result);
    cpu_finish_syscall(cpu, result);
    thread->head.next = drops == code_drop_count() ? resume : 0;
}
