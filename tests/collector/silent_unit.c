/* Preloaded or linked in, this makes the kernel's CPU clock pass for an Intel PT unit: its events
 * open and start, and never write a byte of trace. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc has reserved ones
EXPORTED int open(const char *path, int flags, ...)
{
    if (strcmp(path, "/sys/bus/event_source/devices/intel_pt/type") == 0) {
        int fd = memfd_create("type", MFD_CLOEXEC);
        dprintf(fd, "%d\n", PERF_TYPE_SOFTWARE);
        lseek(fd, 0, SEEK_SET);
        return fd;
    }
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return openat(AT_FDCWD, path, flags, mode);
}

/* A software event has no trace buffer, which would lie behind its records. */
/* A sanitizer may call this before it is ready to check it. */
EXPORTED __attribute__((no_sanitize("address"))) void *
mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    __u64 id;
    if (offset && ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
        return (void *)syscall(SYS_mmap, address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1,
                               0);
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
