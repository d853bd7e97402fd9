/* Stores its ids and takes mutexes before `run`, and then checks that all still fits. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/programs/program.h"

static pid_t pid, parent, sender;
static clockid_t thread_clock;
static pthread_mutex_t recursive, checked, inheriting, robust;

static void take(pthread_mutex_t *mutex, int type, int protocol, int robustness)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutexattr_setrobust(&attributes, robustness);
    CHECK(pthread_mutex_init(mutex, &attributes) == 0 && pthread_mutex_lock(mutex) == 0);
}

static void note_sender(UNUSED int signal, siginfo_t *info, UNUSED void *context)
{
    sender = info->si_pid;
}

static void check_signals(void)
{
    handle(SIGUSR1, note_sender, 0);
    CHECK(kill(pid, SIGUSR1) == 0 && sender == pid);
    sender = 0;
    CHECK(raise(SIGUSR1) == 0 && sender == pid);
    sigset_t set;
    siginfo_t info;
    struct signalfd_siginfo record;
    CHECK(sigemptyset(&set) == 0 && sigaddset(&set, SIGUSR2) == 0);
    CHECK(sigprocmask(SIG_BLOCK, &set, NULL) == 0 && kill(pid, SIGUSR2) == 0);
    CHECK(sigwaitinfo(&set, &info) == SIGUSR2 && info.si_pid == pid);
    CHECK(raise(SIGUSR2) == 0 && read(signalfd(-1, &set, 0), &record, sizeof record) > 0);
    CHECK((pid_t)record.ssi_pid == pid);
}

static void check_kernel_views(void)
{
    struct timespec time;
    CHECK(clock_gettime(thread_clock, &time) == 0);
    int pair[2];
    struct ucred peer;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(getsockopt(pair[0], SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0);
    CHECK(peer.pid == pid);
    /* Only this process has that descriptor. */
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/fd/%d", pid, pid, pair[1]);
    CHECK(access(path, F_OK) == 0);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = pid;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &(timer_t){0}) == 0);
}

static void check_proc(void)
{
    char link[32] = "";
    CHECK(readlink("/proc/self", link, sizeof link - 1) > 0 && atoi(link) == pid);
    DIR *threads = opendir("/proc/self/task");
    const struct dirent *entry;
    while ((entry = readdir(threads)) && entry->d_name[0] == '.')
        continue;
    CHECK(entry && faccessat(dirfd(threads), entry->d_name, F_OK, 0) == 0);
    /* A longer id may not fit. */
    CHECK(atoi(entry->d_name) == pid || strlen(link) > strlen(entry->d_name));
}

/* Only a privileged sender may claim an id that is not its own. */
static void check_credentials(void)
{
    CHECK(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, pid},
                  (struct __user_cap_data_struct[2]){0}) == 0);
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    struct cmsghdr control[2] = {{CMSG_LEN(sizeof(struct ucred)), SOL_SOCKET, SCM_CREDENTIALS}};
    memcpy(&control[1], &(struct ucred){pid, getuid(), getgid()}, sizeof(struct ucred));
    struct iovec byte = {&(char){0}, 1};
    struct msghdr message = {.msg_iov = &byte,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    CHECK(sendmsg(pair[0], &message, 0) == 1);
}

static void check_children(void)
{
    char script[64];
    snprintf(script, sizeof script, "[ $PPID = %d ] && kill -USR1 %d", pid, pid);
    sender = 0;
    handle(SIGUSR1, note_sender, SA_RESTART);
    pid_t child = fork();
    if (child == 0) {
        CHECK(getppid() == pid && getpid() != pid && gettid() == getpid());
        execl("/bin/sh", "sh", "-c", script, NULL);
    }
    CHECK(status_of(child) == 0 && sender == child);
}

static void *outlive(UNUSED void *argument)
{
    CHECK(pthread_mutex_lock(&inheriting) == 0 && pthread_mutex_unlock(&inheriting) == 0);
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD);
    say("outlived\n");
    exit(0);
}

/* The other thread has to go through the kernel for both mutexes. */
static void check_owned_futexes(void)
{
    CHECK(pthread_create(&(pthread_t){0}, NULL, outlive, NULL) == 0);
    while (*(volatile int *)&inheriting == pid)
        sched_yield();
    CHECK(pthread_mutex_unlock(&inheriting) == 0);
    pthread_exit(NULL);
}

static NOINLINE void run(void)
{
    CHECK(getpid() == pid && gettid() == pid && getppid() == parent);
    CHECK(pthread_mutex_trylock(&recursive) == 0 && pthread_mutex_unlock(&checked) == 0);
    check_signals();
    check_kernel_views();
    check_proc();
    int choice = getchar();
    if (choice == 'c')
        check_children();
    if (choice == 'm')
        check_credentials();
    if (choice == 't')
        check_owned_futexes();
    say("fits\n");
}

int main(void)
{
    pid = getpid();
    parent = getppid();
    CHECK(pthread_getcpuclockid(pthread_self(), &thread_clock) == 0);
    take(&recursive, PTHREAD_MUTEX_RECURSIVE, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED);
    take(&checked, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_STALLED);
    take(&inheriting, PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED);
    take(&robust, PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST);
    run();
    return 0;
}
