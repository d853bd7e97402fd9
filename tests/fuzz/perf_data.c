/* Any bytes as a perf.data file. Mapped files are looked for in the folder "root". */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/traces.h"

static void ignore_piece(UNUSED void *context, UNUSED const char *label)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char path[32];
    int fd = memfd_create("perf.data", MFD_CLOEXEC);
    if (fd < 0 || !file_write_all(fd, bytes, size))
        abort();
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    decode_container(&(struct container_options){path, CONTAINER_PERF, .sysroot = "root",
                                                 .on_piece = ignore_piece});
    close(fd);
    return 0;
}
