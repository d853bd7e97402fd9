/* What the files of the simulated network share. */
#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/un.h>

#include "agent/network/network.h"

enum {
    TASK_CAPACITY = 1024,
    SOCKET_CAPACITY = 256,
    ALARM_CAPACITY = 16,
    REAL_PATIENCE_MS = 1000, /* for an answer from the real network */
    TASK_NAPS = 16,
};

/* The result of a call that has found nothing to do yet. */
#define WOULD_WAIT (-516L)

enum task_state {
    TASK_FREE,
    TASK_RUNS,    /* it has the turn */
    TASK_OVERDUE, /* it has kept the turn so long that others run beside it */
    TASK_READY,
    TASK_WAITS,
    TASK_LINGERS, /* its process has exited, as far as the program knows */
    TASK_DIES,    /* with its process, whose end is on its way */
};

/* What may end a wait, beside signals and time. */
enum wait_kind {
    WAIT_ANYTHING, /* only the task itself can tell */
    WAIT_NOTHING,
    WAIT_DESCRIPTOR,
    WAIT_FUTEX,
};

struct wait {
    uint8_t kind;
    bool is_sleep;
    bool has_limit; /* with a length of 0, the call is not meant to wait */
    bool is_shared; /* the futex */
    int fd;
    uint64_t length;
    uint64_t word;
    uint32_t value;
    int on_timeout; /* the call's result then */
};

/* A thread of any process. */
struct task {
    uint32_t state;   /* an enum task_state, and a futex */
    uint32_t process; /* the number of the fork that made it; 0 for the first */
    int pid, tid;
    uint32_t checked; /* the epoch in which its wait was last found to go on */
    struct wait wait;
    uint64_t deadline;
    uint16_t misses; /* calls in a row that would not wait, and have found nothing */
    uint16_t naps;   /* sleeps that it may take before it counts as idle */
    bool is_engaged; /* the peer has given it work, so its timers are not just routine */
    bool is_woken;   /* it has to look for itself */
    bool is_released, has_expired, starts_runs;
    bool is_in_wait; /* it has left its wait only to park */
    bool holds_connection;
    bool is_descendant; /* of an exec, so it cannot become the forkserver */
};

struct alarm {
    uint64_t deadline; /* 0 for a free entry */
    uint64_t interval;
    uint32_t process;
    int fd; /* of a timerfd; or -1 for SIGALRM */
    bool is_due;
};

struct address {
    union {
        sa_family_t family;
        struct sockaddr_in v4; /* its port lies where that of IPv6 does */
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size; /* 0 if there is none */
};

struct socket {
    uint64_t inode; /* 0 for a free entry */
    struct address own, remote;
    uint16_t family, type;
    bool is_real;   /* its traffic is the kernel's */
    bool is_shared; /* another process may have it */
    bool is_named;  /* the program has chosen its port or path */
    bool is_listening, is_connecting;
    bool talks_to_peer; /* it has connected or sent there */
    bool has_stopped_reading, has_stopped_writing;
    uint16_t awaiter;  /* the task that has last waited for it to be readable, */
    uint32_t awaited;  /* and the epoch then */
    uint32_t changes;  /* for edge triggering */
    uint32_t controls; /* the control messages that it has asked for */
};

enum peer_stage {
    PEER_ABSENT,
    PEER_CONNECTS, /* and is not accepted yet */
    PEER_SENDS,
    PEER_HAS_CLOSED, /* its own direction */
};

struct peer {
    struct endpoint endpoint; /* --socket, or what `auto` has found */
    struct address address;   /* once the program has used it */
    uint32_t stage;
    uint32_t socket; /* where its connection or its messages arrive, plus 1 */
    uint32_t sent;   /* messages, */
    uint32_t taken;  /* those that are read to their end, */
    uint32_t offset; /* and the bytes read of the next */
    uint32_t logged;
    bool is_answered;     /* its last message */
    uint64_t routine;     /* the first deadline that there was as it sent that; or UINT64_MAX */
    uint32_t expirations; /* since it last acted */
    uint32_t patience;    /* real milliseconds that are left for a real answer */
};

struct simulation {
    struct {
        uint32_t lock;
        uint32_t epoch; /* goes up whenever a wait may have become able to end */
        uint32_t turns;
        uint32_t task_count, socket_count, fork_count;
        uint32_t host, ender; /* the process that the supervisor watches, and its task of choice */
        int server_pid;       /* once there is a forkserver */
        int failure;          /* the wait status of another process that has crashed */
        bool awaits_start, has_ended;
        uint16_t ports_given;
        struct peer peer;
        struct alarm alarms[ALARM_CAPACITY];
    } head;
    struct task tasks[TASK_CAPACITY];
    struct socket sockets[SOCKET_CAPACITY];
};

_Static_assert(sizeof(struct simulation) <= NETWORK_STATE_SIZE, "it lies in the channel");

/* The program can overwrite it, so every index from it is bounded. */
extern struct simulation *simulation;

#define tasks_each(item)                        \
    for (struct task *item = simulation->tasks; \
         item < simulation->tasks + MIN(simulation->head.task_count, TASK_CAPACITY); item++)
#define sockets_each(socket)                                                                 \
    for (struct socket *socket = simulation->sockets;                                        \
         socket < simulation->sockets + MIN(simulation->head.socket_count, SOCKET_CAPACITY); \
         socket++)

#define alarms_each(item)                              \
    for (struct alarm *item = simulation->head.alarms; \
         item < simulation->head.alarms + ALARM_CAPACITY; item++)

struct net_call {
    struct thread *thread;
    struct syscall call;
    syscall_handler next;
    struct socket *socket; /* of the first argument, if that is a simulated one */
    void *context;
};

static inline long net_pass_on(struct net_call *request)
{
    return request->next(request->thread, &request->call);
}

/* ---- scheduler.c ---- */

void scheduler_lock(void);
void scheduler_unlock(void);
/* Something has happened that any wait may be for. */
void scheduler_stir(void);
/* The same, for what only each task can see, such as a signal. */
void scheduler_wake_all(void);
void scheduler_give(struct task *task);
/* With the lock. The thread's task does not run any more. */
void scheduler_pass_turn(struct thread *thread);
/* Ends the turn, and returns with the next. False if the thread has to park first. */
bool scheduler_yield(struct thread *thread, enum task_state state);

/* ---- stalls.c ---- */

struct activity {
    uint32_t progress; /* of the whole program */
    bool is_blocked;   /* in the kernel */
    uint64_t ticks;    /* of CPU time */
};

/* Goes up with each turn, and with each request to the supervisor. */
uint32_t stalls_progress(void);
struct activity stalls_observe(const struct task *task);
/* Whether it has been stuck since `first`, which is kept up to date. */
bool stalls_judge(struct activity *first, struct activity now);

/* ---- alarms.c ---- */

long alarms_perform(struct net_call *request);
/* The descriptor is closed. */
void alarms_forget(const struct thread *thread, int fd);
/* Those of the thread's process that are due. */
void alarms_fire(const struct thread *thread);

/* ---- tasks.c ---- */

void tasks_adopt(struct thread *thread);
/* Gives the thread one if it has none. */
struct task *task_of(struct thread *thread);
bool tasks_has_ended(int pid);
void tasks_forget_process(uint32_t process);
void tasks_note_fatal_signal(struct thread *thread, int signal);
static inline bool task_is_alive(const struct task *task)
{
    return task->state >= TASK_RUNS && task->state <= TASK_WAITS;
}

/* ---- idle.c ---- */

uint64_t idle_now(void);
/* Every task waits. Changes something, if only that the run has ended. */
void idle_step(void);
/* Ends the program, to be started again with runs before this fork; with 0, at its entry point. */
void idle_start_earlier(uint32_t fork);
/* So much real time has passed while a task has kept running. */
void idle_pass_time(uint64_t length);

/* ---- waits.c ---- */

typedef long (*net_attempt)(struct net_call *request);
/* Repeats the attempt for as long as it gives WOULD_WAIT, with other tasks' turns between. */
long waits_repeat(struct net_call *request, struct wait wait, net_attempt attempt);
/* Takes the limit from the call's arguments. False if the kernel has to judge that. */
bool waits_read_limit(const struct net_call *request, struct wait *wait);
/* An attempt's last step: lets in the signals that the call's own mask allows. */
long waits_open_mask(struct net_call *request);
/* For a call that takes from its first argument, with these MSG_ flags. */
long waits_for_descriptor(struct net_call *request, int flags, net_attempt attempt);
long waits_for_real_descriptor(struct net_call *request, int flags);
long waits_sleep(struct net_call *request);
long waits_for_signal(struct net_call *request);
long waits_for_child(struct net_call *request);
long waits_for_lock(struct net_call *request);
long waits_futex(struct net_call *request);
long waits_yield(struct net_call *request);

/* ---- handles.c: which descriptors are simulated sockets, and which sets watch them ---- */

struct watch {
    uint16_t set, socket;
    int fd;
    uint32_t events;
    uint32_t seen; /* the socket's `changes` when it was last reported */
    bool is_fresh, is_spent;
    uint64_t data;
};

enum {
    WATCH_CAPACITY = 256
};

/* Each process has its own. */
struct handles {
    uint32_t watch_count;
    uint16_t set_count;
    uint16_t sockets[DESCRIPTOR_LIMIT]; /* an index plus 1 */
    uint16_t sets[DESCRIPTOR_LIMIT];    /* an epoll set's number, from 1 */
    struct watch watches[WATCH_CAPACITY];
};

extern struct handles handles;

/* The descriptors that exec has passed on. */
void handles_adopt(const struct thread *thread);
/* NULL unless the descriptor has an entry, be it a real socket's. */
struct socket *handles_find(const struct thread *thread, int fd);
/* The same, for a simulated one. */
struct socket *handles_socket(const struct thread *thread, int fd);
/* NULL if the table is full. */
struct socket *handles_add(const struct thread *thread, int fd, int family, int type);
bool handles_hold(const struct socket *socket);
/* After a fork, or as descriptors are sent. */
void handles_share_all(void);
/* After a call that has received descriptors. */
void handles_note_received(const struct thread *thread, const struct msghdr *message);
long handles_make_set(struct net_call *request);
long handles_close(struct net_call *request);
long handles_duplicate(struct net_call *request);

/* ---- addresses.c ---- */

/* 0 or an error. */
long address_read(struct address *address, uint64_t from, uint64_t size);
/* As accept and its like do. `to` may be 0. */
long address_write(const struct address *address, uint64_t to, uint64_t size_at);
bool address_is_internet(const struct address *address);
bool address_is_wildcard(const struct address *address);
bool address_is_same(const struct address *a, const struct address *b);
struct address address_loopback(int family, uint16_t port);
/* ENDPOINT_NONE if --socket could not name it. */
struct endpoint endpoint_of(const struct address *address, int type);
bool endpoint_is_same(const struct endpoint *a, const struct endpoint *b);
/* Adds it to those that the supervisor lists. */
void endpoint_note(struct endpoint endpoint, bool is_remote);

/* ---- peer.c ---- */

static inline bool socket_is_stream(const struct socket *socket)
{
    return socket->type == SOCK_STREAM;
}

static inline bool socket_has_connections(const struct socket *socket)
{
    return socket_is_stream(socket) || socket->type == SOCK_SEQPACKET;
}

/* Where its connection or messages arrive; or NULL. */
struct socket *peer_socket(void);
/* Its address, as that socket sees it. */
struct address peer_address(const struct socket *socket);
/* Whether the program means the peer by this address. */
bool peer_is_at(const struct socket *socket, const struct address *address);
/* The connection is made, or the program has sent to the peer from this socket. */
void peer_meet(struct socket *socket, const struct address *address);
/* The socket that the program waits on for the peer's next step; or NULL. */
struct socket *peer_find_awaited(void);
/* Takes that step. False if it has none. */
bool peer_act(struct socket *socket);
/* Whether the program has read all that was sent. */
bool peer_is_drained(void);
bool peer_is_spent(void);
/* As poll's. Notes that `task` waits for the socket, if `wanted` has POLLIN. */
uint32_t peer_readiness(struct socket *socket, uint32_t wanted, const struct task *task);
/* Bytes that can be read now. */
size_t peer_available(const struct socket *socket);
/* Copies up to `size` bytes into the program's memory, from `skip` bytes into those. False if that
 * faults. */
bool peer_copy(uint8_t *into, size_t skip, size_t size);
/* The program has read so many, or with messages that keep their bounds, one message. */
void peer_consume(struct thread *thread, const struct socket *socket, size_t size);
/* The program sends these bytes. False if they fault. */
bool peer_receive(struct thread *thread, const uint8_t *bytes, size_t size, bool begins_datagram);

/* ---- sockets.c ---- */

/* For a call that names this address, which makes the socket real or simulated. Sets
 * `request->socket`, or gives the call's error. */
long sockets_route(struct net_call *request, const struct address *to);
void sockets_bind_implicitly(struct socket *socket);
long sockets_create(struct net_call *request);
long sockets_bind(struct net_call *request);
long sockets_listen(struct net_call *request);
long sockets_connect(struct net_call *request);
long sockets_accept(struct net_call *request);
long sockets_shut_down(struct net_call *request);
long sockets_tell_name(struct net_call *request);

/* ---- options.c ---- */

long options_get(struct net_call *request);
long options_set(struct net_call *request);
long options_control(struct net_call *request);
/* Fills in the control messages that the socket has asked for. False if that faults. */
bool options_fill_controls(struct thread *thread, const struct socket *socket,
                           struct msghdr *message);

/* ---- transfer.c ---- */

long transfer_receive(struct net_call *request);
long transfer_send(struct net_call *request);
/* sendfile and splice. */
long transfer_between(struct net_call *request);

/* ---- readiness.c ---- */

/* Whether a read of the descriptor, or a wait on that epoll set, would find something. */
bool readiness_is_readable(const struct thread *thread, int fd, const struct task *task);
/* The socket has turned out to be real, so the kernel's sets have to watch it. */
void readiness_hand_over(const struct socket *socket);
long readiness_poll(struct net_call *request);
long readiness_select(struct net_call *request);
long readiness_wait(struct net_call *request);
long readiness_watch(struct net_call *request);
