/* Each bad_* function uses bytes that were never written, and no good_* does. Each runs in a child
 * of its own, after its name has gone to standard error. With an argument, only the case that
 * standard input names runs, and in this process. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CASE(name) __attribute__((noinline)) static void name(void)
/* The compiler must not know what lies there. */
#define HIDE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define BRANCH(condition)                         \
    do {                                          \
        if (condition)                            \
            __asm__ volatile("nop" ::: "memory"); \
    } while (0)

struct padded {
    char tag;
    long number;
    unsigned low : 3, high : 9;
};

static volatile int sink, sixteen = 16;
static void *held;

__attribute__((noinline)) static void *fresh(size_t size)
{
    held = malloc(size);
    HIDE(&held);
    return held;
}

CASE(bad_heap_branch)
{
    BRANCH(*(int *)fresh(8) == 42);
}
CASE(bad_address)
{
    static volatile unsigned char table[256];
    sink = table[*(unsigned char *)fresh(1)];
}
CASE(bad_double)
{
    BRANCH(*(double *)fresh(8) * 3 > 1);
}
CASE(bad_arithmetic)
{
    BRANCH((*(int *)fresh(4) * 5 + sixteen) / sixteen >> 2 > 7);
}
CASE(bad_size)
{
    held = malloc(*(unsigned char *)fresh(1));
}
CASE(bad_write)
{
    sink = (int)write(STDOUT_FILENO, memset(fresh(8), 'a', 7), 8);
}
CASE(bad_string)
{
    sink = (int)strlen(memset(fresh(64), 'a', sixteen));
}
CASE(bad_comparison)
{
    sink = memcmp(memset(fresh(64), 'a', 4), "aaaaaaaaaaaaaaaa", sixteen);
}
CASE(bad_printing)
{
    char text[32];
    sink = snprintf(text, sizeof text, "%d", *(int *)fresh(4));
}

CASE(bad_leaf)
{
    int numbers[4];
    HIDE(numbers);
    BRANCH(numbers[2] > 0);
}

CASE(bad_frame)
{
    char bytes[40];
    sink = getpid();
    HIDE(bytes);
    BRANCH(bytes[30] == 'x');
    sink = getpid();
}

CASE(bad_short_read)
{
    int ends[2];
    char bytes[5000];
    if (pipe(ends) == 0 && write(ends[1], "abc", 3) == 3 && read(ends[0], bytes, sizeof bytes) > 0)
        BRANCH(bytes[3] == 'd');
}

CASE(bad_alloca)
{
    /* Memcheck takes what was in the red zone for written. */
    char *bytes = __builtin_alloca(16 * (size_t)sixteen);
    HIDE(bytes);
    BRANCH(bytes[5]);
    sink = getpid();
}

/* As clang may do for alloca: the new stack pointer comes from a copy of a copy of the old. */
CASE(bad_lowered)
{
    __asm__ volatile("mov %%rsp, %%rcx; mov %%rcx, %%rdx; sub $512, %%rdx; mov %%rdx, %%rsp\n"
                     "cmpb $0, 5(%%rsp); mov %%rcx, %%rsp; je 1f; nop; 1:" ::
                         : "rcx", "rdx", "cc");
    sink = getpid();
}

CASE(bad_copied)
{
    static char copy[8192];
    memcpy(copy, memset(fresh(8192), 1, 8000), 512 * (size_t)sixteen);
    HIDE(copy);
    BRANCH(copy[8000]);
}

CASE(bad_grown)
{
    char *bytes = realloc(calloc(1, 16), 64);
    HIDE(bytes);
    BRANCH(bytes[16]);
    free(bytes);
}

CASE(bad_bit_field)
{
    struct padded *record = fresh(sizeof *record);
    record->low = 1;
    HIDE(record);
    BRANCH(record->high == 5);
}

CASE(good_padding)
{
    struct padded record, *copy = fresh(sizeof record);
    HIDE(&record);
    record.tag = 'a';
    record.number = record.low = sixteen & 7;
    HIDE(&record);
    *copy = record;
    copy = realloc(copy, 100); // NOLINT: it does not fail
    HIDE(copy);
    BRANCH(copy->tag == 'a');
    BRANCH(copy->low == 2);
    free(copy);
}

CASE(good_masks)
{
    unsigned *word = fresh(sizeof *word);
    *word = (*word & ~0xf0U) | sixteen;
    HIDE(word);
    BRANCH(*word & 0x30);
    BRANCH(*word >> 4 & 1);
    BRANCH(*word == 0);
}

CASE(good_strings)
{
    for (int length = 1; length < 200; length += 7) {
        char copy[512], *text = (char *)fresh(300) + length % 16;
        memset(text, 'a', length);
        text[length] = '\0';
        HIDE(text);
        BRANCH(strlen(text) + strspn(text, "ab") + strcspn(text, "xyz") == 7);
        BRANCH(strchr(text, 'b') || strrchr(text, 'b') || strstr(text, "ab"));
        BRANCH(memchr(text, 'b', length) || !memchr(text, 0, 250));
        snprintf(copy, sizeof copy, "%s", text);
        BRANCH(strcmp(copy, text) || strcasecmp(copy, text) || memcmp(copy, text, length));
    }
}

CASE(good_kernel)
{
    struct stat status;
    struct timespec now;
    int ends[2], waiting;
    char first, second;
    struct iovec pieces[] = {{&first, 1}, {&second, 1}};
    struct pollfd ready;
    BRANCH(stat("/", &status) || status.st_size || clock_gettime(CLOCK_REALTIME, &now));
    BRANCH(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || write(ends[1], "ab", 2) != 2);
    ready.fd = ends[0];
    ready.events = POLLIN;
    BRANCH(poll(&ready, 1, 0) && ready.revents);
    BRANCH(ioctl(ends[0], FIONREAD, &waiting) || waiting == 2);
    BRANCH(recvmsg(ends[0], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2}, 0) && second);
}

static sigjmp_buf landing;

static void on_signal(int number, siginfo_t *info, void *context)
{
    BRANCH(info->si_signo == number && context);
    siglongjmp(landing, 1);
}

static void *in_thread(void *unused)
{
    good_padding();
    return unused;
}

CASE(good_control)
{
    pthread_t thread;
    void *result;
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    if (!sigsetjmp(landing, true))
        raise(SIGUSR1);
    BRANCH(pthread_create(&thread, NULL, in_thread, NULL) || pthread_join(thread, &result) ||
           result);
}

#define ROW(name) {#name, name}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    ROW(bad_heap_branch), ROW(bad_address),  ROW(bad_double), ROW(bad_arithmetic),
    ROW(bad_size),        ROW(bad_write),    ROW(bad_string), ROW(bad_comparison),
    ROW(bad_printing),    ROW(bad_leaf),     ROW(bad_frame),  ROW(bad_short_read),
    ROW(bad_alloca),      ROW(bad_copied),   ROW(bad_grown),  ROW(bad_bit_field),
    ROW(bad_lowered),     ROW(good_padding), ROW(good_masks), ROW(good_strings),
    ROW(good_kernel),     ROW(good_control),
};

int main(int argc, char **argv)
{
    char wanted[32] = "";
    HIDE(argv);
    if (argc > 1 && read(STDIN_FILENO, wanted, sizeof wanted - 1) < 0)
        return 1;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (argc > 1) {
            if (strcmp(wanted, cases[i].name) == 0)
                cases[i].run();
            continue;
        }
        fprintf(stderr, "case %s\n", cases[i].name);
        if (fork() == 0) {
            cases[i].run();
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
