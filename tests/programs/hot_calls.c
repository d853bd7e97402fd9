/* System calls that are made often enough to be patched, and what may happen around them. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>

#include "tests/programs/program.h"

enum {
    HOT = 600
};

/* Each makes the call `number`, and gives its result plus 1. On x86-64 they differ in the room that
 * they have for a jump: before the call, after it, just enough after it, and none. */
typedef long call_form(long a, long b, long c, long number);
call_form room_before, room_after, little_room, no_room;
/* Joins room_after() behind its call, with `a` as the result. */
call_form join_after;
extern const uint8_t forms_start[], forms_end[];

#define FORM(name, body) __asm__(".text\n" #name ":\n.cfi_startproc\n" body "\n.cfi_endproc\n")

__asm__(".text\n.balign 256\nforms_start:");
#ifdef __x86_64__
#define PC_OF(context) ((context)->uc_mcontext.gregs[REG_RIP])
FORM(room_before, "mov %ecx, %eax; mov $7, %r8d; syscall; lea -6(%rax,%r8), %rax; ret");
FORM(room_after, "mov %ecx, %eax; syscall; after_call: add $1, %rax; ret");
FORM(join_after, "mov %rdi, %rax; jmp after_call");
FORM(little_room, "mov %ecx, %eax; syscall; inc %rax; ret");
FORM(no_room, "mov %ecx, %eax; syscall; nop; inc %rax; ret");
#else
#define PC_OF(context) ((context)->uc_mcontext.pc)
/* A register that the stub borrows, and the flags, have to last. */
#define BEFORE "mov x16, 1; cmp x16, 1;"
#define AFTER "csel x1, x16, xzr, eq; add x0, x0, x1; ret"
FORM(room_before, BEFORE "mov x8, x3; svc 0;" AFTER);
FORM(room_after, BEFORE "mov x8, x3; svc 0; after_call:" AFTER);
FORM(join_after, BEFORE "b after_call");
FORM(little_room, BEFORE "mov x8, x3; svc 0;" AFTER);
FORM(no_room, BEFORE "mov x8, x3; svc 0;" AFTER);
#endif
__asm__("forms_end:");

static call_form *const forms[] = {room_before, room_after, little_room, no_room};
#define each_form(form) for (call_form *const *form = forms; form < forms + 4; form++)

static void *heat(void *rounds)
{
    long parent = getppid();
    for (uintptr_t i = 0; i < (uintptr_t)rounds; i++)
        each_form(form) CHECK((*form)(0, 0, 0, SYS_getppid) == parent + 1);
    return NULL;
}

static long count_sleeps(void)
{
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strtol(strchr(strstr(text, "\nvoluntary_ctxt_switches"), ':') + 1, NULL, 10);
}

/* A call that a seccomp filter holds for the supervisor puts the thread to sleep. */
static void sleeps(void)
{
    long before = 0;
    for (int pass = 0; pass < 2; pass++) {
        before = count_sleeps();
        for (int i = 0; i < HOT; i++) {
            for (int form = 0; form < 3; form++)
                forms[form](0, 0, 0, SYS_getppid);
            CHECK(getppid() && clock_gettime(CLOCK_REALTIME, &(struct timespec){0}) == 0);
        }
    }
    say("%s\n", count_sleeps() - before < HOT / 2 ? "few" : "many");
}

/* One call in each run. */
static void sleeps_once(void)
{
    char input;
    CHECK(read(STDIN_FILENO, &input, 1) == 1);
    long before = count_sleeps();
    room_before(0, 0, 0, SYS_getppid);
    room_after(0, 0, 0, SYS_getppid);
    _exit(count_sleeps() != before);
}

/* Just enough calls, as a simulated trace unit is slow. */
static void edges(void)
{
    for (long i = 0; i < 36; i++) {
        for (int form = 0; form < 3; form++)
            CHECK(forms[form](-1, 0, 0, SYS_close) == 1 - EBADF);
        CHECK(join_after(i, 0, 0, 0) == i + 1 && write(-1, "", 1) < 0);
    }
    _exit(0);
}

static void joins(void)
{
    for (long i = 0; i < HOT; i++) {
        heat((void *)1);
        CHECK(join_after(i, 0, 0, 0) == i + 1);
    }
}

static void threads(void)
{
    pthread_t others[4];
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&others[i], NULL, heat, (void *)HOT) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(others[i], NULL);
}

static int ends[2];
static volatile long interrupted_at, ticks;

static void note_place(UNUSED int number, UNUSED siginfo_t *info, void *context)
{
    interrupted_at = (long)PC_OF((ucontext_t *)context) - (long)forms_start;
    CHECK(write(ends[1], "x", 1) == 1);
}

static void *interrupt_reader(UNUSED void *unused)
{
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", getpid());
    while (!strstr(text, ") S ")) {
        int fd = open(path, O_RDONLY);
        CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
        sched_yield();
    }
    CHECK(syscall(SYS_tgkill, getpid(), getpid(), SIGUSR1) == 0);
    return NULL;
}

/* A handler sees the original address: of a call that will restart, or after one that fails. */
static void interruptions(void)
{
    heat((void *)HOT);
    for (int restarts = 0; restarts < 2; restarts++) {
        handle(SIGUSR1, note_place, restarts ? SA_RESTART : 0);
        for (int form = 0; form < 3; form++) {
            pthread_t other;
            char byte;
            CHECK(pipe(ends) == 0 && pthread_create(&other, NULL, interrupt_reader, NULL) == 0);
            long result = forms[form](ends[0], (long)&byte, 1, SYS_read) - 1;
            say("%ld at %ld\n", result, interrupted_at);
            pthread_join(other, NULL);
        }
    }
}

static void check_place(UNUSED int number, UNUSED siginfo_t *info, void *context)
{
    extern const char __ehdr_start[], __etext[];
    const char *pc = (const char *)PC_OF((ucontext_t *)context);
    CHECK(pc >= __ehdr_start && pc < __etext);
    ticks++;
}

static void storm(void)
{
    long parent = getppid();
    handle(SIGALRM, check_place, 0);
    /* The timer may fire before this call is back, so it is not the C library's. */
    no_room(ITIMER_REAL, (long)&(struct itimerval){{0, 200}, {0, 200}}, 0, SYS_setitimer);
    while (ticks < 300)
        for (int form = 0; form < 3; form++)
            CHECK(forms[form](0, 0, 0, SYS_getppid) == parent + 1);
    no_room(ITIMER_REAL, (long)&(struct itimerval){0}, 0, SYS_setitimer);
}

static void *read_for_ever(UNUSED void *unused)
{
    for (char byte; read(ends[0], &byte, 1) == 1;)
        ticks++;
    return NULL;
}

static void cancellation(void)
{
    pthread_t reader;
    void *result;
    CHECK(pipe(ends) == 0 && write(ends[1], (char[HOT]){0}, HOT) == HOT);
    CHECK(pthread_create(&reader, NULL, read_for_ever, NULL) == 0);
    while (ticks < HOT)
        sched_yield();
    CHECK(pthread_cancel(reader) == 0 && pthread_join(reader, &result) == 0);
    CHECK(result == PTHREAD_CANCELED);
}

static void children(void)
{
    heat((void *)HOT);
    each_form(form)
    {
        long child = (*form)(SIGCHLD, 0, 0, SYS_clone) - 1;
        if (child == 0)
            _exit(heat((void *)1) ? 1 : 7);
        say("%d\n", status_of((pid_t)child));
    }
    for (int i = 0; i < 40; i++) {
        pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        if (child == 0)
            _exit(i);
        CHECK(status_of(child) == i << 8);
    }
}

static unsigned checksum(void)
{
    unsigned sum = 0;
    for (const volatile uint8_t *at = forms_start; at < forms_end; at++)
        sum = sum * 31 + *at;
    return sum;
}

static void *watch_code(void *sum)
{
    while (!ticks)
        CHECK(checksum() == *(unsigned *)sum);
    return NULL;
}

static void reads_itself(void)
{
    unsigned sum = checksum();
    heat((void *)HOT);
    CHECK(checksum() == sum);
}

static void watches_itself(void)
{
    unsigned sum = checksum();
    pthread_t watcher;
    CHECK(pthread_create(&watcher, NULL, watch_code, &sum) == 0);
    heat((void *)HOT);
    ticks++;
    CHECK(pthread_join(watcher, NULL) == 0);
}

/* The kernel is the first to read the code, in a child for each form of call. */
static void writes_itself(void)
{
    uint8_t copy[256];
    ssize_t size = forms_end - forms_start;
    const struct iovec pieces[] = {{copy, 1}, {(void *)forms_start, size}};
    CHECK(pipe(ends) == 0);
    heat((void *)HOT);
    pid_t child = fork();
    CHECK(child ? status_of(child) == 0 && write(ends[1], forms_start, size) == size
                : writev(ends[1], pieces, 2) == size + 1 && read(ends[0], copy, 1) == 1);
    CHECK(read(ends[0], copy, size) == size && memcmp(copy, forms_start, size) == 0);
}

/* The input says whether to heat the calls, read the code, do both, or heat them and crash. */
static void reads_if_asked(void)
{
    unsigned sum = checksum();
    char input;
    CHECK(read(STDIN_FILENO, &input, 1) == 1);
    if (input != 'r')
        heat((void *)HOT);
    if (input == 'c' || (input != 'h' && checksum() != sum))
        abort();
}

static void rewrites(void)
{
    heat((void *)HOT);
    uintptr_t page = (uintptr_t)forms_start & -(uintptr_t)getpagesize();
    CHECK(mprotect((void *)page, getpagesize(), PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    heat((void *)HOT);
    say("%u\n", checksum());
}

static void debugged(void)
{
    heat((void *)HOT);
    pid_t child = fork();
    if (child == 0) {
        CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
        threads();
        _exit((int)checksum());
    }
    say("%d\n", status_of(child));
}

int main(UNUSED int argc, char **argv)
{
    static const struct behaviour table[] = {{"sleeps", sleeps},
                                             {"sleeps-once", sleeps_once},
                                             {"edges", edges},
                                             {"joins", joins},
                                             {"threads", threads},
                                             {"interruptions", interruptions},
                                             {"storm", storm},
                                             {"cancellation", cancellation},
                                             {"children", children},
                                             {"rewrites", rewrites},
                                             {"debugged", debugged},
                                             {"reads_itself", reads_itself},
                                             {"watches_itself", watches_itself},
                                             {"writes_itself", writes_itself},
                                             {"reads-if-asked", reads_if_asked},
                                             {0}};
    show_behaviour(table, argv[1]);
    return 0;
}
