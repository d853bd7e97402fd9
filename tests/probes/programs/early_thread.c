/* A library whose constructor starts a thread, which compares until the program ends. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *volatile word = "early";
static volatile unsigned rounds;

static void *compare(void *unused)
{
    while (strcmp(word, "late") != 0) {
        rounds++;
        usleep(100);
    }
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, compare, NULL);
}

/* In a forked run the thread is gone. */
__attribute__((destructor)) static void await_rounds(void)
{
    for (unsigned first = rounds; getenv("AWAIT_ROUNDS") && rounds - first < 3;)
        usleep(100);
    if (strcmp(word, "last") == 0)
        abort();
}
