/* A library that the executable is linked to. Its constructor runs before the entry point. */
#include "tests/programs/program.h"

#include "tests/programs/library.h"

static volatile int signals;

static void count(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context)
{
    signals += work(7);
}

static __attribute__((constructor)) void install(void)
{
    handle(SIGUSR1, count, 0);
    signals = work(6);
}

static __attribute__((destructor)) void leave(void)
{
    say("library leaves %d\n", work(3));
}

int library_apply(int (*function)(int), int count)
{
    int total = 0;
    for (int i = 1; i <= count; i++)
        total += function(i);
    return total;
}

int library_signals(void)
{
    return signals;
}
