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

/* The target's next mapping will lie just below. An overflow of it must fault, and not run on into
 * the agent or the coverage. */
void *agent_map(size_t size)
{
    size_t guard = agent.boot->page_size;
    limits_make_room(guard + size);
    long memory = sys(mmap, 0, guard + size, PROT_READ | PROT_WRITE,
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
