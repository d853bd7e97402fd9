#include "shadow/system.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "shadow/runtime.h"

enum {
    HAS_RESTORER = 0x04000000
};

void *system_map(size_t size, int protection)
{
    long memory = sys(SYSTEM_MMAP, 0, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                      SYSTEM_NO_FILE);
    if (system_failed(memory))
        return NULL;
    __atomic_fetch_add(&control.mapped_size, size, __ATOMIC_RELAXED);
    return (void *)memory;
}

void system_unmap(void *memory, size_t size)
{
    sys(SYS_munmap, memory, size);
    __atomic_fetch_sub(&control.mapped_size, size, __ATOMIC_RELAXED);
}

long system_open(const char *path)
{
    return sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

size_t system_read_file(const char *path, char *text, size_t size)
{
    long fd = system_open(path), more;
    size_t length = 0;
    while (fd >= 0 && (more = sys(SYS_read, fd, text + length, size - 1 - length)) > 0)
        length += more;
    text[length] = '\0';
    if (fd >= 0)
        sys(SYS_close, fd);
    return length;
}

void system_handle(int signal, void (*handler)(int))
{
    const uintptr_t action[5] = {(uintptr_t)handler, HAS_RESTORER, (uintptr_t)fault_signal_return};
    const uint64_t set = 1ULL << (signal - 1);
    sys(SYS_rt_sigaction, signal, action, 0, sizeof(set));
    sys(SYS_rt_sigprocmask, SIG_UNBLOCK, &set, 0, sizeof(set));
}
