/* Calls that change mappings. The snapshot has to know of them, and so has translated code. */
#include <sys/mman.h>

#include "agent/syscall/syscall.h"

static long perform_journalled(const struct syscall *call)
{
    if (journal_is_recording())
        journal_memory_before(call);
    long result = machine_syscall_interruptible(call);
    if (journal_is_recording() && !sys_failed(result))
        journal_memory_after(call, result);
    return result;
}

/* Before, so that no thread enters stale code; and after, in case one has asked meanwhile. */
static long change_memory(const struct syscall *call, struct range affected)
{
    if (agent.threaded)
        code_forget(affected);
    long result = perform_journalled(call);
    if (result != SYSCALL_RESTART)
        code_forget(affected);
    return result;
}

long memory_map(struct thread *thread, const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    if (!(arguments[3] & MAP_ANONYMOUS)) {
        descriptor_settle(thread, (int)arguments[4], true);
        /* Then any run may read it, unseen. */
        if (!agent.in_run && descriptor_kind(thread, (int)arguments[4]) == &file_input)
            agent.channel->input_watch.is_mapped = true;
    }
    long result = perform_journalled(call);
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

long memory_protect(struct thread *thread, const struct syscall *call)
{
    long result = change_memory(call, agent_pages(call->arguments[0], call->arguments[1]));
    if (result == 0 && (call->arguments[2] & PROT_EXEC))
        code_announce_generated(thread, call->arguments[0]);
    return result;
}

long memory_move(UNUSED struct thread *thread, const struct syscall *call)
{
    long result = change_memory(call, agent_pages(call->arguments[0], call->arguments[1]));
    if (!sys_failed(result))
        code_forget(agent_pages(result, call->arguments[2]));
    return result;
}

long memory_unmap(UNUSED struct thread *thread, const struct syscall *call)
{
    uint64_t size = call->number == SYS_shmdt ? 1 : call->arguments[1];
    return change_memory(call, agent_pages(call->arguments[0], size));
}

long memory_advise(UNUSED struct thread *thread, const struct syscall *call)
{
    return perform_journalled(call);
}

/* Once a snapshot has begun, the heap stays in the journal's hands for the worker's whole life. */
long memory_brk(UNUSED struct thread *thread, const struct syscall *call)
{
    return snapshot_has_begun() ? journal_brk(call->arguments[0])
                                : machine_syscall_interruptible(call);
}
