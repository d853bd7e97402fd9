/* A program that asks about the things that hwcov uses for itself. */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "tests/programs/program.h"

static char *self;

static void show_death_signal(void)
{
    int number = -1;
    CHECK(prctl(PR_GET_PDEATHSIG, &number) == 0);
    say("%d\n", number);
}

static void death_signal(void)
{
    show_death_signal();
    CHECK(prctl(PR_SET_PDEATHSIG, SIGHUP) == 0 && prctl(PR_SET_PDEATHSIG, 99) < 0);
    show_death_signal();
    execl(self, self, "show-death-signal", NULL);
}

/* A snapshot keeps copies of what these two calls change. */
static void descriptors(void)
{
    CHECK(close(STDIN_FILENO) == 0 && chdir("/") == 0);
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    for (struct dirent *entry; (entry = readdir(folder));)
        CHECK(strtol(entry->d_name, NULL, 10) < 900);
}

static void high_descriptor(void)
{
    struct stat status;
    CHECK(close(STDIN_FILENO) == 0);
    CHECK(fcntl(STDOUT_FILENO, F_DUPFD, 900) == 900 && close(900) == 0);
    CHECK(fstat(900, &status) < 0);
}

static void blocked_faults(void)
{
    sigset_t set, pending;
    sigemptyset(&set);
    sigaddset(&set, SIGSEGV);
    sigaddset(&set, SIGSYS);
    CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0);
    int fd = signalfd(-1, &set, 0);
    CHECK(sigqueue(getpid(), SIGSYS, (union sigval){.sival_int = 5}) == 0 && raise(SIGSEGV) == 0);
    CHECK(sigpending(&pending) == 0);
    say("pending %d %d\n", sigismember(&pending, SIGSYS), sigismember(&pending, SIGSEGV));
    struct signalfd_siginfo infos[2];
    CHECK(read(fd, infos, sizeof infos) == sizeof infos);
    say("%u, value %d\n", infos[0].ssi_signo + infos[1].ssi_signo,
        infos[0].ssi_int + infos[1].ssi_int);
    pid_t child = fork();
    if (child == 0)
        _exit(kill(getppid(), SIGSEGV));
    say("waited for %d\n", sigwaitinfo(&set, NULL));
    CHECK(status_of(child) == 0);
}

static void *await_faults(void *set)
{
    struct signalfd_siginfo info;
    say("waited for %d\n", sigwaitinfo(set, NULL));
    CHECK(read(signalfd(-1, set, 0), &info, sizeof info) == sizeof info);
    say("read %u\n", info.ssi_signo);
    return NULL;
}

/* Another thread than the one that the kernel would choose. */
static void signal_thread(void)
{
    sigset_t set;
    pthread_t thread;
    sigemptyset(&set);
    sigaddset(&set, SIGSEGV);
    sigaddset(&set, SIGSYS);
    CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && kill(getpid(), SIGSEGV) == 0);
    CHECK(pthread_create(&thread, NULL, await_faults, &set) == 0);
    for (sigset_t pending; sigpending(&pending) == 0 && sigismember(&pending, SIGSEGV);)
        sched_yield();
    CHECK(kill(getpid(), SIGSYS) == 0 && pthread_join(thread, NULL) == 0);
}

static void debugger_check(void)
{
    long first = ptrace(PTRACE_TRACEME, 0, 0, 0), second = ptrace(PTRACE_TRACEME, 0, 0, 0);
    say("%ld %ld\n", first, second);
}

/* The debugger must see the child's own signal, and no other. */
static void watch(pid_t child)
{
    for (int status = 0x7f; WIFSTOPPED(status);) {
        status = status_of(child);
        say("%#x\n", status);
        ptrace(PTRACE_CONT, child, 0, 0);
    }
}

static void debugged_child(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGUSR1) ? 1 : work(27));
    watch(child);
}

static void attach(void)
{
    int gate[2];
    char byte;
    CHECK(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(read(gate[0], &byte, 1) != 1 || raise(SIGUSR1) ? 1 : work(27));
    CHECK(ptrace(PTRACE_SEIZE, child, 0, 0) == 0 && write(gate[1], "", 1) == 1);
    watch(child);
}

static void *count_in_thread(UNUSED void *argument)
{
    say("thread %d: %d\n", gettid(), work(97));
    return NULL;
}

/* Its first process dies of a fault, which is all that it can die of. */
static void pid_namespace(void)
{
    CHECK(unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0);
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, count_in_thread, NULL) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
        pid_t inner = fork();
        if (inner == 0)
            _exit(work(27));
        say("%d of %d: %#x\n", inner, getpid(), status_of(inner));
        *map_memory(1, PROT_NONE) = 1;
    }
    say("signal %d\n", WTERMSIG(status_of(child)));
}

static void signal_parent(void)
{
    CHECK(kill(getppid(), SIGURG) == 0);
}

int main(UNUSED int count, char **arguments)
{
    self = arguments[0];
    show_behaviour((const struct behaviour[]){{"death-signal", death_signal},
                                              {"show-death-signal", show_death_signal},
                                              {"descriptors", descriptors},
                                              {"high-descriptor", high_descriptor},
                                              {"blocked-faults", blocked_faults},
                                              {"debugger-check", debugger_check},
                                              {"debugged-child", debugged_child},
                                              {"attach", attach},
                                              {"signal-thread", signal_thread},
                                              {"pid-namespace", pid_namespace},
                                              {"signal-parent", signal_parent},
                                              {0}},
                   arguments[1]);
    return 0;
}
