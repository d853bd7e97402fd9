/* Uses its input, a file or standard input, in ways that the input itself chooses, and prints all
 * that it sees. Each pair of bytes is a step and its argument. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STEPS = 12,
    KINDS_OF_STEP = 20
};

static const char *path = "/dev/stdin";
static int fd;
static unsigned char bytes[256];

static void show(const char *what, long result)
{
    printf("%s %ld", what, result < 0 ? -errno : result);
    for (size_t i = 0; i < 8; i++)
        printf(" %02x", bytes[i]);
    printf("\n");
}

static long size_by_stat(int how)
{
    struct stat status;
    struct statx more;
    if (how == 2)
        return statx(fd, "", AT_EMPTY_PATH, STATX_SIZE, &more) ?: (long)more.stx_size;
    return (how ? stat(path, &status) : fstat(fd, &status)) ?: status.st_size;
}

static long read_mapped(unsigned offset)
{
    const unsigned char *mapped = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    return mapped == MAP_FAILED ? -1 : mapped[offset];
}

static long read_in_child(unsigned size)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(read(fd, bytes, size) > 0 ? bytes[0] : 0);
    return waitpid(child, &status, 0) < 0 ? -1 : status;
}

static long read_through_pipe(unsigned size)
{
    int ends[2];
    if (pipe2(ends, O_NONBLOCK) < 0 || sendfile(ends[1], fd, NULL, size) < 0)
        return -1;
    return read(ends[0], bytes, size);
}

static long reopen(int closes)
{
    int old = fd;
    if (closes && fd != STDIN_FILENO)
        close(fd);
    fd = open(path, O_RDONLY);
    return fd == old;
}

static long step(unsigned kind, unsigned size)
{
    int waiting;
    switch (kind) {
    case 0:
        return pread(fd, bytes, size, size / 2);
    case 1:
        return readv(fd, (struct iovec[]){{bytes + 4, size % 4}, {bytes, size % 3}}, 2);
    case 2:
    case 3:
    case 4:
        return lseek(fd, (int)size / 4 - 20, (int)kind - 2);
    case 5:
        return size_by_stat((int)size % 3);
    case 6:
        return read_mapped(size);
    case 7:
        return read(dup(fd), bytes, size % 8);
    case 8:
        return reopen((int)size % 2);
    case 9:
        return read_in_child(size % 8);
    case 10:
        return read_through_pipe(size % 8);
    case 11:
        return ioctl(fd, FIONREAD, &waiting) ?: waiting;
    case 12:
        return read(fd, (void *)(size_t)(1 + size), size);
    case 13:
        return fd != STDIN_FILENO && close(fd) == 0 ? read(fd, bytes, 1) : isatty(fd);
    default:
        return read(fd, bytes, size % 16);
    }
}

int main(int argc, char **argv)
{
    unsigned char steps[2 * STEPS] = {0};
    if (argc > 1)
        fd = open(path = argv[1], O_RDONLY);
    show("steps", pread(fd, steps, sizeof steps, 0));
    for (size_t i = 0; i < sizeof steps; i += 2)
        show("step", step(steps[i] % KINDS_OF_STEP, steps[i + 1]));
    return 0;
}
