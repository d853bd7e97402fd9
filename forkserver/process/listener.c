#include "forkserver/process/listener.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/requests.h"
#include "arch/host.h"
#include "base/error.h"
#include "base/process.h"
#include "base/thread.h"

enum {
    SWEEP_PERIOD = 64
};

/* A thread that has greeted. It has its agent for as long as `witness` holds its id, which neither
 * exec nor a new owner of that id leaves so. */
struct caller {
    pid_t pid, tid;
    uint64_t witness;
    struct range agent_code;
};

struct listener {
    int fd, stop_fd;
    pthread_t thread;
    VEC(struct caller) callers;
    size_t sweep_at;
};

static bool has_agent(const struct caller *caller)
{
    pid_t found;
    return process_read(caller->tid, caller->witness, &found, sizeof found) == sizeof found &&
           found == caller->tid;
}

static const struct caller *find_caller(const struct listener *listener, pid_t tid)
{
    for (size_t i = listener->callers.count; i-- > 0;)
        if (listener->callers.items[i].tid == tid)
            return &listener->callers.items[i];
    return NULL;
}

static void sweep(struct listener *listener)
{
    size_t kept = 0;
    vec_each (caller, &listener->callers)
        if (has_agent(caller))
            listener->callers.items[kept++] = *caller;
    listener->callers.count = kept;
    listener->sweep_at = 2 * kept + SWEEP_PERIOD;
}

static int add_caller(struct listener *listener, const struct seccomp_notif *call)
{
    const __u64 *arguments = call->data.args;
    struct caller caller = {
        (pid_t)arguments[1], (pid_t)call->pid, arguments[2], {arguments[3], arguments[4]}};
    if (listener->callers.count >= listener->sweep_at)
        sweep(listener);
    return vec_push(&listener->callers, caller) < 0 ? -ENOMEM : 0;
}

/* The signal ends the wait, so such a call needs no answer. */
static bool interrupt(const struct listener *listener, const struct seccomp_notif *call)
{
    const struct caller *caller = find_caller(listener, (pid_t)call->pid);
    uint64_t pc = call->data.instruction_pointer;
    if (!caller || range_holds(caller->agent_code, pc - CPU_SYSCALL_SIZE) || !has_agent(caller))
        return false;
    siginfo_t info = {.si_signo = SIGSYS, .si_code = CODE_SYSCALL_HELD};
    info.si_value.sival_ptr = (void *)pc;
    return syscall(SYS_rt_tgsigqueueinfo, caller->pid, caller->tid, SIGSYS, &info) == 0;
}

static void serve(struct listener *listener)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return; /* another signal has ended its wait */
    struct seccomp_notif_resp answer = {.id = call.id};
    if (call.data.nr == SYS_prctl && call.data.args[0] == LISTENER_GREETING)
        answer.error = add_caller(listener, &call);
    else if (interrupt(listener, &call))
        return;
    else
        answer.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

static void *listen_until_stopped(void *argument)
{
    struct listener *listener = argument;
    struct pollfd fds[] = {{listener->fd, POLLIN}, {listener->stop_fd, POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), -1)) > 0 && !fds[1].revents &&
           !(fds[0].revents & (POLLHUP | POLLNVAL)))
        if (fds[0].revents & POLLIN)
            serve(listener);
    return NULL;
}

static int take_descriptor(pid_t pid, int remote_fd)
{
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return -1;
    int fd = (int)syscall(SYS_pidfd_getfd, process, remote_fd, 0);
    close(process);
    return fd;
}

static void release(struct listener *listener)
{
    if (listener->fd >= 0)
        close(listener->fd);
    if (listener->stop_fd >= 0)
        close(listener->stop_fd);
    vec_finish(&listener->callers);
    free(listener);
}

int listener_create(pid_t pid, int remote_fd, struct listener **created)
{
    struct listener *listener = calloc(1, sizeof *listener);
    if (!listener)
        return fail_memory();
    listener->stop_fd = eventfd(0, EFD_CLOEXEC);
    listener->fd = listener->stop_fd < 0 ? -1 : take_descriptor(pid, remote_fd);
    int error =
        listener->fd < 0 ? errno : thread_spawn(&listener->thread, listen_until_stopped, listener);
    if (error) {
        release(listener);
        return fail(ERROR_SYSTEM,
                    "cannot listen to the program's system calls (%s); in a container, allow "
                    "pidfd_getfd (--cap-add SYS_PTRACE)",
                    strerror(error));
    }
    *created = listener;
    return 0;
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    eventfd_write(listener->stop_fd, 1);
    pthread_join(listener->thread, NULL);
    release(listener);
}
