/* Threads that run at once, each in code of its own and with its own thread-local storage. */
#include <pthread.h>

#include "tests/programs/program.h"
#include "tests/programs/unwinder.h"

static pthread_barrier_t all_started;
static __thread intptr_t total = 1000;

static void *inner(UNUSED void *argument)
{
    pthread_barrier_wait(&all_started);
    total += work(27);
    pthread_exit((void *)total);
}

static void *outer(UNUSED void *argument)
{
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, inner, NULL) == 0);
    pthread_barrier_wait(&all_started);
    total += work(97);
    CHECK(pthread_join(thread, &result) == 0);
    return (void *)(total + (intptr_t)result);
}

int main(void)
{
    pthread_t thread;
    void *result;
    load_unwinder();
    pthread_barrier_init(&all_started, NULL, 3);
    CHECK(pthread_create(&thread, NULL, outer, NULL) == 0);
    pthread_barrier_wait(&all_started);
    total += work(55);
    CHECK(pthread_join(thread, &result) == 0);
    say("%ld %ld\n", (long)total, (long)result);
}
