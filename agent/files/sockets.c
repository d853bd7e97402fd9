/* The paths of Unix sockets. */
#include <sys/socket.h>
#include <sys/un.h>

#include "agent/files/layer.h"

enum {
    PATH_OFFSET = offsetof(struct sockaddr_un, sun_path)
};

/* The path may fill all its room, with no NUL. */
struct address {
    struct sockaddr_un un;
    char end;
};

static bool read_address(struct address *address, uint64_t from, uint32_t size)
{
    *address = (struct address){0};
    return size > PATH_OFFSET && size <= sizeof address->un &&
           machine_copy(address, (void *)from, PATH_OFFSET) && address->un.sun_family == AF_UNIX &&
           machine_copy(address, (void *)from, size) && address->un.sun_path[0];
}

/* A path too long for an address goes by a descriptor, which the caller closes; or else -1. */
static long write_address(struct address *address, struct place *place, long *fd)
{
    char *into = address->un.sun_path;
    size_t parent = place_parent_length(place);
    if (text_length(place_real(place)) < SOCKET_PATH_SIZE) {
        text_append(into, place_real(place));
        return 0;
    }
    place->path[parent] = place->exists ? '/' : '\0';
    *fd = sys(openat, AT_FDCWD, place_real(place), O_PATH | O_CLOEXEC);
    place->path[parent] = '/';
    if (*fd < 0)
        return *fd;
    char *end = text_append_number(text_append(into, "/proc/self/fd/"), *fd, 10);
    const char *rest = place->exists ? "" : place->path + parent;
    if (end - into + text_length(rest) >= SOCKET_PATH_SIZE)
        return -ENAMETOOLONG;
    text_append(end, rest);
    return 0;
}

static void keep_name(const struct address *real, const struct address *shown)
{
    struct private_files *files = shared_files();
    uint32_t count = __atomic_fetch_add(&files->counts.socket_names, 1, __ATOMIC_RELAXED);
    struct socket_alias *name = &files->socket_names[count % SOCKET_NAME_CAPACITY];
    memcpy(name->real, real->un.sun_path, SOCKET_PATH_SIZE);
    memcpy(name->shown, shown->un.sun_path, SOCKET_PATH_SIZE);
}

static long find_place(struct file_call *request, struct place *place, const struct address *given)
{
    bool binds = request->call.number == SYS_bind;
    struct path path = {AT_FDCWD, (uint64_t)given->un.sun_path,
                        binds ? NAMES_ENTRY | WILL_CHANGE : FOLLOWS_LAST};
    long result = resolve_path(place, path);
    if (result == 0 && binds && place->exists)
        return -EADDRINUSE;
    if (result == 0 && binds)
        return place->wants_folder ? -ENOENT : path_prepare_new(request->thread, place);
    if (result == 0 && !place->is_diverted)
        return RESOLVE_UNKNOWN;
    return result == 0 && !place->exists ? -ENOENT : result;
}

long sockets_address(struct file_call *request)
{
    uint64_t *plain = argument_of(request, ARG_ADDRESS), *held = argument_of(request, ARG_MESSAGE);
    struct msghdr message = {0};
    if (plain)
        message = (struct msghdr){(void *)plain[0], (socklen_t)plain[1]};
    struct address given, real = {{AF_UNIX}};
    if ((held && !machine_copy(&message, (void *)*held, sizeof message)) || !message.msg_name ||
        !read_address(&given, (uint64_t)message.msg_name, message.msg_namelen))
        return pass_on(request);
    struct place place;
    long fd = -1, result = find_place(request, &place, &given);
    if (result == RESOLVE_UNKNOWN)
        return pass_on(request);
    result = result ?: write_address(&real, &place, &fd);
    message.msg_name = &real;
    message.msg_namelen = sizeof real.un;
    if (held) {
        *held = (uint64_t)&message;
    } else if (plain) {
        plain[0] = (uint64_t)&real;
        plain[1] = sizeof real.un;
    }
    result = result ?: pass_on(request);
    if (result == 0 && request->call.number == SYS_bind)
        keep_name(&real, &given);
    if (fd >= 0)
        sys(close, fd);
    return result;
}

static void show_name(struct address *address, socklen_t *size)
{
    const struct private_files *files = shared_files();
    uint32_t count = files->counts.socket_names;
    for (uint32_t i = 1; address->un.sun_family == AF_UNIX && address->un.sun_path[0] &&
                         i <= MIN(count, SOCKET_NAME_CAPACITY);
         i++) {
        const struct socket_alias *name = &files->socket_names[(count - i) % SOCKET_NAME_CAPACITY];
        if (text_is_same(address->un.sun_path, name->real)) {
            memcpy(address->un.sun_path, name->shown, SOCKET_PATH_SIZE);
            *size = PATH_OFFSET + text_length(address->un.sun_path) + 1;
            return;
        }
    }
}

long sockets_name(struct file_call *request)
{
    uint64_t *argument = argument_of(request, ARG_ADDRESS_RESULT);
    void *into = (void *)argument[0], *size_at = (void *)argument[1];
    int room;
    if (!shared_files()->counts.socket_names || !into ||
        !machine_copy(&room, size_at, sizeof room) || room < 0)
        return pass_on(request);
    union {
        struct sockaddr_storage any;
        struct address address;
    } found = {0};
    socklen_t size = sizeof found;
    argument[0] = (uint64_t)&found;
    argument[1] = (uint64_t)&size;
    long result = pass_on(request);
    if (result < 0)
        return result;
    show_name(&found.address, &size);
    return machine_copy(into, &found, MIN(size, (socklen_t)room)) &&
                   machine_copy(size_at, &size, sizeof size)
               ? result
               : -EFAULT;
}
