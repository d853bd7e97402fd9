#include "base/shared_memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"

int shared_memory_create(const char *name)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0)
        return fail_errno("cannot create the shared memory %s (%s)", name,
                          errno == EMFILE ? "raise `ulimit -n`" : "hwcov needs memfd_create");
    fchmod(fd, 0600);
    return fd;
}

uint64_t shared_memory_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

int shared_memory_map(int fd, size_t offset, size_t size, void **memory)
{
    /* Asked first, as the kernel would answer with SIGXFSZ. */
    if (offset + size > shared_memory_limit(RLIMIT_FSIZE))
        return fail(ERROR_LIMIT,
                    "%zu KiB of memory shared with the target are past the limit on a file's size; "
                    "raise `ulimit -f`",
                    (offset + size) / KIB);
    void *mapped = ftruncate(fd, (off_t)(offset + size)) < 0
                       ? MAP_FAILED
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (mapped == MAP_FAILED)
        return fail(ERROR_MEMORY,
                    "cannot map %zu KiB of memory to share with the target (%m); raise the memory "
                    "limit (`ulimit -v`, afl-fuzz -m none)",
                    size / KIB);
    *memory = mapped;
    return 0;
}
