/* Loops for a number of rounds that depends on what its input names. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile unsigned sum;
static unsigned at_launch;

static void add(void)
{
    sum++;
}

/* Chance that hwcov does not fix: the inode of a new pipe. */
static unsigned draw(void)
{
    int ends[2];
    struct stat status;
    if (pipe(ends) < 0 || fstat(ends[0], &status) < 0)
        abort();
    close(ends[0]);
    close(ends[1]);
    return status.st_ino % 199;
}

/* Before the entry point, and so once for all runs. */
static void launch(void)
{
    at_launch = draw();
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = launch;

static unsigned count_rounds(const char *input)
{
    cpu_set_t cpus;
    if (strcmp(input, "run\n") == 0)
        return draw();
    if (strcmp(input, "launch\n") == 0)
        return at_launch;
    if (strcmp(input, "cpus\n") == 0 && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        return CPU_COUNT(&cpus);
    return (unsigned char)input[1];
}

int main(void)
{
    char input[16] = "";
    if (read(STDIN_FILENO, input, sizeof input - 1) < 0)
        return 1;
    void (*volatile step)(void) = add;
    for (unsigned left = 20 + count_rounds(input); left; left--)
        step();
    if (strcmp(input, "abort\n") == 0)
        abort();
    return 0;
}
