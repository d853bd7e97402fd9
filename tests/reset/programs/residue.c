/* Prints the state that it starts in, then changes a kind of state for each letter of its input. */
#include <fcntl.h>
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    PAGES = 512
};

static int counter = 7;
static _Thread_local int thread_counter = 3;
static _Alignas(65536) unsigned char pages[PAGES][PAGE];
static void *volatile kept;
static char alternate_stack[65536];
static int early_file;
static unsigned char *reserved;

static void ignore(int signal)
{
    (void)signal;
}

static void *do_nothing(void *argument)
{
    return argument;
}

static int count_lines(const char *path)
{
    int lines = 0;
    FILE *file = fopen(path, "re");
    for (int c; file && (c = fgetc(file)) != EOF;)
        lines += c == '\n';
    if (file)
        fclose(file);
    return lines;
}

static void show_signals(void)
{
    sigset_t mask, pending;
    struct sigaction action;
    stack_t stack;
    struct itimerval timer;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigpending(&pending);
    sigaction(SIGUSR1, NULL, &action);
    sigaltstack(NULL, &stack);
    getitimer(ITIMER_REAL, &timer);
    printf("blocked %d pending %d handled %d stack %d alarm %ld timers %d\n",
           sigismember(&mask, SIGUSR2), sigismember(&pending, SIGUSR2),
           action.sa_handler != SIG_DFL, stack.ss_flags, timer.it_value.tv_sec,
           count_lines("/proc/self/timers"));
}

static void show_state(void)
{
    unsigned sum = 0, random;
    for (int i = 0; i < PAGES; i++)
        sum += pages[i][i];
    char folder[4096];
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    mode_t mask = umask(0);
    umask(mask);
    int next_file = dup(STDOUT_FILENO);
    unsigned char *grown = sbrk(3L * PAGE);
    printf("counters %d %d pages %u heap %d rounding %d\n", counter, thread_counter, sum,
           grown[2L * PAGE], fegetround());
    printf("folder %s umask %o next file %d flags %d offset %ld limit %ld\n",
           getcwd(folder, sizeof folder), mask, next_file, fcntl(STDERR_FILENO, F_GETFD),
           lseek(early_file, 0, SEEK_CUR), (long)limit.rlim_cur);
    printf("time %ld random %u\n", time(NULL) / 60,
           getrandom(&random, sizeof random, 0) ? random : 0);
    grown[2L * PAGE] = 1;
    show_signals();
}

static int use_stack(int depth)
{
    volatile char frame[PAGE];
    frame[0] = 1;
    return depth ? use_stack(depth - 1) + frame[0] : 0;
}

static void change_memory(char letter, size_t position)
{
    switch (letter) {
    case 'a':
        counter++;
        thread_counter++;
        break;
    case 'b':
        pages[position * 37 % PAGES][position * 37 % PAGES]++;
        break;
    case 'c':
        kept = memset(malloc(100000), 1, 100000);
        break;
    case 'd':
        kept = memset(malloc(1 << 20), 1, 1 << 20);
        break;
    case 'e':
        printf("%d\n", use_stack(100));
        break;
    case 'f':
        mprotect(reserved, PAGE, PROT_READ | PROT_WRITE);
        printf("%d\n", reserved[0]++);
        break;
    case 'g':
        mprotect(pages, 65536, PROT_READ);
        mprotect(pages, 65536, position % 2 ? PROT_READ | PROT_WRITE : PROT_READ);
        exit(position % 2 ? 5 : 6);
    case 'h':
        free(memset(malloc(120000), 1, 120000));
        malloc_trim(0);
        break;
    default:
        fesetround(FE_UPWARD);
    }
}

static void change_process(char letter)
{
    sigset_t set;
    timer_t timer;
    switch (letter) {
    case 'j':
        printf("%d\n", open("/dev/null", O_RDONLY | O_CLOEXEC));
        break;
    case 'k':
        close(STDERR_FILENO);
        break;
    case 'l':
        fcntl(STDERR_FILENO, F_SETFD, FD_CLOEXEC);
        lseek(early_file, 5, SEEK_CUR);
        break;
    case 'm':
        printf("%d %o\n", chdir("/"), umask(0777));
        break;
    case 'n':
        signal(SIGUSR1, ignore);
        raise(SIGUSR1);
        break;
    case 'o':
        sigemptyset(&set);
        sigaddset(&set, SIGUSR2);
        sigprocmask(SIG_BLOCK, &set, NULL);
        raise(SIGUSR2);
        break;
    case 'p':
        sigaltstack(&(stack_t){.ss_sp = alternate_stack, .ss_size = sizeof alternate_stack}, NULL);
        break;
    case 'q':
        alarm(1000);
        timer_create(CLOCK_MONOTONIC, NULL, &timer);
        break;
    default:
        fflush(stdout);
        _exit(3);
    }
}

/* What no snapshot can undo. */
static void change_for_good(char letter)
{
    pthread_t thread;
    fflush(stdout);
    if (letter == 'T' && pthread_create(&thread, NULL, do_nothing, NULL) == 0)
        pthread_join(thread, NULL);
    if (letter == 'F' && fork() == 0)
        _exit(0);
    if (letter == 'F')
        wait(NULL);
    if (letter == 'L')
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100});
    if (letter == 'U')
        munmap(pages[PAGES / 2], 65536);
    if (letter == 'U' || letter == 'X')
        execl("/proc/self/exe", "residue", "quit", NULL);
    if (letter == 'S')
        raise(SIGSEGV);
}

__attribute__((noinline)) static int work(const char *path)
{
    char input[256];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, input, sizeof input);
    show_state();
    for (ssize_t i = 0; i < size; i++) {
        if (input[i] < 'a')
            change_for_good(input[i]);
        else if (input[i] <= 'i')
            change_memory(input[i], i);
        else
            change_process(input[i]);
    }
    return (int)size;
}

/* Called through a pointer, so that it keeps its name for --entry. */
static int (*volatile start)(const char *) = work;

int main(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], "quit") == 0)
        return 9;
    early_file = open(argv[0], O_RDONLY | O_CLOEXEC);
    reserved = mmap(NULL, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    kept = malloc(100);
    return start(argv[1]);
}
