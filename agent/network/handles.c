/* From a process's descriptors to the sockets that all processes share. A socket is known by its
 * inode, and the table here spares the fstat. */
#include <linux/close_range.h>

#include "agent/network/simulation.h"

struct handles handles;

/* A vfork child has this memory, but descriptors of its own. */
static bool is_tracked(const struct thread *thread, int fd)
{
    return (unsigned)fd < DESCRIPTOR_LIMIT && thread->owns_memory;
}

static uint64_t inode_of(int fd)
{
    struct stat status;
    return sys(fstat, fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static struct socket *look_up(int fd)
{
    uint64_t inode = inode_of(fd);
    sockets_each (socket)
        if (inode && socket->inode == inode)
            return socket;
    return NULL;
}

static uint16_t handle_of(const struct socket *socket)
{
    return socket ? socket - simulation->sockets + 1 : 0;
}

void handles_adopt(const struct thread *thread)
{
    for (int fd = 0; simulation->head.socket_count && is_tracked(thread, fd); fd++)
        handles.sockets[fd] = handle_of(look_up(fd));
}

struct socket *handles_find(const struct thread *thread, int fd)
{
    if (!is_tracked(thread, fd))
        return look_up(fd);
    return handles.sockets[fd] ? &simulation->sockets[handles.sockets[fd] - 1] : NULL;
}

struct socket *handles_socket(const struct thread *thread, int fd)
{
    struct socket *socket = handles_find(thread, fd);
    return socket && !socket->is_real ? socket : NULL;
}

struct socket *handles_add(const struct thread *thread, int fd, int family, int type)
{
    uint32_t index = 0, count = MIN(simulation->head.socket_count, SOCKET_CAPACITY);
    while (index < count && simulation->sockets[index].inode)
        index++;
    if (index == SOCKET_CAPACITY)
        return NULL;
    struct socket *socket = &simulation->sockets[index];
    *socket = (struct socket){inode_of(fd), .family = family, .type = type};
    simulation->head.socket_count = MAX(count, index + 1);
    if (is_tracked(thread, fd))
        handles.sockets[fd] = index + 1;
    else
        socket->is_shared = true;
    return socket;
}

static bool has_handle(const uint16_t table[DESCRIPTOR_LIMIT], uint16_t handle)
{
    bool found = false;
    for (int fd = 0; fd < DESCRIPTOR_LIMIT; fd++)
        found |= table[fd] == handle;
    return found;
}

bool handles_hold(const struct socket *socket)
{
    return socket && has_handle(handles.sockets, handle_of(socket));
}

void handles_share_all(void)
{
    sockets_each (socket)
        socket->is_shared = true;
}

/* The kernel has just written the message. */
void handles_note_received(const struct thread *thread, const struct msghdr *message)
{
    for (size_t at = 0; at + sizeof(struct cmsghdr) <= message->msg_controllen;) {
        const struct cmsghdr *part = (const struct cmsghdr *)((char *)message->msg_control + at);
        const int *passed = (const int *)CMSG_DATA(part);
        bool has_descriptors = part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS;
        for (size_t i = 0; has_descriptors && CMSG_LEN((i + 1) * sizeof *passed) <= part->cmsg_len;
             i++)
            if (is_tracked(thread, passed[i]))
                handles.sockets[passed[i]] = handle_of(look_up(passed[i]));
        at += MAX(CMSG_ALIGN(part->cmsg_len), sizeof *part);
    }
}

/* As in the kernel, a watch goes with the last descriptor of its socket or set. */
static void forget(const struct thread *thread, int fd)
{
    alarms_forget(thread, fd);
    uint16_t handle = handles.sockets[fd], set = handles.sets[fd];
    handles.sockets[fd] = handles.sets[fd] = 0;
    if ((!handle || has_handle(handles.sockets, handle)) && (!set || has_handle(handles.sets, set)))
        return;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < handles.watch_count; i++)
        if (handles.watches[i].socket + 1 != handle && handles.watches[i].set != set)
            handles.watches[kept++] = handles.watches[i];
    handles.watch_count = kept;
    struct socket *socket = handle ? &simulation->sockets[handle - 1] : NULL;
    if (socket && !socket->is_shared && socket != peer_socket())
        socket->inode = 0;
}

long handles_make_set(struct net_call *request)
{
    long fd = net_pass_on(request);
    if (is_tracked(request->thread, (int)fd))
        handles.sets[fd] = ++handles.set_count ?: ++handles.set_count;
    return fd;
}

long handles_close(struct net_call *request)
{
    const uint64_t *arguments = request->call.arguments;
    bool is_range = request->call.number == SYS_close_range;
    uint32_t last = arguments[is_range];
    long result = net_pass_on(request);
    if (result < 0 || (is_range && (arguments[2] & CLOSE_RANGE_CLOEXEC)))
        return result;
    for (uint32_t fd = arguments[0]; fd <= last && is_tracked(request->thread, (int)fd); fd++)
        forget(request->thread, (int)fd);
    return result;
}

long handles_duplicate(struct net_call *request)
{
    const struct thread *thread = request->thread;
    int old = (int)request->call.arguments[0];
    struct socket *socket = handles_find(thread, old);
    long fd = net_pass_on(request);
    if (fd >= 0 && socket && !is_tracked(thread, (int)fd))
        socket->is_shared = true;
    if (fd == old || !is_tracked(thread, (int)fd))
        return fd;
    forget(thread, (int)fd);
    handles.sockets[fd] = handle_of(socket);
    handles.sets[fd] = is_tracked(thread, old) ? handles.sets[old] : 0;
    return fd;
}
