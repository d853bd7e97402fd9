/* Preloaded, it kills the process just before its Nth rename, where N is $KILL_AT. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int rename(const char *from, const char *to)
{
    static long count;
    if (__atomic_add_fetch(&count, 1, __ATOMIC_RELAXED) ==
        strtol(getenv("KILL_AT") ?: "0", NULL, 10))
        raise(SIGKILL);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
