/* The journals and all else that system calls touch in the agent are written for one thread. So a
 * thread holds this lock while the agent handles its call, except while it may wait in the kernel.
 * A process that only borrows the memory may exec or die at any time, and so never takes it. */
#include <linux/futex.h>

#include "agent/core/core.h"

enum {
    FREE,
    HELD,
    CONTENDED
};

static uint32_t lock;

void call_lock_take(struct thread *thread)
{
    if (!agent.threaded || !thread->owns_memory || thread->holds_call_lock)
        return;
    uint32_t expected = FREE;
    if (!__atomic_compare_exchange_n(&lock, &expected, HELD, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        while (__atomic_exchange_n(&lock, CONTENDED, __ATOMIC_ACQUIRE) != FREE)
            sys(futex, &lock, FUTEX_WAIT_PRIVATE, CONTENDED);
    thread->holds_call_lock = true;
}

void call_lock_release(struct thread *thread)
{
    if (!thread->holds_call_lock)
        return;
    thread->holds_call_lock = false;
    if (__atomic_exchange_n(&lock, FREE, __ATOMIC_RELEASE) == CONTENDED)
        sys(futex, &lock, FUTEX_WAKE_PRIVATE, 1);
}

void call_lock_forget(struct thread *thread)
{
    lock = FREE;
    thread->holds_call_lock = false;
}

/* Such a call and its entry in a journal must be one step. */
static bool keeps_lock(const struct syscall *call)
{
    const struct syscall_row *row = call->row;
    return row && !(row->traits & TRAIT_RESTARTS) &&
           (row->undo == UNDO_BY_HANDLER || syscall_argument(call, ARG_PATH));
}

struct thread *agent_call_begins(const struct syscall *call)
{
    struct thread *thread = agent.threaded ? thread_of(machine_head()) : NULL;
    if (!thread || !thread->holds_call_lock || keeps_lock(call))
        return NULL;
    call_lock_release(thread);
    return thread;
}

void agent_call_ends(struct thread *thread)
{
    call_lock_take(thread);
}
