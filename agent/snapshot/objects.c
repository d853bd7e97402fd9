/* A fork copies descriptors, but not the kernel objects behind them, so runs would pass on to each
 * other what they leave in a pipe, an eventfd or an epoll set. Much of that cannot be taken back,
 * such as a shutdown, and a pipe never ends while the forkserver holds its other end.
 *
 * So the forkserver only notes what each object is. Every worker makes its own, under the same
 * numbers, and makes them again after a run that has used one. A file with no name may be mapped,
 * so it stays and gets its content back. Other descriptors get back their status flags, and lose
 * their locks.
 *
 * Runs do share a pipe or socket that leads to another process or has an address, epoll sets
 * with over 1,024 descriptors in all, and every object if a child from the start-up still runs.
 * A file with no name gets back up to 1 GiB. */
#include "agent/snapshot/objects.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct objects objects;
static uint64_t watched[DESCRIPTOR_LIMIT / 64];
static int first_free;
static bool are_used, are_attributes_changed, has_running_timer;

void *objects_allocate(struct thread *thread, size_t size)
{
    static struct range room;
    size = ALIGN_UP(size, sizeof(uint64_t));
    if (size > room.end - room.start) {
        size_t block = ALIGN_UP(size, CHANNEL_UNIT);
        room.start = (uint64_t)agent_map(block);
        room.end = room.start + block;
        if (!room.start)
            link_fail(thread, FAILURE_MEMORY, ENOMEM);
    }
    room.start += size;
    return (void *)(room.start - size);
}

struct chunk **objects_append(struct thread *thread, struct chunk **end, uint64_t position,
                              const void *bytes, size_t size)
{
    struct chunk *chunk = *end = objects_allocate(thread, sizeof *chunk + size);
    *chunk = (struct chunk){NULL, position, size};
    if (bytes)
        memcpy(chunk->bytes, bytes, size);
    return &chunk->next;
}

/* ---- In the forkserver ---- */

/* Descriptors of one open file share their status flags. This one does not matter to a pipe that
 * another process is using. */
static bool is_same_file(const struct object *a, const struct object *b)
{
    if (a->type != b->type || a->inode != b->inode || a->flags != b->flags)
        return false;
    sys(fcntl, a->fd, F_SETFL, a->flags ^ O_APPEND);
    bool is_same = sys(fcntl, b->fd, F_GETFL) != b->flags;
    sys(fcntl, a->fd, F_SETFL, a->flags);
    return is_same;
}

static bool has_children(void)
{
    siginfo_t info;
    return sys(waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL, 0) == 0 &&
           !info.si_pid;
}

static bool is_own(const struct thread *thread, const struct object *object)
{
    /* The program may have put one end of its own in place of a standard stream. */
    bool may_be_end = object->fd <= STDERR_FILENO &&
                      (object->type == OBJECT_PIPE || object->type == OBJECT_SOCKET);
    if (object->fd >= DESCRIPTOR_LIMIT || (object->is_inherited && !may_be_end))
        return false;
    if (descriptors[object->fd].is_simulated)
        return false;
    /* A child from the start-up may be listening. */
    if (object->type != OBJECT_NAMELESS_FILE)
        return !has_children();
    return (object->flags & O_ACCMODE) == O_RDWR &&
           descriptor_kind(thread, object->fd) != &file_input;
}

static void add_object(const struct thread *thread, size_t index)
{
    struct object *object = &objects.items[objects.count++];
    struct stat status = {0};
    int fd = entry_description.files[index];
    sys(fstat, fd, &status);
    *object = (struct object){fd,
                              entry_description.objects[index].type,
                              &entry_description.objects[index],
                              entry_description.is_inherited[index],
                              sys(fcntl, fd, F_GETFL),
                              status.st_ino};
    if (object->type != OBJECT_OTHER && !is_own(thread, object))
        object->type = OBJECT_OTHER;
    for (struct object *other = objects.items; object->type && other < object; other++)
        if (!object->original && is_same_file(other, object))
            object->original = other;
}

static void study_event(struct object *event)
{
    uint64_t count = 0;
    sys(fcntl, event->fd, F_SETFL, O_NONBLOCK);
    sys(write, event->fd, &(uint64_t){2}, sizeof count);
    sys(read, event->fd, &count, sizeof count);
    event->is_semaphore = count == 1;
}

static void study_timer(struct object *timer)
{
    struct timespec *left = &timer->timer.it_value;
    sys(timerfd_gettime, timer->fd, &timer->timer);
    if (timer->described->value)
        *left = (struct timespec){.tv_nsec = 1};
    has_running_timer |= left->tv_sec || left->tv_nsec;
}

static void study_file(struct thread *thread, struct object *file)
{
    struct chunk **end = &file->content;
    long offset = sys(lseek, file->fd, 0, SEEK_CUR);
    file->file.seals = sys(fcntl, file->fd, F_GET_SEALS);
    file->file.size = sys(lseek, file->fd, 0, SEEK_END);
    for (long at = 0, start; (start = sys(lseek, file->fd, at, SEEK_DATA)) >= 0;) {
        at = sys(lseek, file->fd, start, SEEK_HOLE);
        if (at <= start)
            break;
        struct chunk **place = end;
        at = MIN(at, start + (long)GIB);
        end = objects_append(thread, end, start, NULL, at - start);
        sys(pread64, file->fd, (*place)->bytes, at - start, start);
    }
    sys(lseek, file->fd, offset, SEEK_SET);
}

void objects_prepare(struct thread *thread)
{
    for (size_t i = 0; i < entry_description.file_count; i++)
        add_object(thread, i);
    streams_prepare(thread, &objects);
    objects_each (object, &objects) {
        if (object->original)
            object->type = object->original->type;
        else if (object->type == OBJECT_EVENT)
            study_event(object);
        else if (object->type == OBJECT_TIMER)
            study_timer(object);
        else if (object->type == OBJECT_NAMELESS_FILE)
            study_file(thread, object);
        if (object->type == OBJECT_OTHER)
            continue;
        watched[object->fd / 64] |= 1ULL << object->fd % 64;
        descriptors[object->fd].is_renewed = object->type != OBJECT_NAMELESS_FILE;
        first_free = MAX(first_free, object->fd + 1);
    }
}

/* ---- In a run ---- */

void objects_note_use(int fd)
{
    if ((unsigned)fd < DESCRIPTOR_LIMIT && (watched[fd / 64] >> fd % 64 & 1))
        are_used = true;
}

static bool changes_attributes(const struct syscall *call)
{
    int command = (int)call->arguments[1];
    if (call->number == SYS_fcntl)
        return command == F_SETFL || command == F_OFD_SETLK || command == F_OFD_SETLKW;
    return call->number == SYS_flock ||
           (call->number == SYS_ioctl && (command == FIONBIO || command == FIOASYNC));
}

void objects_note_call(const struct syscall *call)
{
    if (changes_attributes(call))
        are_attributes_changed = true;
    if (!first_free)
        return;
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        if (call->row->roles[i] == ARG_FD || call->row->roles[i] == ARG_SOURCE_FD)
            objects_note_use((int)call->arguments[i]);
    if (call->number == SYS_dup2 || call->number == SYS_dup3)
        objects_note_use((int)call->arguments[1]);
    if (call->number == SYS_signalfd || call->number == SYS_signalfd4)
        objects_note_use((int)call->arguments[0]);
    /* A path in /proc/self/fd may lead to any of them. */
    const uint64_t *path = syscall_argument(call, ARG_PATH);
    char start[sizeof "/proc/"] = "";
    if (path && call->row->undo == UNDO_BY_CLOSING)
        machine_copy(start, (void *)*path, sizeof start - 1);
    if (call->number == SYS_close_range || text_is_same(start, "/proc/") ||
        text_is_same(start, "/dev/f"))
        are_used = true;
}

/* ---- Before a run ---- */

long objects_set_aside(long fd)
{
    if (fd < 0 || fd >= first_free)
        return fd;
    long moved = sys(fcntl, fd, F_DUPFD, first_free);
    sys(close, fd);
    return moved;
}

static void put_at(struct thread *thread, const struct object *object, long fd)
{
    int flags = descriptors[object->fd].closes_on_exec ? O_CLOEXEC : 0;
    long result = fd < 0 ? fd : sys(dup3, fd, object->fd, flags);
    if (result < 0)
        link_fail(thread, FAILURE_DESCRIPTOR, -result);
}

void objects_install(struct thread *thread, const struct object *object, long fd)
{
    fd = objects_set_aside(fd);
    sys(fcntl, fd, F_SETFL, object->flags);
    objects_each (other, &objects)
        if (other == object || other->original == object)
            put_at(thread, other, fd);
    sys(close, fd);
}

static long create(const struct object *object)
{
    uint64_t value = object->described->value;
    long fd;
    switch (object->type) {
    case OBJECT_EVENT:
        fd = sys(eventfd2, 0, object->is_semaphore ? EFD_SEMAPHORE : 0);
        if (value)
            sys(write, fd, &value, sizeof value);
        return fd;
    case OBJECT_TIMER:
        fd = sys(timerfd_create, object->described->clock, 0);
        sys(timerfd_settime, fd, 0, &object->timer, 0);
        return fd;
    case OBJECT_SIGNALS:
        return sys(signalfd4, -1, &value, sizeof value, 0);
    case OBJECT_INOTIFY:
        return sys(inotify_init1, 0);
    default:
        return sys(epoll_create1, 0);
    }
}

static void fill_file(const struct object *file, long fd)
{
    sys(fcntl, fd, F_SETFL, file->flags & ~O_APPEND);
    sys(ftruncate, fd, file->file.size);
    long at = 0;
    for (const struct chunk *chunk = file->content;; chunk = chunk->next) {
        long end = chunk ? (long)chunk->position : file->file.size;
        if (at < end)
            sys(fallocate, fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, end - at);
        if (!chunk)
            break;
        sys(pwrite64, fd, chunk->bytes, chunk->size, end);
        at = end + (long)chunk->size;
    }
    if (file->flags & O_APPEND)
        sys(fcntl, fd, F_SETFL, file->flags);
}

static void restore_file(struct thread *thread, const struct object *file)
{
    if (sys(fcntl, file->fd, F_GET_SEALS) == file->file.seals) {
        fill_file(file, file->fd);
        return;
    }
    /* Seals are for good. */
    long fd = sys(memfd_create, "", MFD_ALLOW_SEALING);
    fill_file(file, fd);
    sys(fcntl, fd, F_ADD_SEALS, file->file.seals);
    objects_install(thread, file, fd);
}

static void renew_all(struct thread *thread)
{
    objects_each (object, &objects) {
        if (object->original || object->type == OBJECT_OTHER)
            continue;
        if (object->type == OBJECT_PIPE || object->type == OBJECT_SOCKET)
            streams_renew(thread, object);
        else if (object->type == OBJECT_NAMELESS_FILE)
            restore_file(thread, object);
        else
            objects_install(thread, object, create(object));
    }
    for (size_t i = 0; i < entry_description.watch_count; i++) {
        const struct described_watch *watch = &entry_description.watches[i];
        struct epoll_event event = {watch->events, {.u64 = watch->data}};
        if (watch->epoll < DESCRIPTOR_LIMIT && descriptors[watch->epoll].is_renewed)
            sys(epoll_ctl, watch->epoll, EPOLL_CTL_ADD, watch->fd, &event);
    }
}

static void restore_attributes(const struct object *object)
{
    if (sys(fcntl, object->fd, F_GETFL) != object->flags)
        sys(fcntl, object->fd, F_SETFL, object->flags);
    if (object->is_inherited || object->described->is_locked)
        return;
    sys(flock, object->fd, LOCK_UN);
    sys(fcntl, object->fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

void objects_renew(struct thread *thread, bool is_new_worker)
{
    /* Nothing is known of the last worker's last run, which may have been killed. */
    if (is_new_worker || are_used || has_running_timer)
        renew_all(thread);
    objects_each (object, &objects)
        if ((is_new_worker || are_attributes_changed) &&
            (object->type == OBJECT_OTHER || object->type == OBJECT_NAMELESS_FILE))
            restore_attributes(object);
    are_used = are_attributes_changed = false;
}
