/* --start auto. The forkserver runs the program until one of these comes:
 *
 * - a call whose result depends on the input, or
 * - a call whose effect a fork would lose or runs would share, such as a timer or a connection.
 *
 * The snapshot is taken just before that call, so nothing in it depends on any input. The call's
 * row may say so; or else its handler, by giving SYSCALL_STARTS_RUNS before it has any effect. */
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/run/run.h"

/* Most programs ask for a name service cache that is not there. */
static bool connects_to_nothing(const struct syscall *call)
{
    struct {
        struct sockaddr_un address;
        char end;
    } to = {0};
    return call->number == SYS_connect &&
           machine_copy(&to.address, (void *)call->arguments[1],
                        MIN((uint32_t)call->arguments[2], sizeof to.address)) &&
           to.address.sun_family == AF_UNIX && to.address.sun_path[0] == '/' &&
           sys(faccessat, 0, to.address.sun_path, F_OK) == -ENOENT;
}

static bool cancels_alarm(const struct syscall *call)
{
    return call->number == SYS_alarm && !(unsigned)call->arguments[0];
}

/* That is how a library's own threads idle. Each run makes such a call again. */
static bool idles_aside(const struct thread *thread, const struct syscall *call)
{
    return (call->row->traits & TRAIT_IDLES) && thread->tid != thread->pid;
}

/* Go preempts so. The handler is entered before that thread parks, unless it blocks the signal.
 * Then that is pending in each run, which would not do for a queue of real-time signals. */
static bool interrupts_sibling(const struct thread *thread, const struct syscall *call)
{
    const unsigned first_queued = 32;
    unsigned signal = call->arguments[2];
    if (call->number != SYS_tgkill || signal - 1 >= SIGNAL_LIMIT - 1 ||
        thread->actions[signal].handler <= (uint64_t)SIG_IGN)
        return false;
    for (const struct thread *other = agent.threads; other; other = other->next)
        if (thread_is_sibling(thread, other) && other->tid == (int)call->arguments[1])
            return signal < first_queued || !(other->signals.mask & signal_bit((int)signal));
    return false;
}

/* As Rust's runtime does, to see whether the standard descriptors are open. */
static bool polls_without_waiting(const struct syscall *call)
{
    const uint64_t *timeout = syscall_argument(call, ARG_TIMEOUT_MS);
    return call->number == SYS_poll && timeout && !(int)*timeout;
}

bool start_is_due(const struct thread *thread, const struct syscall *call)
{
    return !agent.boot->stops_at_input && (call->row->traits & TRAIT_STARTS_RUNS) &&
           !connects_to_nothing(call) && !cancels_alarm(call) && !idles_aside(thread, call) &&
           !interrupts_sibling(thread, call) && !polls_without_waiting(call);
}

/* No run could have its own of a named pipe or a new terminal, and a temporary file can be given a
 * name only once. */
bool start_is_due_to_open(const struct syscall *call)
{
    const dev_t terminal_maker = 5 << 8 | 2; /* /dev/ptmx */
    if (agent.boot->stops_at_input || call->row->effect != EFFECT_OPEN)
        return false;
    if ((syscall_open_flags(call) & (O_TMPFILE | O_EXCL)) == O_TMPFILE)
        return true;
    const uint64_t *folder = syscall_argument(call, ARG_FOLDER);
    const uint64_t *path = syscall_argument(call, ARG_PATH);
    struct stat status;
    return sys(newfstatat, folder ? (int)*folder : AT_FDCWD, *path, &status, 0) == 0 &&
           (S_ISFIFO(status.st_mode) ||
            (S_ISCHR(status.st_mode) && status.st_rdev == terminal_maker));
}

void start_runs(struct thread *thread, const struct syscall *call)
{
    bool is_for_input = agent.channel->input_state.was_read || network_is_simulated();
    if (agent.boot->stops_at_input)
        delivery_raise(thread, SIGKILL, CODE_INPUT_TOUCHED, 0);
    else
        server_reach_entry(thread, is_for_input ? -1 : (int)call->number);
}
