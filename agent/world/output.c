/* Output that nobody reads costs no system call. What the program writes before runs start is held
 * back, and each run begins by writing it. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "agent/world/world.h"

enum {
    HELD_BYTES = 1 << 16,
    HELD_WRITES = 256,
    SHELL_DESCRIPTORS = 10, /* which a redirection can name */
};

static struct {
    uint8_t bytes[HELD_BYTES];
    size_t size, count;
    struct {
        int fd;
        size_t end;
    } writes[HELD_WRITES];
} held;

/* The standard output and error that the program was given. */
static struct stat given[2];

void output_init(void)
{
    sys(fstat, STDOUT_FILENO, &given[0]);
    sys(fstat, STDERR_FILENO, &given[1]);
}

/* Asks the kernel, as a vfork child's descriptors are in no table. */
static bool passes_output_on(int fd)
{
    struct stat status;
    if (sys(fcntl, fd, F_GETFD) != 0 || sys(fstat, fd, &status) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(given); i++)
        if (status.st_ino == given[i].st_ino && status.st_dev == given[i].st_dev)
            return true;
    return false;
}

void output_prepare_exec(void)
{
    long null = agent.is_muted ? sys(openat, AT_FDCWD, "/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    if (null < 0)
        return;
    for (int fd = STDOUT_FILENO; fd < MAX(descriptor_count, (int)SHELL_DESCRIPTORS); fd++)
        if (passes_output_on(fd))
            sys(dup3, null, fd, 0);
    sys(close, null);
}

static long discard(UNUSED struct thread *thread, const struct syscall *call)
{
    return buffers_visit(call, LARGEST_TRANSFER, buffers_ignore_piece, NULL);
}

static bool hold_piece(void *end, uint8_t *bytes, size_t size)
{
    bool copied = machine_copy(held.bytes + *(size_t *)end, bytes, size);
    *(size_t *)end += size;
    return copied;
}

static long hold(struct thread *thread, const struct syscall *call)
{
    int fd = (int)call->arguments[0];
    long size = discard(thread, call);
    size_t end = held.size;
    bool extends = held.count && held.writes[held.count - 1].fd == fd;
    if (size < 0 || (size_t)size > HELD_BYTES - held.size ||
        (held.count == HELD_WRITES && !extends) || syscall_argument(call, ARG_OFFSET) ||
        buffers_visit(call, size, hold_piece, &end) != size)
        return SYSCALL_STARTS_RUNS;
    held.count += !extends;
    held.writes[held.count - 1].fd = fd;
    held.writes[held.count - 1].end = held.size = end;
    return size;
}

bool output_is_held(void)
{
    return held.count > 0;
}

void output_begin_run(void)
{
    size_t done = 0;
    for (size_t i = 0; !agent.is_muted && i < held.count; done = held.writes[i++].end) {
        for (long written = 1; written > 0 && done < held.writes[i].end; done += written)
            written = sys(write, held.writes[i].fd, held.bytes + done, held.writes[i].end - done);
    }
}

static long write_output(struct thread *thread, const struct syscall *call)
{
    if (agent.awaits_start && !agent.boot->stops_at_input)
        return hold(thread, call);
    return agent.is_muted ? discard(thread, call) : machine_syscall_interruptible(call);
}

/* A call such as sendfile writes by itself. */
static bool settle_output(UNUSED struct thread *thread, UNUSED int fd, UNUSED bool is_read)
{
    return !agent.awaits_start;
}

static long control_null(UNUSED struct thread *thread, const struct syscall *call)
{
    return (int)call->arguments[1] == TCGETS ? -ENOTTY : machine_syscall_interruptible(call);
}

static struct stat null_status;

const struct file_kind file_null = {
    {[FILE_WRITE] = discard, [FILE_STAT] = descriptors_give_status, [FILE_CONTROL] = control_null},
    .status = &null_status,
    .closes_silently = true};
/* The standard output and error that hwcov gave the program. */
const struct file_kind file_output = {
    {[FILE_WRITE] = write_output,
     [FILE_SEEK] = descriptors_pass,
     [FILE_STAT] = descriptors_pass,
     [FILE_CONTROL] = descriptors_pass},
    settle_output,
};
