/* Notices when a run reads its input. For `hwcov doctor`, ends the run where it first touches it,
 * to show what is running. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/agent.h"

/* The descriptor that a call takes bytes from, or -1. */
static int source_of(const struct syscall *call)
{
    switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_splice:
    case SYS_copy_file_range:
        return (int)call->arguments[0];
    case SYS_sendfile:
        return (int)call->arguments[1];
    case SYS_mmap:
        return call->arguments[3] & MAP_ANONYMOUS ? -1 : (int)call->arguments[4];
    default:
        return -1;
    }
}

/* A descriptor that an earlier turn of the loop has opened, and left at the end of the file. */
static bool is_spent(const struct syscall *call, int fd, const struct stat *status)
{
    return agent.boot->loop.enabled && (call->number == SYS_read || call->number == SYS_readv) &&
           status->st_size && sys(lseek, fd, 0, SEEK_CUR) >= status->st_size;
}

void input_watch_note(const struct syscall *call)
{
    struct input_watch *watch = &agent.channel->input_watch;
    if (watch->was_read && agent.in_run)
        return;
    /* What these read cannot be seen. */
    if (call->number == SYS_io_uring_enter || call->number == SYS_io_submit)
        watch->was_read = true;
    struct stat status;
    int fd = source_of(call);
    if (fd < 0 || sys(fstat, fd, &status) < 0 || status.st_ino != watch->inode ||
        status.st_dev != watch->device || is_spent(call, fd, &status))
        return;
    watch->was_read = true;
    watch->is_mapped |= call->number == SYS_mmap && !agent.in_run;
}

static bool is_input_path(uint64_t address)
{
    const char *wanted = agent.boot->input_file;
    for (char found; machine_copy(&found, (const char *)address++, 1) && found == *wanted; wanted++)
        if (!found)
            return wanted != agent.boot->input_file;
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
    bool touches = agent.boot->input_file[0]
                       ? call->number != SYS_write && (is_input_path(call->arguments[0]) ||
                                                       is_input_path(call->arguments[1]))
                       : uses_standard_input(call);
    if (touches)
        delivery_raise(thread, SIGKILL, CODE_INPUT_TOUCHED, 0);
    return touches;
}
