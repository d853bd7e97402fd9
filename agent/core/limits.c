/* A limit that the program sets on its memory is meant for its own, so hwcov's is added to it. Only
 * the soft limit reaches the kernel: hwcov's share may grow, and a hard one could not follow. */
#include <sys/resource.h>

#include "agent/core/core.h"

struct memory_limit {
    int resource;
    struct rlimit wanted;
    uint64_t applied; /* the real soft limit that stands for it, or 0 */
};

static struct memory_limit limits[] = {{RLIMIT_AS}, {RLIMIT_DATA}};
static uint64_t mapped_size;

/* A hard limit could not be raised again, so the kernel gets a lower one only when the journal is
 * invalidated. */
static struct {
    bool is_lower;
    uint64_t value;
} hard_limits[RLIM_NLIMITS];

/* RLIMIT_DATA counts only what is private and writable. */
static uint64_t own_size(int resource)
{
    const struct heap_control *heap = agent.heap;
    uint64_t size = resource == RLIMIT_AS ? agent.boot->injected_size : sizeof *agent.lookup;
    return size + (heap ? heap->mapped_size : 0) + __atomic_load_n(&mapped_size, __ATOMIC_RELAXED);
}

static struct rlimit real_limit(const struct memory_limit *limit)
{
    struct rlimit real = {0};
    sys(prlimit64, 0, limit->resource, 0, &real);
    return real;
}

/* Not if it was set by another process that shares this memory, or has been changed from outside.
 */
static bool is_in_force(const struct memory_limit *limit)
{
    return limit->applied && limit->applied == real_limit(limit).rlim_cur;
}

static long apply(struct memory_limit *limit)
{
    struct rlimit real = real_limit(limit);
    uint64_t own = MIN(own_size(limit->resource), real.rlim_max);
    limit->applied = real.rlim_cur = MIN(limit->wanted.rlim_cur, real.rlim_max - own) + own;
    return sys(prlimit64, 0, limit->resource, &real, 0);
}

void limits_make_room(size_t size)
{
    __atomic_fetch_add(&mapped_size, size, __ATOMIC_RELAXED);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (is_in_force(&limits[i]))
            apply(&limits[i]);
}

static struct journal_call call_to_set(int resource, const struct rlimit *limit)
{
    return (struct journal_call){SYS_prlimit64, {0, resource, JOURNAL_DATA}, limit, sizeof *limit};
}

static void keep_limit(int resource, const struct rlimit *real)
{
    journal_undo_by(call_to_set(resource, real));
}

static long change(struct memory_limit *limit, struct rlimit wanted, struct rlimit before)
{
    if (wanted.rlim_cur > wanted.rlim_max)
        return -EINVAL;
    if (wanted.rlim_max > before.rlim_max && sys(geteuid) != 0)
        return -EPERM;
    if (wanted.rlim_max > real_limit(limit).rlim_max &&
        sys(prlimit64, 0, limit->resource, &wanted, 0) < 0)
        return -EPERM;
    struct rlimit real = real_limit(limit);
    keep_limit(limit->resource, &real);
    journal_keep(limit, sizeof *limit);
    limit->wanted = wanted;
    return apply(limit);
}

static long exchange(struct memory_limit *limit, const void *new_limit, void *old_limit)
{
    struct rlimit wanted, before = is_in_force(limit) ? limit->wanted : real_limit(limit);
    if (new_limit && !machine_copy(&wanted, new_limit, sizeof wanted))
        return -EFAULT;
    long result = new_limit ? change(limit, wanted, before) : 0;
    if (result == 0 && old_limit && !machine_copy(old_limit, &before, sizeof before))
        return -EFAULT;
    return result;
}

static long change_for_run(int resource, struct rlimit wanted, struct rlimit before,
                           struct rlimit real)
{
    if (wanted.rlim_cur > wanted.rlim_max)
        return -EINVAL;
    /* Only the kernel knows whether it may, or what has been used already. */
    if (wanted.rlim_max > before.rlim_max || resource == RLIMIT_CPU ||
        (resource == RLIMIT_STACK && wanted.rlim_cur != before.rlim_cur))
        journal_invalidate(RETIRE_SYSCALL, SYS_prlimit64);
    keep_limit(resource, &real);
    journal_keep(&hard_limits[resource], sizeof hard_limits[resource]);
    if (!journal_is_recording())
        return sys(prlimit64, 0, resource, &wanted, 0);
    hard_limits[resource].is_lower = true;
    hard_limits[resource].value = wanted.rlim_max;
    long result =
        sys(prlimit64, 0, resource, (&(struct rlimit){wanted.rlim_cur, real.rlim_max}), 0);
    journal_postpone(call_to_set(resource, &wanted));
    return result;
}

static long exchange_for_run(int resource, const void *new_limit, void *old_limit)
{
    struct rlimit wanted, real;
    long result = sys(prlimit64, 0, resource, 0, &real);
    if (result < 0 || (unsigned)resource >= RLIM_NLIMITS)
        return -EINVAL;
    struct rlimit before = real;
    if (hard_limits[resource].is_lower)
        before.rlim_max = hard_limits[resource].value;
    if (new_limit && !machine_copy(&wanted, new_limit, sizeof wanted))
        return -EFAULT;
    result = new_limit ? change_for_run(resource, wanted, before, real) : 0;
    if (result == 0 && old_limit && !machine_copy(old_limit, &before, sizeof before))
        return -EFAULT;
    return result;
}

/* A server may forbid itself new processes before runs start. The forkserver needs them, and each
 * worker needs its threads, so that limit is only shown. */
static long exchange_process_limit(const void *new_limit, void *old_limit)
{
    static struct {
        bool is_set;
        struct rlimit limit;
    } shown;
    struct rlimit wanted, before = shown.limit;
    if (!shown.is_set)
        sys(prlimit64, 0, RLIMIT_NPROC, 0, &before);
    if (new_limit && !machine_copy(&wanted, new_limit, sizeof wanted))
        return -EFAULT;
    if (new_limit && wanted.rlim_cur > wanted.rlim_max)
        return -EINVAL;
    if (new_limit) {
        journal_keep(&shown, sizeof shown);
        shown.is_set = true;
        shown.limit = wanted;
    }
    return !old_limit || machine_copy(old_limit, &before, sizeof before) ? 0 : -EFAULT;
}

struct limit_request limits_read_request(const struct syscall *call)
{
    bool names_process = call->number == SYS_prlimit64, gets = call->number == SYS_getrlimit;
    pid_t pid = names_process ? (pid_t)call->arguments[0] : 0;
    const uint64_t *arguments = call->arguments + names_process;
    void *first = (void *)arguments[1], *second = names_process ? (void *)arguments[2] : NULL;
    return (struct limit_request){(int)arguments[0], !pid || pid == sys(getpid),
                                  gets ? NULL : first, gets ? first : second};
}

long limits_perform(UNUSED struct thread *thread, const struct syscall *call)
{
    struct limit_request request = limits_read_request(call);
    if (request.new_limit && !request.is_own)
        journal_invalidate(RETIRE_SYSCALL, call->number);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i].resource == request.resource && request.is_own)
            return exchange(&limits[i], request.new_limit, request.old_limit);
    if (request.is_own && request.resource == RLIMIT_NPROC && network_is_simulated())
        return exchange_process_limit(request.new_limit, request.old_limit);
    if (request.is_own && journal_is_recording())
        return exchange_for_run(request.resource, request.new_limit, request.old_limit);
    return machine_syscall_interruptible(call);
}
