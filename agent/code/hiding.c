/* Code that has patches is made execute-only with a protection key, so that a program which reads
 * it faults first, and then gets the original. A mapping is hidden whole: a split one would show in
 * /proc/self/maps, and the kernel would cut a trace unit's address filter down to its first part.
 *
 * That needs x86-64 with `ospke`, and a file whose constants have a segment of their own. The
 * program has one key fewer, and /proc/PID/mem and process_vm_readv still show the jumps. */
#include <sys/mman.h>

#include "agent/code/code.h"

enum {
    HIDDEN_CAPACITY = 32,
    COMMON_KEY = 0,
};

static long key; /* 0 until it is needed; negative if there is none */
static struct range hidden[HIDDEN_CAPACITY];
static size_t hidden_count;

static bool set_key(struct range code, long wanted)
{
    return sys(pkey_mprotect, code.start, code.end - code.start, PROT_READ | PROT_EXEC, wanted) ==
           0;
}

bool hiding_is_possible(void)
{
    key = key ?: machine_allocate_key();
    return key > 0 && hidden_count < HIDDEN_CAPACITY;
}

void hiding_add(struct range code)
{
    if (!hiding_span(code).end && hiding_is_possible() && set_key(code, key))
        hidden[hidden_count++] = code;
}

struct range hiding_span(struct range addresses)
{
    struct range span = {0};
    for (size_t i = 0; i < hidden_count; i++)
        if (range_overlaps(hidden[i], addresses))
            span = (struct range){span.end ? MIN(span.start, hidden[i].start) : hidden[i].start,
                                  MAX(span.end, hidden[i].end)};
    return span;
}

void hiding_lift(struct range addresses)
{
    for (size_t i = hidden_count; i-- > 0;) {
        if (hidden[i].start < addresses.start || hidden[i].end > addresses.end)
            continue;
        set_key(hidden[i], COMMON_KEY);
        hidden[i] = hidden[--hidden_count];
    }
}

bool hiding_is_in_use(void)
{
    return hidden_count > 0;
}

bool hiding_caused(const siginfo_t *info)
{
    return info->si_signo == SIGSEGV && info->si_code == SEGV_PKUERR && key > 0 &&
           info->si_pkey == key;
}

void hiding_catch_up(void)
{
    static uint32_t done;
    const struct catalog *catalog = agent.catalog.catalog;
    for (; done < __atomic_load_n(&catalog->hiding_count, __ATOMIC_ACQUIRE); done++) {
        const struct hiding_change *change = &catalog->hidings[done];
        if (change->hides)
            hiding_add(change->code);
        else
            hiding_lift(change->code);
    }
}
