/* sizes FILE WAY: branches on what system calls with 32-bit layouts tell of the file. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "tests/i386/programs/raw.h"

static long size_of(int fd, const char *way)
{
    const size_t size_in_old_stat = 5;
    struct stat status;
    struct stat64 large;
    long words[16];
    if (strcmp(way, "statx") == 0)
        return fstat(fd, &status) ?: status.st_size;
    if (strcmp(way, "fstat64") == 0)
        return RAW(fstat64, fd, &large) ?: (long)large.st_size;
    if (strcmp(way, "fstat") == 0)
        return RAW(fstat, fd, words) ?: words[size_in_old_stat];
    return RAW(_llseek, fd, 0, 0, words, SEEK_END) ?: words[0];
}

int main(UNUSED int argc, char **argv)
{
    int fd = open(argv[1], O_RDONLY);
    uint32_t first = 0, second = 0;
    CHECK(readv(fd, &(struct iovec){&first, sizeof first}, 1) >= 0);
    CHECK(pread64(fd, &second, sizeof second, sizeof first) >= 0);
    if (size_of(fd, argv[2]) == 37)
        say("size\n");
    if (first * 3 == 0x12345678)
        say("vector\n");
    if ((second ^ 0x55) == 0xdeadbeef)
        say("offset\n");
    return 0;
}
