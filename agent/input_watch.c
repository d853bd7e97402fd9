/* For `hwcov doctor`: ends the run where it first touches its input, to show what is running. */
#include "agent/agent.h"

static bool is_input_path(uint64_t address)
{
    const char *wanted = agent.boot->watched_path;
    for (char found; machine_copy(&found, (const char *)address++, 1) && found == *wanted; wanted++)
        if (!found)
            return wanted != agent.boot->watched_path;
    return false;
}

static bool uses_standard_input(const struct syscall *call)
{
    switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_lseek:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
        return (int)call->arguments[0] == 0;
    case SYS_mmap:
        return (int)call->arguments[4] == 0;
    default:
        return false;
    }
}

bool input_watch_stops(struct thread *thread, const struct syscall *call)
{
    /* Any call with the path in one of its first arguments counts, but for printing it. */
    bool touches = agent.boot->watched_path[0]
                       ? call->number != SYS_write && (is_input_path(call->arguments[0]) ||
                                                       is_input_path(call->arguments[1]))
                       : uses_standard_input(call);
    if (touches)
        delivery_raise(thread, SIGKILL, CODE_INPUT_TOUCHED, 0);
    return touches;
}
