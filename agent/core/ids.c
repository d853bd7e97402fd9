/* A worker is a fork, so the kernel gives it and its threads new ids. But the program may have
 * stored the old ones, in its C library's records and in the mutexes that it holds. So it goes on
 * seeing those. They stay unique, as the forkserver and its threads have them. */
#include "agent/core/core.h"

static struct process_aliases aliases;

void ids_init(void)
{
    if (agent.boot->role == ROLE_DESCENDANT)
        aliases = agent.channel->aliases;
    else
        agent.channel->aliases = aliases;
}

void ids_prepare(const struct thread *thread)
{
    aliases.parent = (struct id_alias){(int)sys(getppid), thread->pid};
    aliases.worker.shown = thread->pid;
}

void ids_become_worker(struct thread *thread)
{
    thread->pid = thread->tid = aliases.worker.real = (int)sys(getpid);
    agent.channel->aliases = aliases;
}

void ids_alias_threads(const struct thread *thread)
{
    aliases.worker = (struct id_alias){thread->pid, thread->pid};
}

bool ids_are_aliased(void)
{
    return aliases.worker.real && !agent.is_nested;
}

int ids_show_process(int pid)
{
    return ids_are_aliased() && pid == aliases.worker.real ? aliases.worker.shown : pid;
}

int ids_show_parent(int pid)
{
    return ids_are_aliased() && pid == aliases.parent.real ? aliases.parent.shown
                                                           : ids_show_process(pid);
}

int ids_show_thread(const struct thread *thread)
{
    return thread->shown_tid ?: ids_show_process(thread->tid);
}

int ids_show_task(int tid)
{
    for (const struct thread *thread = agent.threads; thread; thread = thread->next)
        if (thread->tid == tid && thread->shown_tid && ids_are_aliased())
            return thread->shown_tid;
    return ids_show_process(tid);
}

void ids_show_sender(int code, int *pid)
{
    /* With the other codes, the sender has filled it in. */
    if (code == SI_USER || code == SI_TKILL || code == SI_MESGQ)
        *pid = ids_show_process(*pid);
}

int ids_real_thread(int tid)
{
    if (tid <= 0 || agent.is_nested)
        return tid;
    for (const struct thread *thread = agent.threads; thread; thread = thread->next)
        if (thread->shown_tid == tid)
            return thread->tid;
    if (!ids_are_aliased())
        return tid;
    if (tid == aliases.parent.shown)
        return aliases.parent.real;
    return tid == aliases.worker.shown ? aliases.worker.real : tid;
}

int ids_real_process(int pid)
{
    if (ids_are_aliased() && pid == aliases.worker.shown)
        return aliases.worker.real;
    return ids_real_thread(pid);
}

/* Unless the worker has made a group of its own, the forkserver's has that id. */
int ids_real_group(int group)
{
    const struct id_alias *worker = &aliases.worker;
    return ids_are_aliased() && group == worker->shown && sys(getpgid, worker->real) == worker->real
               ? worker->real
               : group;
}
