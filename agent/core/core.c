#include "agent/core/core.h"

#include <sys/mman.h>

struct agent agent;

void agent_lock(void)
{
    while (agent.threaded && __atomic_exchange_n(&agent.lock, 1, __ATOMIC_ACQUIRE))
        sys(sched_yield);
}

void agent_unlock(void)
{
    if (agent.lock)
        __atomic_store_n(&agent.lock, 0, __ATOMIC_RELEASE);
}

/* Below the catalog, far from the target's mappings: a run's addresses must not depend on it, and
 * it must not fill a hole that a snapshot needs. */
static uint64_t next_address(size_t size)
{
    static uint64_t taken;
    uint64_t top = ALIGN_DOWN((uint64_t)agent.catalog.catalog, CHANNEL_UNIT);
    uint64_t depth = __atomic_add_fetch(&taken, ALIGN_UP(size, CHANNEL_UNIT), __ATOMIC_RELAXED);
    return top - MIN(top, depth);
}

/* An overflow of a mapping just below must fault, and not run on into the agent or the coverage. */
void *agent_map(size_t size)
{
    size_t guard = agent.boot->page_size;
    limits_make_room(guard + size);
    long memory = sys(mmap, next_address(guard + size), guard + size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (sys_failed(memory))
        return NULL;
    sys(mprotect, memory, guard, PROT_NONE);
    return (char *)memory + guard;
}

_Noreturn void agent_give_up_start(void)
{
    for (;;)
        sys(exit_group, 0);
}

bool copy_text(char *into, uint64_t address, size_t capacity)
{
    /* A piece never crosses a page, so no fault beyond the NUL counts. */
    const size_t piece = 64;
    for (size_t done = 0; done < capacity;) {
        size_t size = MIN(piece - (address + done) % piece, capacity - done);
        if (!machine_copy(into + done, (const char *)address + done, size))
            return false;
        for (size_t end = done + size; done < end; done++)
            if (!into[done])
                return true;
    }
    return false;
}

bool text_is_same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

char *put_decimal(char *into, unsigned value)
{
    if (value >= 10)
        into = put_decimal(into, value / 10);
    *into = (char)('0' + value % 10);
    return into + 1;
}
