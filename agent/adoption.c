/* Threads that ran before the agent came. The supervisor has stopped each, blocked its signals and
 * sent it here, where it waits until the first thread has set the agent up. */
#include "agent/adoption.h"

#include <linux/futex.h>

#include "agent/syscall/syscall.h"
#include "agent/uninit/uninit.h"

static uint32_t is_open, adopted_count; /* futexes */
static const struct thread *first;

void adoption_admit(const struct thread *thread)
{
    uint32_t count = agent.boot->thread_count;
    if (!count)
        return;
    first = thread;
    agent.threaded = true;
    agent.pid = thread->pid;
    __atomic_store_n(&is_open, true, __ATOMIC_RELEASE);
    sys(futex, &is_open, FUTEX_WAKE_PRIVATE, INT32_MAX);
    for (uint32_t seen; (seen = __atomic_load_n(&adopted_count, __ATOMIC_ACQUIRE)) < count;)
        sys(futex, &adopted_count, FUTEX_WAIT_PRIVATE, seen);
}

_Noreturn void adoption_join(const struct boot_thread *found)
{
    while (!__atomic_load_n(&is_open, __ATOMIC_ACQUIRE))
        sys(futex, &is_open, FUTEX_WAIT_PRIVATE, false);
    struct thread *thread = thread_allocate();
    if (!thread)
        link_fail(&(struct thread){.pid = agent.boot->pid}, FAILURE_MEMORY, ENOMEM);
    memcpy(&thread->head.cpu, found->cpu, sizeof thread->head.cpu);
    thread->paused = thread->owns_memory = true;
    thread->pid = agent.boot->pid;
    thread->tid = found->tid;
    thread->rseq = found->rseq;
    thread->filters = first->filters;
    signals_adopt_sibling(thread, first, found->signal_mask);
    thread_start(thread);
    labels_start_thread(thread);
    uninit_start_thread(thread);
    thread_attach(thread);
    signals_set_mask(thread, thread->signals.mask);
    __atomic_fetch_add(&adopted_count, 1, __ATOMIC_RELEASE);
    sys(futex, &adopted_count, FUTEX_WAKE_PRIVATE, 1);
    agent_dispatch(&thread->head, EXIT_RESUME);
}
