/* Keeps the target's preloaded libraries from acting on hwcov.
 *
 * An AFL client turns AFL_PRELOAD into LD_PRELOAD for the program that it starts, which is hwcov.
 * Such a library may read the input in its constructor, or replace main(). So before any
 * constructor runs, hwcov renames the variable and executes itself again. The new process renames
 * it back, for the target to inherit.
 *
 * Nothing here calls the C library, since a preloaded library may have replaced any function. */
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "host_syscall.h"

static const char loaded[] = "LD_PRELOAD=", passed_on[] = "HWCOV_LIBS=";

_Static_assert(sizeof loaded == sizeof passed_on, "the variable is renamed in place");

static bool starts_with(const char *text, const char *prefix)
{
    for (; *prefix; prefix++)
        if (*text++ != *prefix)
            return false;
    return true;
}

static bool has_variable(char **environment, const char *prefix)
{
    for (; *environment; environment++)
        if (starts_with(*environment, prefix))
            return true;
    return false;
}

static void rename_variable(char **environment, const char *from, const char *to)
{
    for (; *environment; environment++) {
        if (!starts_with(*environment, from))
            continue;
        /* Volatile, or the compiler may call memcpy(). */
        volatile char *name = *environment;
        for (size_t i = 0; to[i]; i++)
            name[i] = to[i];
    }
}

static void shed_preload(UNUSED int argc, char **argv, char **environment)
{
    static char path[PATH_MAX];
    if (has_variable(environment, "__AFL_SHM_") && has_variable(environment, loaded)) {
        rename_variable(environment, loaded, passed_on);
        /* By its real name, which becomes that of the process. */
        host_syscall(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)path, sizeof path - 1);
        host_syscall(SYS_execve, (long)path, (long)argv, (long)environment, 0);
    }
    rename_variable(environment, passed_on, loaded);
}

static void (*const before_constructors)(int, char **, char **)
    __attribute__((section(".preinit_array"), used)) = shed_preload;
