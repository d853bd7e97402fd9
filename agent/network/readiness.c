/* poll, select and epoll. The simulation answers for its sockets, and the kernel for the rest. */
#include <sys/epoll.h>

#include "agent/network/simulation.h"

enum {
    POLL_BATCH = 64,
    LARGEST_SELECT = 8192,
    LARGEST_POLL = 1 << 20,
    WORD_BITS = 64,
};

#define POLL_ALWAYS (POLLERR | POLLHUP | POLLNVAL)

static uint16_t set_of(int fd)
{
    return (unsigned)fd < DESCRIPTOR_LIMIT ? handles.sets[fd] : 0;
}

static uint32_t events_of(const struct watch *watch, const struct task *task)
{
    struct socket *socket = &simulation->sockets[watch->socket];
    if (watch->is_spent)
        return 0;
    uint32_t events = peer_readiness(socket, watch->events, task) & (watch->events | POLL_ALWAYS);
    bool is_old = (watch->events & EPOLLET) && !watch->is_fresh && watch->seen == socket->changes;
    return is_old ? 0 : events;
}

static uint32_t events_of_set(int fd, const struct task *task)
{
    uint32_t events = 0;
    for (uint32_t i = 0; set_of(fd) && i < handles.watch_count; i++)
        if (handles.watches[i].set == set_of(fd) && events_of(&handles.watches[i], task))
            events = POLLIN | POLLRDNORM;
    return events;
}

bool readiness_is_readable(const struct thread *thread, int fd, const struct task *task)
{
    struct socket *socket = handles_socket(thread, fd);
    if (socket)
        return peer_readiness(socket, POLLIN, task) & (POLLIN | POLL_ALWAYS);
    struct pollfd real = {fd, POLLIN};
    return events_of_set(fd, task) || sys(ppoll, &real, 1, &(struct timespec){0}, 0, 0) > 0;
}

/* Up to POLL_BATCH of them. Gives how many have events. */
static long poll_now(struct thread *thread, struct pollfd *entries, size_t count)
{
    struct pollfd real[POLL_BATCH];
    bool has_real = false;
    for (size_t i = 0; i < count; i++) {
        struct socket *socket = handles_socket(thread, entries[i].fd);
        uint32_t wanted = (uint16_t)entries[i].events;
        uint32_t events = socket ? peer_readiness(socket, wanted, thread->task)
                                 : events_of_set(entries[i].fd, thread->task);
        entries[i].revents = (short)(events & (wanted | POLL_ALWAYS));
        real[i] = (struct pollfd){socket ? -1 : entries[i].fd, entries[i].events};
        has_real |= real[i].fd >= 0;
    }
    struct timespec at_once = {0};
    struct syscall call = {
        SYS_ppoll, {(uint64_t)real, count, (uint64_t)&at_once}, syscall_row(SYS_ppoll)};
    own_call_mark(call.number, call.arguments);
    long result = has_real ? deferred_poll(thread, &call) : 0, ready = 0;
    for (size_t i = 0; i < count; i++) {
        entries[i].revents = (short)(entries[i].revents | real[i].revents);
        ready += entries[i].revents != 0;
    }
    return result < 0 ? result : ready;
}

static long attempt_poll(struct net_call *request)
{
    struct pollfd *given = (struct pollfd *)request->call.arguments[0], entries[POLL_BATCH];
    size_t count = (uint32_t)request->call.arguments[1];
    long ready = 0;
    for (size_t done = 0; done < count; done += POLL_BATCH) {
        size_t size = MIN(count - done, POLL_BATCH);
        if (!machine_copy(entries, given + done, size * sizeof *entries))
            return -EFAULT;
        long result = poll_now(request->thread, entries, size);
        if (result < 0 || !machine_copy(given + done, entries, size * sizeof *entries))
            return result < 0 ? result : -EFAULT;
        ready += result;
    }
    return ready ?: waits_open_mask(request);
}

/* ppoll and the selects tell how much of their time is left. */
static long wait_for_any(struct net_call *request, bool is_sleep, net_attempt attempt)
{
    struct wait wait = {is_sleep ? WAIT_NOTHING : WAIT_ANYTHING, is_sleep};
    if (!waits_read_limit(request, &wait))
        return net_pass_on(request);
    uint64_t began = idle_now();
    long result = waits_repeat(request, wait, attempt);
    uint64_t left = result ? time_after(began + wait.length, idle_now()) : 0;
    const uint64_t *fine = syscall_argument(&request->call, ARG_TIMEOUT);
    const uint64_t *coarse = syscall_argument(&request->call, ARG_TIMEOUT_US);
    struct timespec nanoseconds = timespec_of(left);
    struct timeval microseconds = timeval_of(left);
    if (!wait.length || (result < 0 && result != -EINTR))
        return result;
    if (fine)
        machine_copy((void *)*fine, &nanoseconds, sizeof nanoseconds);
    if (coarse)
        machine_copy((void *)*coarse, &microseconds, sizeof microseconds);
    return result;
}

long readiness_poll(struct net_call *request)
{
    uint32_t count = request->call.arguments[1];
    return count > LARGEST_POLL ? -EINVAL : wait_for_any(request, !count, attempt_poll);
}

/* ---- select ---- */

enum {
    SELECT_SETS = 3
};

struct selection {
    size_t words;
    uint64_t wanted[SELECT_SETS][LARGEST_SELECT / WORD_BITS];
    uint64_t found[SELECT_SETS][LARGEST_SELECT / WORD_BITS];
};

static const short select_asks[SELECT_SETS] = {POLLIN, POLLOUT, POLLPRI};
static const short select_takes[SELECT_SETS] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR,
                                                POLLPRI};

static long select_word(struct thread *thread, struct selection *selection, size_t word)
{
    struct pollfd entries[WORD_BITS];
    size_t count = 0;
    for (unsigned bit = 0; bit < WORD_BITS; bit++) {
        entries[count] = (struct pollfd){(int)(word * WORD_BITS + bit)};
        for (unsigned set = 0; set < SELECT_SETS; set++)
            if (selection->wanted[set][word] >> bit & 1)
                entries[count].events = (short)(entries[count].events | select_asks[set]);
        count += entries[count].events != 0;
    }
    long result = poll_now(thread, entries, count), ready = 0;
    for (size_t i = 0; result >= 0 && i < count; i++) {
        if (entries[i].revents & POLLNVAL)
            return -EBADF;
        for (unsigned set = 0; set < SELECT_SETS; set++) {
            if ((entries[i].events & select_asks[set]) &&
                (entries[i].revents & select_takes[set])) {
                selection->found[set][word] |= 1ULL << entries[i].fd % WORD_BITS;
                ready++;
            }
        }
    }
    return result < 0 ? result : ready;
}

static long attempt_select(struct net_call *request)
{
    struct selection *selection = request->context;
    long ready = 0;
    for (size_t word = 0; word < selection->words; word++) {
        long result = select_word(request->thread, selection, word);
        if (result < 0)
            return result;
        ready += result;
    }
    return ready ?: waits_open_mask(request);
}

long readiness_select(struct net_call *request)
{
    const uint64_t *sets = request->call.arguments + 1;
    int count = MIN((int)request->call.arguments[0], LARGEST_SELECT);
    if (count < 0)
        return -EINVAL;
    struct selection selection = {ALIGN_UP(count, WORD_BITS) / WORD_BITS};
    size_t size = selection.words * sizeof(uint64_t);
    for (unsigned set = 0; set < SELECT_SETS; set++) {
        if (sets[set] && !machine_copy(selection.wanted[set], (void *)sets[set], size))
            return -EFAULT;
        if (count % WORD_BITS)
            selection.wanted[set][selection.words - 1] &= (1ULL << count % WORD_BITS) - 1;
    }
    request->context = &selection;
    long result = wait_for_any(request, !count || !(sets[0] | sets[1] | sets[2]), attempt_select);
    request->context = NULL;
    for (unsigned set = 0; result >= 0 && set < SELECT_SETS; set++)
        if (sets[set] && !machine_copy((void *)sets[set], selection.found[set], size))
            return -EFAULT;
    return result;
}

/* ---- epoll ---- */

static long attempt_epoll(struct net_call *request)
{
    struct syscall call = request->call;
    struct epoll_event *events = (struct epoll_event *)call.arguments[1];
    int room = (int)call.arguments[2], count = 0;
    for (uint32_t i = 0; i < handles.watch_count && count < room; i++) {
        struct watch *watch = &handles.watches[i];
        if (watch->set != set_of((int)call.arguments[0]))
            continue;
        struct epoll_event event = {events_of(watch, request->thread->task), {.u64 = watch->data}};
        if (!event.events)
            continue;
        if (!machine_copy(&events[count++], &event, sizeof event))
            return -EFAULT;
        watch->seen = simulation->sockets[watch->socket].changes;
        watch->is_fresh = false;
        watch->is_spent = watch->events & EPOLLONESHOT;
    }
    if (count && count == room)
        return count;
    struct timespec at_once = {0};
    call.arguments[1] = (uint64_t)(events + count);
    call.arguments[2] = room - count;
    call.arguments[3] = call.number == SYS_epoll_pwait2 ? (uint64_t)&at_once : 0;
    long result = request->next(request->thread, &call);
    if (result < 0)
        return count ?: result;
    return count + result ?: waits_open_mask(request);
}

long readiness_wait(struct net_call *request)
{
    struct wait wait = {WAIT_DESCRIPTOR, .fd = (int)request->call.arguments[0]};
    if (!waits_read_limit(request, &wait))
        return net_pass_on(request);
    return waits_repeat(request, wait, attempt_epoll);
}

static void remove_watch(struct watch *watch)
{
    for (handles.watch_count--; watch < handles.watches + handles.watch_count; watch++)
        watch[0] = watch[1];
}

long readiness_watch(struct net_call *request)
{
    const uint64_t *arguments = request->call.arguments;
    int operation = (int)arguments[1], fd = (int)arguments[2];
    const struct socket *socket = handles_socket(request->thread, fd);
    uint16_t set = set_of((int)arguments[0]);
    struct epoll_event event = {0};
    if (!socket || !set)
        return net_pass_on(request);
    if (operation != EPOLL_CTL_DEL && !machine_copy(&event, (void *)arguments[3], sizeof event))
        return -EFAULT;
    if (operation != EPOLL_CTL_ADD && operation != EPOLL_CTL_MOD && operation != EPOLL_CTL_DEL)
        return -EINVAL;
    struct watch wanted = {set,
                           socket - simulation->sockets,
                           fd,
                           event.events,
                           .is_fresh = true,
                           .data = event.data.u64};
    struct watch *watch = handles.watches, *end = watch + handles.watch_count;
    while (watch < end && (watch->set != set || watch->fd != fd || watch->socket != wanted.socket))
        watch++;
    if ((watch == end) != (operation == EPOLL_CTL_ADD))
        return watch == end ? -ENOENT : -EEXIST;
    if (watch == handles.watches + WATCH_CAPACITY)
        return -ENOSPC;
    handles.watch_count += watch == end;
    *watch = wanted;
    if (operation == EPOLL_CTL_DEL)
        remove_watch(watch);
    return 0;
}

void readiness_hand_over(const struct socket *socket)
{
    for (uint32_t i = handles.watch_count; i-- > 0;) {
        struct watch *watch = &handles.watches[i];
        struct epoll_event event = {watch->events, {.u64 = watch->data}};
        if (&simulation->sockets[watch->socket] != socket)
            continue;
        for (int fd = 0; fd < DESCRIPTOR_LIMIT; fd++)
            if (handles.sets[fd] == watch->set)
                sys(epoll_ctl, fd, EPOLL_CTL_ADD, watch->fd, &event);
        remove_watch(watch);
    }
}
