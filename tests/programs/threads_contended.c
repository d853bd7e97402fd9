/* Eight threads take the same branches at once, for as many rounds as the argument says. */
#include <pthread.h>

#include "tests/programs/program.h"

enum {
    THREADS = 8
};

static pthread_barrier_t all_started;
static long rounds;

static void *count(UNUSED void *argument)
{
    pthread_barrier_wait(&all_started);
    for (volatile long i = 0; i < rounds; i++)
        continue;
    return NULL;
}

int main(UNUSED int argc, char **argv)
{
    pthread_t threads[THREADS];
    rounds = atol(argv[1]);
    pthread_barrier_init(&all_started, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, count, NULL) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    say("joined\n");
}
