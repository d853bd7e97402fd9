/* The keeper is forked from a process that may have threads, so it calls only what is safe in a
 * signal handler. */
#include "forkserver/process/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "forkserver/files/landlock.h"
#include "forkserver/files/temporary.h"

/* Any other command is the number of a signal to pass on. */
enum {
    COMMAND_KILL_STRAYS = 0,
    EXIT_NOT_STARTED = 127
};

struct duty {
    volatile struct keeper_news *news;
    const struct channel *channel;
    pid_t spared;
    int signal;
    size_t count;
};

static void each_name(const char *path, name_visitor visit, void *context)
{
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    tree_each_name(folder, visit, context);
    close(folder);
}

static void visit_child(struct duty *duty, pid_t pid)
{
    if (pid <= 0 || pid == duty->spared || pid == duty->news->daemon)
        return;
    kill(pid, duty->signal);
    if (duty->signal == SIGKILL)
        waitpid(pid, NULL, __WALL);
    duty->count += duty->signal != 0 || waitpid(pid, NULL, __WALL | WNOHANG) != pid;
}

static ssize_t read_text(int folder, const char *path, char *text, size_t capacity)
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, capacity - 1);
    if (fd >= 0)
        close(fd);
    text[MAX(size, 0)] = '\0';
    return size;
}

static void visit_if_child(void *duty, int folder, const char *name, UNUSED unsigned char type)
{
    if (name[0] < '0' || name[0] > '9')
        return;
    char path[32], text[256];
    stpcpy(stpcpy(path, name), "/stat");
    read_text(folder, path, text, sizeof text);
    const char *after_name = strrchr(text, ')');
    if (after_name && strtol(after_name + strlen(") S "), NULL, 10) == getpid())
        visit_child(duty, (pid_t)strtol(name, NULL, 10));
}

/* Signals the keeper's children, reaps those that end, and counts the ones that were alive. */
static size_t signal_children(struct duty *duty, int signal)
{
    char text[4096];
    duty->signal = signal;
    duty->count = 0;
    if (read_text(AT_FDCWD, "/proc/thread-self/children", text, sizeof text) < 0)
        each_name("/proc", visit_if_child, duty);
    /* A number that the buffer has cut off has no space after it. */
    for (char *at = text, *end; *at; at = end + 1) {
        pid_t pid = (pid_t)strtol(at, &end, 10);
        if (*end != ' ')
            break;
        visit_child(duty, pid);
    }
    return duty->count;
}

/* Each death hands the keeper that process's children. */
static bool kill_children(struct duty *duty)
{
    bool found = false;
    signal_children(duty, 0);
    while (signal_children(duty, SIGKILL))
        found = true;
    return found;
}

static void note_deaths(struct duty *duty)
{
    volatile struct keeper_news *news = duty->news;
    siginfo_t info = {0};
    if (!news->root_ended && waitid(P_PID, news->root, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        info.si_pid)
        news->root_status = wait_status_of(&info);
    /* One that ends during the walk may leave children that the walk does not show. */
    size_t alive = signal_children(duty, 0) ?: signal_children(duty, 0);
    if (!news->root_ended && !info.si_pid)
        return;
    news->is_alone = !alive;
    __atomic_store_n(&news->root_ended, true, __ATOMIC_RELEASE);
    channel_ring(duty->channel);
}

static _Noreturn void start_target(const struct launch *launch, int gate, const sigset_t *mask,
                                   volatile struct keeper_news *news)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (launch->is_detached) {
        setpgid(0, 0);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    }
    for (int fd = 0; fd < (int)COUNT_OF(launch->streams); fd++)
        if (launch->streams[fd] >= 0)
            dup2(launch->streams[fd], fd);
    if (launch->changes_no_files)
        landlock_forbid_changes();
    char released;
    if (read(gate, &released, 1) == 1 && (!launch->directory || chdir(launch->directory) == 0)) {
        sigprocmask(SIG_SETMASK, mask, NULL);
        execve(launch->path, (char *const *)launch->argv, (char *const *)launch->environment);
    }
    news->launch_error = errno;
    _exit(EXIT_NOT_STARTED);
}

static void close_unless_kept(void *kept, int folder, const char *name, UNUSED unsigned char type)
{
    int fd = (int)strtol(name, NULL, 10);
    if (fd != folder && fd != *(int *)kept)
        close(fd);
}

static void watch(struct duty *duty, int socket)
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    struct pollfd waits[] = {{socket, POLLIN}, {signalfd(-1, &deaths, SFD_NONBLOCK), POLLIN}};
    for (;;) {
        poll(waits, COUNT_OF(waits), -1);
        struct signalfd_siginfo death;
        if (read(waits[1].fd, &death, sizeof death) > 0)
            note_deaths(duty);
        char command;
        if (!waits[0].revents)
            continue;
        if (read(socket, &command, 1) != 1)
            return;
        if (command == COMMAND_KILL_STRAYS)
            send(socket, &(bool){kill_children(duty)}, 1, MSG_NOSIGNAL);
        else
            signal_children(duty, command);
    }
}

static _Noreturn void keep(const struct launch *launch, struct duty duty, int socket, int gate)
{
    sigset_t all, mask;
    struct sigaction inherited;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t root = _Fork();
    if (root == 0) {
        sigaction(SIGCHLD, &inherited, NULL);
        start_target(launch, gate, &mask, duty.news);
    }
    duty.spared = duty.news->root = root;
    /* Sanitizers wrap this prctl in a lock, which another thread may have held at the fork. */
    syscall(SYS_prctl, PR_SET_NAME, "hwcov-keeper");
    /* A kill that is aimed at the group must leave someone to clean up. */
    setpgid(0, 0);
    each_name("/proc/self/fd", close_unless_kept, &socket);
    if (root > 0 && send(socket, "", 1, MSG_NOSIGNAL) == 1)
        watch(&duty, socket);
    duty.spared = duty.news->daemon = 0;
    kill_children(&duty);
    for (size_t i = 0; i < COUNT_OF(launch->temporary_folders); i++)
        if (launch->temporary_folders[i])
            tree_remove(AT_FDCWD, launch->temporary_folders[i]);
    _exit(0);
}

int keeper_init(struct keeper *keeper, const struct launch *launch, const struct channel *channel)
{
    *keeper = (struct keeper){.socket = -1, .gate = -1};
    void *news =
        mmap(NULL, sizeof *keeper->news, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int sockets[2], gate[2];
    if (news == MAP_FAILED)
        return fail_errno("cannot start the target");
    keeper->news = news;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return fail_errno("cannot start the target");
    keeper->socket = sockets[0];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0) {
        close(sockets[1]);
        return fail_errno("cannot start the target");
    }
    keeper->gate = gate[1];
    keeper->pid = _Fork();
    if (keeper->pid == 0) {
        close(sockets[0]);
        close(gate[1]);
        keep(launch, (struct duty){news, channel}, sockets[1], gate[0]);
    }
    close(sockets[1]);
    close(gate[0]);
    char started;
    if (keeper->pid < 0 || TEMP_FAILURE_RETRY(read(keeper->socket, &started, 1)) != 1)
        return fail(ERROR_SYSTEM, "cannot fork; check the limits on processes and memory");
    return 0;
}

void keeper_release(struct keeper *keeper)
{
    send(keeper->gate, "", 1, MSG_NOSIGNAL);
}

bool keeper_kill_strays(struct keeper *keeper)
{
    bool found = false;
    if (send(keeper->socket, &(char){COMMAND_KILL_STRAYS}, 1, MSG_NOSIGNAL) == 1 &&
        TEMP_FAILURE_RETRY(read(keeper->socket, &found, 1)) != 1)
        return false;
    return found;
}

void keeper_signal_strays(const struct keeper *keeper, int signal)
{
    send(keeper->socket, &(char){(char)signal}, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool keeper_is_alive(const struct keeper *keeper)
{
    return poll(&(struct pollfd){keeper->socket, POLLRDHUP}, 1, 0) <= 0;
}

void keeper_finish(struct keeper *keeper)
{
    if (!keeper->news)
        return;
    if (keeper->gate >= 0)
        close(keeper->gate);
    if (keeper->socket >= 0) {
        /* Not only closed: a child that the host has forked may hold a copy. */
        shutdown(keeper->socket, SHUT_RDWR);
        close(keeper->socket);
    }
    if (keeper->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
    munmap((void *)keeper->news, sizeof *keeper->news);
    *keeper = (struct keeper){0};
}
