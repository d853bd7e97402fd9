/* Which calls the simulation has to see, and its state from one run to the next. */
#include <fcntl.h>

#include "agent/network/simulation.h"

struct simulation *simulation;

/* Where runs start. */
static struct {
    struct simulation simulation;
    struct handles handles;
} *saved;

void network_init(struct thread *thread)
{
    if (!network_is_simulated())
        return;
    simulation = (struct simulation *)agent.channel->network.state;
    agent.before_death = tasks_note_fatal_signal;
    if (agent.boot->role != ROLE_DESCENDANT) {
        memset(&simulation->head, 0, sizeof simulation->head);
        simulation->head.epoch = 1;
        simulation->head.awaits_start = agent.boot->start == START_AT_INPUT;
        simulation->head.peer.endpoint = agent.boot->network.input;
    }
    tasks_adopt(thread);
    handles_adopt(thread);
}

static void copy_simulation(struct simulation *into, const struct simulation *from)
{
    memcpy(into->tasks, from->tasks,
           MIN(from->head.task_count, TASK_CAPACITY) * sizeof *from->tasks);
    memcpy(into->sockets, from->sockets,
           MIN(from->head.socket_count, SOCKET_CAPACITY) * sizeof *from->sockets);
    into->head = from->head;
}

static void copy_handles(struct handles *into, const struct handles *from)
{
    memcpy(into, from, (const char *)&from->watches[from->watch_count] - (const char *)from);
}

void network_prepare(struct thread *thread)
{
    if (!network_is_simulated())
        return;
    saved = agent_map(ALIGN_UP(sizeof *saved, CHANNEL_UNIT));
    if (!saved)
        link_fail(thread, FAILURE_MEMORY, ENOMEM);
    simulation->head.awaits_start = false;
    simulation->head.host = thread->task->process;
    simulation->head.ender = thread->task - simulation->tasks;
    simulation->head.server_pid = thread->pid;
    copy_simulation(&saved->simulation, simulation);
    saved->simulation.head.lock = 0;
    copy_handles(&saved->handles, &handles);
    for (int fd = 0; fd < DESCRIPTOR_LIMIT; fd++)
        if (handles.sockets[fd])
            descriptors[fd].is_simulated = true;
}

void network_begin_run(const struct thread *thread)
{
    if (!network_is_simulated())
        return;
    copy_simulation(simulation, &saved->simulation);
    copy_handles(&handles, &saved->handles);
    tasks_each (task)
        if (task->process == simulation->head.host)
            task->pid = thread->pid;
}

int network_end_run(struct thread *thread)
{
    int signal = simulation->head.failure & 0x7f;
    if (signal) {
        uint64_t bit = signal_bit(signal);
        sys(rt_sigaction, signal, &(struct kernel_sigaction){0}, 0, sizeof bit);
        sys(tgkill, thread->pid, thread->tid, signal);
        sys(rt_sigprocmask, SIG_UNBLOCK, &bit, 0, sizeof bit);
    }
    return simulation->head.failure >> 8;
}

/* Libraries then fall back on epoll. */
static long refuse(UNUSED struct net_call *request)
{
    return -ENOSYS;
}

static long send_signal(struct net_call *request)
{
    long result = net_pass_on(request);
    scheduler_wake_all();
    return result;
}

static long control_descriptor(struct net_call *request)
{
    int command = (int)request->call.arguments[1];
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
        return handles_duplicate(request);
    return command == F_SETLKW || command == F_OFD_SETLKW ? waits_for_lock(request)
                                                          : net_pass_on(request);
}

static const struct {
    long (*perform)(struct net_call *request);
    bool needs_socket; /* a simulated one */
} roles[] = {
    [NET_SOCKET] = {sockets_create},
    [NET_BIND] = {sockets_bind},
    [NET_LISTEN] = {sockets_listen},
    [NET_CONNECT] = {sockets_connect},
    [NET_ACCEPT] = {sockets_accept},
    [NET_SHUT_DOWN] = {sockets_shut_down, true},
    [NET_TELL_NAME] = {sockets_tell_name, true},
    [NET_GET_OPTION] = {options_get, true},
    [NET_SET_OPTION] = {options_set, true},
    [NET_IOCTL] = {options_control, true},
    [NET_RECEIVE] = {transfer_receive},
    [NET_SEND] = {transfer_send},
    [NET_TRANSFER] = {transfer_between},
    [NET_CLOSE] = {handles_close},
    [NET_DUPLICATE] = {handles_duplicate},
    [NET_FCNTL] = {control_descriptor},
    [NET_POLL] = {readiness_poll},
    [NET_SELECT] = {readiness_select},
    [NET_EPOLL_CREATE] = {handles_make_set},
    [NET_EPOLL_CONTROL] = {readiness_watch},
    [NET_EPOLL_WAIT] = {readiness_wait},
    [NET_SLEEP] = {waits_sleep},
    [NET_AWAIT_SIGNAL] = {waits_for_signal},
    [NET_AWAIT_CHILD] = {waits_for_child},
    [NET_LOCK] = {waits_for_lock},
    [NET_FUTEX] = {waits_futex},
    [NET_YIELD] = {waits_yield},
    [NET_ALARM] = {alarms_perform},
    [NET_REFUSE] = {refuse},
};

/* Many programs ask local services, such as the log, so connections to those say nothing. */
static void note_real_endpoint(const struct syscall *call)
{
    struct address address;
    bool is_remote = call->row->network == NET_CONNECT;
    if (address_read(&address, call->arguments[1], call->arguments[2]) < 0 ||
        (is_remote && !address_is_internet(&address)))
        return;
    int type = descriptor_socket_option((int)call->arguments[0], SO_TYPE);
    endpoint_note(endpoint_of(&address, type), is_remote);
}

long network_perform(struct thread *thread, const struct syscall *call, syscall_handler next)
{
    enum network_role role = call->row->network;
    if (!network_is_simulated()) {
        if (role == NET_BIND || role == NET_CONNECT)
            note_real_endpoint(call);
        return next(thread, call);
    }
    struct net_call request = {thread, *call, next};
    if (syscall_argument(call, ARG_SIGNAL))
        return send_signal(&request);
    if (call->row->roles[0] == ARG_FD || call->row->roles[0] == ARG_SOURCE_FD)
        request.socket = handles_socket(thread, (int)call->arguments[0]);
    if (role == NET_NONE || (roles[role].needs_socket && !request.socket) ||
        descriptors_are_hidden(thread, call))
        return next(thread, call);
    return roles[role].perform(&request);
}
