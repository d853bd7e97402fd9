/* Stack walkers see the original return addresses, through a signal frame too. */
#include <execinfo.h>

#include "tests/programs/program.h"

extern const char __ehdr_start[], __etext[];

static void walk(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context)
{
    void *frames[32];
    int count = backtrace(frames, 32);
    for (int i = 0; i < count; i++) {
        uintptr_t offset = (uintptr_t)frames[i] - (uintptr_t)__ehdr_start;
        say("%#zx\n", offset < (uintptr_t)(__etext - __ehdr_start) ? offset : 0);
    }
}

static NOINLINE void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        raise(SIGUSR1);
    say("left %d\n", depth);
}

int main(void)
{
    handle(SIGUSR1, walk, 0);
    descend(3);
}
