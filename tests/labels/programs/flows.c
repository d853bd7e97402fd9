/* The ways that input takes into a program and through it: flows WAY FILE. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "show.h"

static const char *path;
static int fd;
static union {
    uint8_t bytes[64];
    uint32_t words[16];
} in;
static volatile uint64_t sink;

void take(const uint8_t *data, size_t size);

static void begin(void)
{
    if (pread(fd, in.bytes, 16, 0) != 16)
        exit(2);
    show_begin(in.bytes[0]);
}

static void by_calls(void)
{
    uint32_t word = 0, other = 0;
    begin();
    sink = lseek(fd, 3, SEEK_SET) + read(fd, &word, sizeof word);
    SHOW(word);
    sink = readv(fd, (struct iovec[]){{&word, 3}, {&other, 4}}, 2);
    SHOW(word);
    SHOW(other);
    /* From here on, the kernel serves the file. */
    const uint32_t *mapped = mmap(NULL, 16, PROT_READ, MAP_PRIVATE, fd, 0);
    SHOW(mapped[2]);
    sink = read(fd, &word, 2);
    SHOW(word);
}

static void by_stdio(void)
{
    uint32_t words[3];
    FILE *file = fopen(path, "r");
    show_begin(getc(file));
    SHOW(fread(words, sizeof *words, 3, file));
    SHOW(words[1]);
    SHOW(getc(file));
    SHOW(fread(in.bytes, 2, 20, file));
    fclose(file);
}

static void sizes(void)
{
    struct stat status;
    begin();
    fstat(fd, &status);
    SHOW(status.st_size);
    SHOW(read(fd, in.bytes, 40));
    SHOW(lseek(fd, -2, SEEK_END));
    FILE *file = fopen(path, "r");
    fseek(file, 0, SEEK_END);
    SHOW(ftell(file));
    fclose(file);
}

/* Zeros replace zeros, so the values do not give a stale label away. */
static void overwritten(void)
{
    begin();
    sink = read(open("/dev/zero", O_RDONLY), &in.words[1], 4);
    memset(&in.words[2], 0, 4);
    SHOW(in.words[1]);
    SHOW(in.words[2]);
    uint32_t *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    page[0] = in.words[3];
    page = mremap(page, 1, 1 << 24, MREMAP_MAYMOVE);
    SHOW(page[0]);
    page = mmap(page, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    SHOW(page[0]);
}

static void *in_thread(void *unused)
{
    static __thread volatile uint32_t own;
    own = in.words[1] * 3;
    in.words[2] += own;
    return unused;
}

static void tasks(void)
{
    pthread_t thread;
    begin();
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        SHOW(in.words[2] + 1);
        exit(0);
    }
    wait(NULL);
}

static volatile sig_atomic_t signal_count;

static void on_signal(int signal)
{
    sink = in.words[3] * (uint64_t)signal;
    /* A slow machine might never get past them. */
    if (++signal_count == 500)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL); /* NOLINT(bugprone-signal-handler) */
}

/* The sum stays in registers, wherever a signal comes. */
static void signals(void)
{
    begin();
    signal(SIGALRM, on_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    uint32_t sum = in.words[1];
    for (int i = 0; i < 8000; i++) {
        sum = sum * 5 + i;
        if (i % 1000 == 0)
            raise(SIGALRM);
    }
    signal(SIGALRM, SIG_IGN);
    SHOW(sum);
}

static sigjmp_buf after_fault;

static void on_fault(int signal)
{
    siglongjmp(after_fault, signal);
}

/* A routine that has a model never returns. */
static void escape(void)
{
    begin();
    signal(SIGSEGV, on_fault);
    if (!sigsetjmp(after_fault, 1))
        sink = strlen((const char *)(uintptr_t)sink);
    SHOW(in.words[1] * 3);
}

static void execute(void)
{
    execl("/proc/self/exe", "flows", "calls", path, NULL);
}

/* Only for --socket. */
static void serve(void)
{
    struct sockaddr_in address = {AF_INET, htons(4000), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 || listen(listener, 1) < 0)
        exit(2);
    int peer = accept(listener, NULL, NULL);
    sink = read(peer, in.bytes, 3) + recv(peer, in.bytes + 8, 8, 0);
    show_begin(in.bytes[0]);
    SHOW(in.bytes[10]);
    fflush(stdout);
}

static void events(void)
{
    static void (*const volatile choices[])(void) = {begin, sizes};
    static char room[256];
    begin();
    if (in.words[1] * 7 + 3 == 0x12345678)
        puts("equal");
    if (memcmp(in.bytes, "0123456789abcdeX", 16) == 0)
        puts("same");
    sink = 1000 / in.bytes[2];
    room[in.bytes[3]] = 1;
    free(calloc(in.bytes[4], 3));
    memcpy(room, room + 128, in.bytes[5]);
    choices[in.bytes[6] & 1]();
}

static void crash(void)
{
    begin();
    sink = *(volatile uint8_t *)(uintptr_t)in.bytes[1];
}

static void hang(void)
{
    begin();
    if (in.bytes[1] == '1')
        pause();
}

static void busy(void)
{
    begin();
    uint32_t sum = in.words[1];
    for (uint32_t i = 0; i < 1000000; i++) {
        if (((volatile uint32_t *)in.words)[2] == i)
            puts("met");
        sum = sum * 3 ^ i;
    }
    printf("%x\n", sum);
}

/* No place is too busy, but each round adds ten operations. */
static void deep(void)
{
    begin();
    volatile uint32_t sum = in.words[1];
    for (uint32_t i = 1; i < 8000; i++)
        sum = ((((sum * 99991 ^ i) * 99989 ^ i) * 99971 ^ i) * 99961 ^ i) * 99929 ^ i;
    SHOW(sum);
}

static void gap(void)
{
    begin();
    uint64_t value = in.words[1];
#ifdef __x86_64__
    __asm__("clc; rcl $3, %0" : "+r"(value));
#endif
    SHOW(value);
}

__attribute__((noinline)) void take(const uint8_t *data, size_t size)
{
    show_begin(data[0]);
    SHOW(data[5] * size);
    fflush(stdout);
}

static void loop(void)
{
    static void (*volatile function)(const uint8_t *, size_t) = take;
    function(in.bytes, sizeof in.bytes);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"calls", by_calls},  {"stdio", by_stdio},
                {"sizes", sizes},     {"overwritten", overwritten},
                {"tasks", tasks},     {"signals", signals},
                {"events", events},   {"crash", crash},
                {"hang", hang},       {"busy", busy},
                {"deep", deep},       {"gap", gap},
                {"loop", loop},       {"escape", escape},
                {"execute", execute}, {"serve", serve}};
    path = argc > 2 ? argv[2] : "/dev/stdin";
    fd = argc > 2 ? open(path, O_RDONLY) : 0;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0)
            ways[i].run();
    return 0;
}
