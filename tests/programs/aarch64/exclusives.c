/* Loops of a load-exclusive and a store-exclusive, in the shapes that libraries give them. With an
 * argument, threads contend for that many rounds, and so the retries vary. */
#include <pthread.h>

#include "tests/programs/program.h"

enum {
    THREADS = 3
};

static struct {
    _Alignas(16) uint64_t pair[2];
    uint64_t added, swapped, locked;
    uint32_t lock;
    uint8_t saturated;
} shared = {.saturated = 252};
static long rounds = 2;

static void add(void)
{
    __asm__ volatile("mov x28, %0\n"
                     "1: ldxr x16, [x28]; add x17, x16, 3; stlxr w30, x17, [x28]; cbnz w30, 1b"
                     :
                     : "r"(&shared.added)
                     : "x16", "x17", "x28", "x30", "memory");
}

/* Leaves without a store if the value is another. */
static bool swap(uint64_t old, uint64_t new)
{
    uint64_t seen;
    __asm__ volatile("1: ldaxr x28, [%1]; cmp x28, %2; b.ne 2f; stxr w16, %3, [%1]; cbnz w16, 1b\n"
                     "2: mov %0, x28"
                     : "=&r"(seen)
                     : "r"(&shared.swapped), "r"(old), "r"(new)
                     : "x16", "x28", "cc", "memory");
    return seen == old;
}

static void add_to_pair(void)
{
    __asm__ volatile("1: ldaxp x27, x28, [%0]; add x27, x27, 1; sub x28, x28, 1\n"
                     "stlxp w17, x27, x28, [%0]; cbnz w17, 1b"
                     :
                     : "r"(shared.pair)
                     : "x17", "x27", "x28", "memory");
}

/* Both ways of a branch lead to the store. */
static void add_saturating(void)
{
    __asm__ volatile("1: ldxrb w16, [%0]; add w16, w16, 1; tbz w16, 8, 2f; mov w16, 255\n"
                     "2: stxrb w28, w16, [%0]; cbnz w28, 1b"
                     :
                     : "r"(&shared.saturated)
                     : "x16", "x28", "memory");
}

/* The store lies out of line, and the failing way gives the monitor up. */
static bool try_lock(void)
{
    uint32_t held;
    __asm__ volatile("1: ldaxr %w0, [%1]; cbz %w0, 2f; clrex; b 3f\n"
                     "2: stxr w17, %w2, [%1]; cbnz w17, 1b; 3:"
                     : "=&r"(held)
                     : "r"(&shared.lock), "r"(1)
                     : "x17", "memory");
    return !held;
}

static void *contend(UNUSED void *unused)
{
    for (long i = 0; i < rounds; i++) {
        add();
        add_to_pair();
        add_saturating();
        add_saturating();
        CHECK(!swap(-1, 0));
        uint64_t old;
        do
            old = __atomic_load_n(&shared.swapped, __ATOMIC_RELAXED);
        while (!swap(old, old + 1));
        while (!try_lock())
            sched_yield();
        CHECK(!try_lock());
        shared.locked++;
        __atomic_store_n(&shared.lock, 0, __ATOMIC_RELEASE);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    int count = argc > 1 ? THREADS : 0;
    rounds = argc > 1 ? atol(argv[1]) : rounds;
    /* A page fault would make the first store fail. */
    __atomic_store_n(&shared.lock, 0, __ATOMIC_RELEASE);
    for (int i = 0; i < count; i++)
        CHECK(pthread_create(&threads[i], NULL, contend, NULL) == 0);
    contend(NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    say("%lu %ld %lu %lu %lu %d\n", shared.pair[0], (long)shared.pair[1], shared.added,
        shared.swapped, shared.locked, shared.saturated);
}
