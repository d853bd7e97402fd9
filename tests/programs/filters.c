/* A program with seccomp filters, or syscall user dispatch, of its own. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/programs/program.h"

#define FIELD(name) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, name))
#define GIVE(action) BPF_STMT(BPF_RET | BPF_K, action)
#define IF_EQUAL(value, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), GIVE(action)
#define INSTALL(flags, ...)                             \
    install(flags, (struct sock_filter[]){__VA_ARGS__}, \
            sizeof((struct sock_filter[]){__VA_ARGS__}) / sizeof(struct sock_filter))
#define SINGLE_OUT(flags, name, action) \
    CHECK(INSTALL(flags, FIELD(nr), IF_EQUAL(SYS_##name, action), GIVE(SECCOMP_RET_ALLOW)) == 0)

static char *self;
static volatile char selector;

static long install(unsigned flags, struct sock_filter *code, unsigned short count)
{
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){count, code});
}

static void on_sigsys(UNUSED int number, siginfo_t *info, UNUSED void *context)
{
    selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    say("code %d, call %d, data %d, arch %x, at %td\n", info->si_code, info->si_syscall,
        info->si_errno, info->si_arch, (char *)info->si_call_addr - (char *)syscall);
}

static void trap(void)
{
    handle(SIGSYS, on_sigsys, 0);
    SINGLE_OUT(0, getpgid, SECCOMP_RET_TRAP | 7);
    syscall(SYS_getpgid, 0);
    say("mode %d\n", prctl(PR_GET_SECCOMP));
}

/* The clock needs no system call natively, and new code needs none at all. */
static void allow_list(void)
{
    struct timespec now;
    CHECK(INSTALL(0, FIELD(nr), IF_EQUAL(SYS_write, SECCOMP_RET_ALLOW),
                  IF_EQUAL(SYS_exit_group, SECCOMP_RET_ALLOW),
                  GIVE(SECCOMP_RET_KILL_PROCESS)) == 0);
    CHECK(clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0);
    CHECK(write(STDOUT_FILENO, "alive\n", 6) == 6);
    _exit(work(27));
}

/* The agent answers this call itself. */
static void kill_on_sigaltstack(void)
{
    handle(SIGSYS, on_sigsys, 0);
    SINGLE_OUT(0, sigaltstack, SECCOMP_RET_KILL_PROCESS);
    sigaltstack(NULL, NULL);
}

static void stacked(void)
{
    SINGLE_OUT(0, getpgid, SECCOMP_RET_ERRNO | EIO);
    SINGLE_OUT(0, getpgid, SECCOMP_RET_ERRNO | EDOM);
    SINGLE_OUT(0, getpgid, SECCOMP_RET_LOG);
    say("%s\n", getpgid(0) < 0 ? strerror(errno) : "allowed");
    say("%s\n", INSTALL(0, FIELD(nr)) < 0 ? strerror(errno) : "needs no return");
}

/* The error is computed from the first argument. */
static void arithmetic(void)
{
    CHECK(INSTALL(0, FIELD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_umask, 1, 0),
                  GIVE(SECCOMP_RET_ALLOW), FIELD(args[0]), BPF_STMT(BPF_ST, 3),
                  BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 37), BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 2),
                  BPF_STMT(BPF_LDX | BPF_MEM, 3), BPF_STMT(BPF_ALU | BPF_XOR | BPF_X, 0),
                  BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 40, 0, 1), BPF_STMT(BPF_ALU | BPF_NEG, 0),
                  BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 3), BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 255),
                  BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, SECCOMP_RET_ERRNO + 1),
                  BPF_STMT(BPF_RET | BPF_A, 0)) == 0);
    for (long i = 0; i < 12; i++)
        say("%d\n", syscall(SYS_umask, i) < 0 ? errno : 0);
}

static void by_address(void)
{
    uint32_t page = (uint32_t)(uintptr_t)syscall >> 12;
    CHECK(INSTALL(0, FIELD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 1, 0),
                  GIVE(SECCOMP_RET_ALLOW), FIELD(instruction_pointer),
                  BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 12), IF_EQUAL(page, SECCOMP_RET_ALLOW),
                  GIVE(SECCOMP_RET_ERRNO | EPERM)) == 0);
    say("%d %d\n", syscall(SYS_getpgid, 0) > 0, getpgid(0) > 0);
}

static void strict(void)
{
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    CHECK(write(STDOUT_FILENO, "alive\n", 6) == 6);
    syscall(SYS_exit, work(27));
}

static void *await_filter(void *barrier)
{
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    say("thread: %d\n", sigaltstack(NULL, NULL));
    syscall(SYS_getpgid, 0);
    say("survived\n");
    return NULL;
}

static void threads(void)
{
    pthread_t thread;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pthread_create(&thread, NULL, await_filter, &barrier) == 0);
    pthread_barrier_wait(&barrier);
    SINGLE_OUT(SECCOMP_FILTER_FLAG_TSYNC, sigaltstack, SECCOMP_RET_ERRNO | EPERM);
    SINGLE_OUT(SECCOMP_FILTER_FLAG_TSYNC, getpgid, SECCOMP_RET_KILL_THREAD);
    pthread_barrier_wait(&barrier);
    CHECK(pthread_join(thread, NULL) == 0);
    say("joined\n");
}

static void after_exec(void)
{
    handle(SIGSYS, on_sigsys, 0);
    syscall(SYS_sigaltstack, NULL, NULL);
}

/* A new agent needs both of these calls. */
static void exec(void)
{
    SINGLE_OUT(0, sigaltstack, SECCOMP_RET_TRAP);
    SINGLE_OUT(0, mremap, SECCOMP_RET_KILL_PROCESS);
    execl(self, self, "after-exec", NULL);
}

static void dispatch(void)
{
    handle(SIGSYS, on_sigsys, 0);
    if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) < 0)
        say("%s\n", strerror(errno));
    say("allowed\n");
    selector = SYSCALL_DISPATCH_FILTER_BLOCK;
    syscall(SYS_getpgid, 0);
}

int main(UNUSED int count, char **arguments)
{
    self = arguments[0];
    show_behaviour((const struct behaviour[]){{"trap", trap},
                                              {"allow-list", allow_list},
                                              {"kill", kill_on_sigaltstack},
                                              {"stacked", stacked},
                                              {"arithmetic", arithmetic},
                                              {"by-address", by_address},
                                              {"strict", strict},
                                              {"threads", threads},
                                              {"exec", exec},
                                              {"after-exec", after_exec},
                                              {"dispatch", dispatch},
                                              {0}},
                   arguments[1]);
    return 0;
}
