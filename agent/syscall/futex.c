/* Futexes whose word holds the id of its owner. The kernel would look for the real id there, and
 * the program writes the one that it sees. So the agent does their part with plain futexes, which
 * lend no priority. */
#include <linux/futex.h>

#include "agent/syscall/syscall.h"

static bool read_word(uint32_t *word, uint32_t *value)
{
    return machine_copy(value, word, sizeof *value);
}

static bool exchange(uint32_t *word, uint32_t expected, uint32_t wanted)
{
    return __atomic_compare_exchange_n(word, &expected, wanted, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

static int command_of(const struct syscall *call)
{
    return (int)call->arguments[1] & FUTEX_CMD_MASK;
}

/* Waits until the deadline of `call`. */
static long wait_at(const struct syscall *call, uint32_t *word, uint32_t value, uint64_t flags)
{
    struct syscall wait = *call;
    wait.arguments[0] = (uint64_t)word;
    wait.arguments[1] = FUTEX_WAIT_BITSET | flags;
    wait.arguments[2] = value;
    wait.arguments[5] = FUTEX_BITSET_MATCH_ANY;
    own_call_mark(wait.number, wait.arguments);
    return machine_syscall_interruptible(&wait);
}

/* An owner's end wakes the word as a shared one, so all wait so. */
static long lock(struct thread *thread, const struct syscall *call, uint32_t *word)
{
    uint32_t own = ids_show_thread(thread), value;
    uint64_t clock = command_of(call) == FUTEX_LOCK_PI ? FUTEX_CLOCK_REALTIME
                                                       : call->arguments[1] & FUTEX_CLOCK_REALTIME;
    while (read_word(word, &value)) {
        int owner = (int)(value & FUTEX_TID_MASK);
        if (!owner && exchange(word, value, value | own))
            return 0;
        if (owner == (int)own)
            return -EDEADLK;
        if (!owner || !exchange(word, value, value | FUTEX_WAITERS))
            continue;
        if (command_of(call) == FUTEX_TRYLOCK_PI)
            return -EAGAIN;
        if (sys(tkill, ids_real_thread(owner), 0) == -ESRCH && *word == (value | FUTEX_WAITERS))
            return -ESRCH;
        long result = wait_at(call, word, value | FUTEX_WAITERS, clock);
        if (result != 0 && result != -EAGAIN)
            return result == -EINTR ? SYSCALL_RESTART : result;
    }
    return -EFAULT;
}

static long unlock(const struct thread *thread, uint32_t *word)
{
    uint32_t value;
    if (!read_word(word, &value))
        return -EFAULT;
    if ((int)(value & FUTEX_TID_MASK) != ids_show_thread(thread))
        return -EPERM;
    __atomic_store_n(word, 0, __ATOMIC_SEQ_CST);
    sys(futex, word, FUTEX_WAKE, INT32_MAX);
    return 0;
}

static long perform_owned(struct thread *thread, const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    uint32_t *word = (uint32_t *)arguments[0], value;
    if (arguments[0] % sizeof *word)
        return -EINVAL;
    switch (command_of(call)) {
    case FUTEX_UNLOCK_PI:
        return unlock(thread, word);
    case FUTEX_WAIT_REQUEUE_PI:
        return wait_at(call, word, arguments[2], arguments[1] & FUTEX_CLOCK_REALTIME)
                   ?: lock(thread, call, (uint32_t *)arguments[4]);
    case FUTEX_CMP_REQUEUE_PI:
        if (!read_word(word, &value))
            return -EFAULT;
        return value == (uint32_t)arguments[5]
                   ? sys(futex, word, FUTEX_WAKE, MIN((uint32_t)arguments[3] + 1ULL, INT32_MAX))
                   : -EAGAIN;
    default:
        return lock(thread, call, word);
    }
}

static bool inherits_priority(int command)
{
    return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 || command == FUTEX_TRYLOCK_PI ||
           command == FUTEX_UNLOCK_PI || command == FUTEX_WAIT_REQUEUE_PI ||
           command == FUTEX_CMP_REQUEUE_PI;
}

long futex_perform(struct thread *thread, const struct syscall *call)
{
    if (ids_are_aliased() && inherits_priority(command_of(call)))
        return perform_owned(thread, call);
    int command = command_of(call);
    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) {
        thread->awaited_value = (uint32_t)call->arguments[2];
        __atomic_store_n(&thread->awaited_futex, (uint32_t *)call->arguments[0], __ATOMIC_SEQ_CST);
    } else if (agent.threaded) {
        parking_disturb(command == FUTEX_WAKE ? call->arguments[0] : 0);
    }
    long result = machine_syscall_interruptible(call);
    thread->awaited_futex = NULL;
    return result;
}

/* The lowest bit of a link marks a futex that inherits priority. */
static uint64_t entry_at(cpu_word link)
{
    return link & ~1ULL;
}

static uint32_t *word_of(const struct robust_head *head, uint64_t entry)
{
    return (uint32_t *)(uint64_t)(cpu_word)(entry + head->futex_offset);
}

static void abandon(const struct thread *thread, uint32_t *word)
{
    uint32_t value;
    while ((uint64_t)word % sizeof *word == 0 && read_word(word, &value) &&
           (int)(value & FUTEX_TID_MASK) == ids_show_thread(thread))
        if (exchange(word, value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED))
            sys(futex, word, FUTEX_WAKE, INT32_MAX);
}

void futex_abandon_robust(const struct thread *thread)
{
    uint64_t address = 0, size;
    struct robust_head head;
    if (!ids_are_aliased() || sys(get_robust_list, 0, &address, &size) < 0 || !address ||
        !machine_copy(&head, (void *)address, sizeof head))
        return;
    cpu_word link = head.first;
    for (unsigned i = 0; i < ROBUST_LIST_LIMIT && entry_at(link) != address; i++) {
        uint64_t entry = entry_at(link);
        if (!machine_copy(&link, (void *)entry, sizeof link))
            break;
        abandon(thread, word_of(&head, entry));
    }
    if (head.pending)
        abandon(thread, word_of(&head, entry_at(head.pending)));
}
