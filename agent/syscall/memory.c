/* Calls that change mappings. The snapshot has to know of them, and so has translated code. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "agent/syscall/syscall.h"
#include "pointer.h"

/* The kernel ignores a tag in the address of these calls, and so must all that follows them. */
static struct syscall without_tag(const struct syscall *call)
{
    struct syscall plain = *call;
    if (call->number != SYS_shmdt)
        plain.arguments[0] = pointer_address((void *)call->arguments[0]);
    return plain;
}

/* Translations of generated code compare it with what it was, so none may be execute-only. */
static struct syscall with_readable_code(struct syscall call)
{
    if (agent_translates() && (call.arguments[2] & PROT_EXEC))
        call.arguments[2] |= PROT_READ;
    return call;
}

/* Once a snapshot has begun, mappings stay in the journal's hands for the worker's whole life. */
static long perform_journalled(const struct syscall *call)
{
    return snapshot_has_begun() ? journal_memory_perform(call)
                                : machine_syscall_interruptible(call);
}

/* Before, so that no thread enters stale code; and after, in case one has asked meanwhile. */
static long change_memory(struct thread *thread, const struct syscall *call, struct range affected)
{
    patches_reveal(thread, affected);
    if (agent.threaded)
        code_forget(affected);
    long result = perform_journalled(call);
    if (result != SYSCALL_RESTART)
        code_forget(affected);
    return result;
}

/* 0 if the mapping may come to differ from the file unseen. */
static uint64_t identify_code(const struct syscall *call)
{
    struct stat file;
    if ((call->arguments[2] & PROT_WRITE) || (call->arguments[3] & MAP_SHARED) ||
        sys(fstat, (int)call->arguments[4], &file) < 0)
        return 0;
    const uint64_t facts[] = {file.st_dev,         file.st_ino,          file.st_size,
                              file.st_ctim.tv_sec, file.st_ctim.tv_nsec, call->arguments[5],
                              call->arguments[2]};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        hash = hash_mix(hash, facts[i]);
    return hash;
}

long memory_map(struct thread *thread, const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    if (!(arguments[3] & MAP_ANONYMOUS)) {
        if (descriptor_kind(thread, (int)arguments[4]) == &file_hidden)
            return -EBADF;
        if (!descriptor_settle(thread, (int)arguments[4], true))
            return SYSCALL_STARTS_RUNS;
        /* Then any run may read it, unseen. */
        if (!agent.in_run && descriptor_kind(thread, (int)arguments[4]) == &file_input)
            agent.channel->input_state.is_mapped = true;
    }
    if ((arguments[3] & MAP_SHARED) && !(arguments[3] & MAP_ANONYMOUS))
        objects_note_use((int)arguments[4]);
    if (arguments[3] & MAP_FIXED)
        patches_reveal(thread, agent_pages(arguments[0], arguments[1]));
    const struct syscall readable = with_readable_code(*call);
    long result = perform_journalled(&readable);
    if (sys_failed(result))
        return result;
    code_forget(agent_pages(result, arguments[1]));
    /* Probes and address filters have to be in place before the code runs. */
    if ((arguments[2] & PROT_EXEC) && !(arguments[3] & MAP_ANONYMOUS))
        code_announce(thread, agent_pages(result, arguments[1]), identify_code(call));
    else if (arguments[2] & PROT_EXEC)
        code_announce_generated(thread, result);
    return result;
}

long memory_protect(struct thread *thread, const struct syscall *call)
{
    const struct syscall plain = with_readable_code(without_tag(call));
    struct range pages = agent_pages(plain.arguments[0], plain.arguments[1]);
    if (plain.arguments[2] & PROT_WRITE)
        patches_withdraw(thread, pages);
    long result = change_memory(thread, &plain, pages);
    if (result == 0 && (plain.arguments[2] & PROT_EXEC))
        code_announce_generated(thread, pages.start);
    return result;
}

long memory_move(struct thread *thread, const struct syscall *call)
{
    const struct syscall plain = without_tag(call);
    struct range pages = agent_pages(plain.arguments[0], plain.arguments[1]);
    patches_withdraw(thread, pages);
    long result = change_memory(thread, &plain, pages);
    if (!sys_failed(result))
        code_forget(agent_pages(result, plain.arguments[2]));
    return result;
}

long memory_unmap(struct thread *thread, const struct syscall *call)
{
    const struct syscall plain = without_tag(call);
    uint64_t size = plain.number == SYS_shmdt ? 1 : plain.arguments[1];
    return change_memory(thread, &plain, agent_pages(plain.arguments[0], size));
}

long memory_advise(UNUSED struct thread *thread, const struct syscall *call)
{
    const struct syscall plain = without_tag(call);
    return perform_journalled(&plain);
}

long memory_brk(UNUSED struct thread *thread, const struct syscall *call)
{
    return snapshot_has_begun() ? journal_brk(call->arguments[0])
                                : machine_syscall_interruptible(call);
}
