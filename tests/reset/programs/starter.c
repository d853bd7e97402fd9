/* Does what its first argument says, then reads the file in its second, and cleans up. The mark
 * that it prints is drawn from the processor, so it is new whenever the start-up runs again. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

static char input[64];
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static unsigned long long read_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
    return __builtin_ia32_rdtsc();
#else
    unsigned long long ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

static void clean_up(void)
{
    if (strcmp(input, "late") == 0)
        abort();
}

static long prepare(const char *what, const char *path, int *ends)
{
    struct stat status;
    if (strcmp(what, "print") == 0)
        return write(STDOUT_FILENO, "banner ", 7);
    if (strcmp(what, "stat") == 0)
        return stat(path, &status) ?: status.st_size;
    if (strcmp(what, "timer") == 0)
        return setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = 1000}, NULL);
    if (strcmp(what, "pipe") == 0)
        return pipe(ends);
    if (strcmp(what, "crash") == 0)
        return *(volatile long *)(size_t)ends[0];
    if (strcmp(what, "end") == 0)
        exit(9);
    return 0;
}

int main(int argc, char **argv)
{
    int ends[2] = {0};
    struct itimerval left;
    if (argc != 3 || atexit(clean_up) || pthread_mutex_lock(&lock))
        return 99;
    unsigned long long mark = read_counter();
    pid_t pid = getpid();
    long prepared = prepare(argv[1], argv[2], ends);
    if (read(open(argv[2], O_RDONLY), input, sizeof input - 1) < 0 || pid != getpid() ||
        pthread_mutex_unlock(&lock))
        return 98;
    if (ends[1] && (close(ends[1]) < 0 || read(ends[0], input, 1) != 0))
        return 97;
    getitimer(ITIMER_REAL, &left);
    dprintf(STDOUT_FILENO, "%s %ld %d\n%llx", input, prepared, left.it_value.tv_sec > 0, mark);
    return 3;
}
