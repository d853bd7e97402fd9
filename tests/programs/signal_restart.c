/* A signal interrupts a read, which starts again only with SA_RESTART. Decisions vary. */
#include <fcntl.h>

#include "tests/programs/program.h"

static int data[2];

static void feed(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context)
{
    CHECK(write(data[1], "x", 1) == 1);
}

static bool is_reading(pid_t pid)
{
    char path[64], where[64] = "";
    snprintf(path, sizeof path, "/proc/%d/wchan", pid);
    int fd = open(path, O_RDONLY);
    CHECK(read(fd, where, sizeof where - 1) >= 0);
    close(fd);
    return strstr(where, "pipe_read");
}

static void interrupted_read(int flags)
{
    char byte;
    CHECK(pipe(data) == 0);
    handle(SIGUSR1, feed, flags);
    pid_t child = fork();
    if (child == 0) {
        while (!is_reading(getppid()))
            usleep(200);
        _exit(kill(getppid(), SIGUSR1));
    }
    ssize_t size = read(data[0], &byte, 1);
    say("read %zd, interrupted %d\n", size, size < 0 && errno == EINTR);
    status_of(child);
}

int main(void)
{
    interrupted_read(SA_RESTART);
    interrupted_read(0);
}
