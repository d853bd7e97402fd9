/* The one table of the target's descriptors. Each has a kind, which may serve a call itself.
 *
 * A kind is found by fstat at the first use, so it does not matter how the program came by the
 * descriptor. An entry is cleared before the kernel frees its number, and set after the kernel has
 * given it, so threads need no lock. A vfork child has this memory but descriptors of its own, and
 * so stays out of the table. */
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/world/world.h"

enum {
    MEMORY_DEVICES = 1,
    DEVICE_NULL = 3,
    DEVICE_RANDOM = 8,
    DEVICE_URANDOM = 9,
};

struct descriptor descriptors[DESCRIPTOR_LIMIT];
int descriptor_count;

const struct file_kind file_plain, file_hidden;
/* It has no inode of its own, and may be a signalfd. */
static const struct file_kind file_anonymous = {.operations[FILE_READ] = deferred_read};

static struct descriptor *entry_of(const struct thread *thread, int fd)
{
    return (unsigned)fd < DESCRIPTOR_LIMIT && thread->owns_memory ? &descriptors[fd] : NULL;
}

static bool is_device(const struct stat *status, unsigned minor)
{
    return S_ISCHR(status->st_mode) && status->st_rdev == (MEMORY_DEVICES << 8 | minor);
}

static const struct file_kind *with_status(const struct file_kind *kind, const struct stat *status)
{
    *kind->status = *status;
    return kind;
}

/* NULL if it is not open. */
static const struct file_kind *classify(int fd)
{
    struct stat status;
    if (sys(fstat, fd, &status) < 0)
        return NULL;
    if (input_is_file(status.st_dev, status.st_ino))
        return with_status(&file_input, &status);
    if (is_device(&status, DEVICE_NULL) && (sys(fcntl, fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return with_status(&file_null, &status);
    if (is_device(&status, DEVICE_RANDOM) || is_device(&status, DEVICE_URANDOM))
        return &file_random;
    return status.st_mode & S_IFMT ? &file_plain : &file_anonymous;
}

static void set_kind(int fd, const struct file_kind *kind)
{
    descriptors[fd].kind = kind;
    for (int count = descriptor_count; kind && count <= fd;)
        __atomic_compare_exchange_n(&descriptor_count, &count, fd + 1, true, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
}

void descriptors_init(void)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        const struct file_kind *kind = classify(fd);
        set_kind(fd, kind == &file_plain ? &file_output : kind);
    }
}

const struct file_kind *descriptor_kind(const struct thread *thread, int fd)
{
    struct descriptor *entry = entry_of(thread, fd);
    const struct file_kind *kind = entry ? entry->kind : NULL;
    if (kind || fd < 0)
        return kind ?: &file_plain;
    kind = classify(fd);
    if (entry && kind == &file_input)
        entry->offset = input_adopt(fd);
    if (entry)
        set_kind(fd, kind);
    return kind ?: &file_plain;
}

bool descriptor_settle(struct thread *thread, int fd, bool is_read)
{
    const struct file_kind *kind = descriptor_kind(thread, fd);
    return !kind->settle || kind->settle(thread, fd, is_read);
}

void descriptor_opened(const struct thread *thread, int fd, const struct file_kind *kind)
{
    struct descriptor *entry = entry_of(thread, fd);
    if (entry)
        set_kind(fd, kind);
    descriptor_journal_opened(fd);
}

int descriptor_socket_option(int fd, int option)
{
    int value = -1;
    sys(getsockopt, fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

static bool is_descriptor(const struct syscall *call, unsigned index)
{
    uint8_t role = call->row->roles[index];
    return role == ARG_FD || role == ARG_SOURCE_FD || role == ARG_FOLDER;
}

bool descriptors_are_hidden(const struct thread *thread, const struct syscall *call)
{
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
        const struct descriptor *entry = entry_of(thread, (int)call->arguments[i]);
        if (is_descriptor(call, i) && entry && entry->kind == &file_hidden)
            return true;
    }
    return false;
}

void descriptors_simplify_stat(const struct thread *thread, struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    const struct descriptor *entry = entry_of(thread, (int)arguments[0]);
    char first;
    if (call->number != SYS_newfstatat || (int)arguments[3] != AT_EMPTY_PATH || !entry ||
        !entry->kind || !entry->kind->status || !machine_copy(&first, (char *)arguments[1], 1) ||
        first)
        return;
    *call = (struct syscall){SYS_fstat, {arguments[0], arguments[2]}};
    own_call_mark(call->number, call->arguments);
}

long descriptors_pass(UNUSED struct thread *thread, const struct syscall *call)
{
    return machine_syscall_interruptible(call);
}

long descriptors_give_status(struct thread *thread, const struct syscall *call)
{
    const struct stat *status = descriptor_kind(thread, (int)call->arguments[0])->status;
    return machine_copy((void *)call->arguments[1], status, sizeof *status) ? 0 : -EFAULT;
}

long descriptors_perform(struct thread *thread, const struct syscall *call)
{
    const struct syscall_row *row = call->row;
    if (row->operation != FILE_OTHER) {
        syscall_handler own =
            descriptor_kind(thread, (int)call->arguments[0])->operations[row->operation];
        if (own)
            return own(thread, call);
    }
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        if ((row->roles[i] == ARG_FD || row->roles[i] == ARG_SOURCE_FD) &&
            !descriptor_settle(thread, (int)call->arguments[i], row->roles[i] == ARG_SOURCE_FD))
            return SYSCALL_STARTS_RUNS;
    return machine_syscall_interruptible(call);
}

/* What it has been given so far is written in each run, so it has to be there. */
static bool holds_back_start(const struct thread *thread, int fd)
{
    return agent.awaits_start && descriptor_kind(thread, fd) == &file_output && output_is_held();
}

static void forget(const struct thread *thread, int fd)
{
    struct descriptor *entry = entry_of(thread, fd);
    descriptor_journal_change(fd);
    if (entry)
        entry->kind = NULL;
}

long descriptors_close(struct thread *thread, const struct syscall *call)
{
    int fd = (int)call->arguments[0];
    if (holds_back_start(thread, fd))
        return SYSCALL_STARTS_RUNS;
    if (entry_of(thread, fd) && descriptor_journal_close_later(fd))
        return 0;
    forget(thread, fd);
    long result = machine_syscall_interruptible(call);
    if (result != SYSCALL_RESTART && entry_of(thread, fd))
        descriptors[fd].is_new = false;
    return result;
}

static void drop_copies(const struct syscall *call)
{
    journal_invalidate(RETIRE_SYSCALL, call->number);
    descriptor_journal_abandon();
}

long descriptors_close_range(struct thread *thread, const struct syscall *call)
{
    if (agent.awaits_start && call->arguments[0] <= STDERR_FILENO)
        return SYSCALL_STARTS_RUNS;
    uint32_t first = call->arguments[0], last = call->arguments[1], flags = call->arguments[2];
    if (first > last || (flags & ~(CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC)))
        return -EINVAL;
    if ((last >= DESCRIPTOR_LIMIT && descriptor_journal_has_high_ones()) ||
        ((flags & CLOSE_RANGE_UNSHARE) && agent.threaded))
        drop_copies(call);
    uint32_t end = MIN(last, DESCRIPTOR_LIMIT - 1U) + 1;
    for (uint32_t fd = first; fd < end; fd++) {
        const struct descriptor *entry = &descriptors[fd];
        if (entry->kind == &file_hidden || !(entry->kind || entry->kind_at_start))
            continue;
        if (flags & CLOSE_RANGE_CLOEXEC)
            descriptor_journal_alter((int)fd);
        else
            forget(thread, (int)fd);
    }
    /* The journal's copies stay. */
    for (uint32_t fd = first; fd < end; fd++) {
        if (descriptors[fd].kind != &file_hidden)
            continue;
        if (first < fd)
            sys(close_range, first, fd - 1, flags);
        first = fd + 1;
    }
    return first <= last ? sys(close_range, first, last, flags) : 0;
}

static long duplicate(struct thread *thread, const struct syscall *call)
{
    const struct file_kind *kind = descriptor_kind(thread, (int)call->arguments[0]);
    /* Two descriptors share an offset only in the kernel. */
    if (kind == &file_input && !descriptor_settle(thread, (int)call->arguments[0], false))
        return SYSCALL_STARTS_RUNS;
    descriptor_journal_settle();
    long result = machine_syscall_interruptible(call);
    if (result >= 0)
        descriptor_opened(thread, (int)result, kind);
    return result;
}

long descriptors_duplicate(struct thread *thread, const struct syscall *call)
{
    if (call->number != SYS_dup && holds_back_start(thread, (int)call->arguments[1]))
        return SYSCALL_STARTS_RUNS;
    descriptor_journal_settle();
    if (call->number != SYS_dup)
        descriptor_journal_change((int)call->arguments[1]);
    return duplicate(thread, call);
}

long descriptors_fcntl(struct thread *thread, const struct syscall *call)
{
    int command = (int)call->arguments[1];
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
        descriptor_journal_settle();
        if ((int)call->arguments[2] >= HIDDEN_BASE && descriptor_journal_has_copies())
            drop_copies(call);
        return duplicate(thread, call);
    }
    bool locks = command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK ||
                 command == F_OFD_SETLKW;
    if (agent.awaits_start && (locks || command == F_SETLEASE || command == F_SETOWN))
        return SYSCALL_STARTS_RUNS;
    if (command == F_SETFD || command == F_SETLK || command == F_SETLKW)
        descriptor_journal_alter((int)call->arguments[0]);
    return machine_syscall_interruptible(call);
}

/* A fork takes back only what a request does to the process. These families act on the file or
 * device alone, and give no descriptor. */
static bool leaves_process_alone(uint32_t request)
{
    enum {
        BLOCK_DEVICES = 0x12,
        SOCKETS = 0x89,
        FILE_SYSTEMS = 0x94,
        SOCKET_NAMESPACE = 0x894c,
    };
    const uint8_t families[] = {0,   'T', 'f',           'm',     'R',
                                'S', 'v', BLOCK_DEVICES, SOCKETS, FILE_SYSTEMS};
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        is_known |= _IOC_TYPE(request) == families[i];
    return is_known && request != TIOCSCTTY && request != TIOCNOTTY && request != TIOCGPTPEER &&
           request != SOCKET_NAMESPACE;
}

long descriptors_ioctl(struct thread *thread, const struct syscall *call)
{
    uint32_t request = call->arguments[1];
    if (request == FIOCLEX || request == FIONCLEX)
        descriptor_journal_alter((int)call->arguments[0]);
    long result = descriptors_perform(thread, call);
    if (result >= 0 && !leaves_process_alone(request))
        drop_copies(call);
    return result;
}

/* The kernel has just written the message. */
static void note_passed(const struct thread *thread, const struct msghdr *message)
{
    enum {
        PASSED_PIDFD = 4
    };
    for (size_t at = 0; at + sizeof(struct cmsghdr) <= message->msg_controllen;) {
        const struct cmsghdr *part = (const struct cmsghdr *)((char *)message->msg_control + at);
        const int *passed = (const int *)CMSG_DATA(part);
        bool has_descriptors = part->cmsg_level == SOL_SOCKET &&
                               (part->cmsg_type == SCM_RIGHTS || part->cmsg_type == PASSED_PIDFD);
        for (size_t i = 0; has_descriptors && CMSG_LEN((i + 1) * sizeof *passed) <= part->cmsg_len;
             i++)
            descriptor_opened(thread, passed[i], NULL);
        at += MAX(CMSG_ALIGN(part->cmsg_len), sizeof *part);
    }
}

void descriptors_note_new(const struct thread *thread, const struct syscall *call, long result)
{
    const uint64_t *pair = syscall_argument(call, ARG_FD_PAIR);
    if (call->number == SYS_recvmsg) {
        note_passed(thread, (const struct msghdr *)call->arguments[1]);
    } else if (call->number == SYS_recvmmsg) {
        for (long i = 0; i < result; i++)
            note_passed(thread, &((const struct mmsghdr *)call->arguments[1])[i].msg_hdr);
    } else if (pair) {
        for (unsigned i = 0; i < 2; i++)
            descriptor_opened(thread, ((const int *)*pair)[i], NULL);
    } else {
        descriptor_opened(thread, (int)result, NULL);
    }
}

/* /proc/self/fd would show the copies. */
long descriptors_list_folder(UNUSED struct thread *thread, const struct syscall *call)
{
    struct statfs folder;
    descriptor_journal_settle();
    if (descriptor_journal_has_copies() && sys(fstatfs, call->arguments[0], &folder) == 0 &&
        folder.f_type == PROC_SUPER_MAGIC)
        drop_copies(call);
    return machine_syscall_interruptible(call);
}

long descriptors_change_folder(UNUSED struct thread *thread, const struct syscall *call)
{
    descriptor_journal_change_folder();
    return machine_syscall_interruptible(call);
}

long buffers_visit(const struct syscall *call, size_t limit, piece_visitor visit, void *context)
{
    const uint64_t *buffer = syscall_argument(call, ARG_BUFFER);
    const uint64_t *vector = syscall_argument(call, ARG_VECTOR);
    uint64_t count = vector ? vector[1] : 1;
    size_t done = 0;
    if (count > UIO_MAXIOV)
        return -EINVAL;
    for (uint64_t i = 0; i < count && done < limit; i++) {
        struct iovec piece = {buffer ? (void *)buffer[0] : NULL, buffer ? buffer[1] : 0};
        if (vector && !machine_copy(&piece, (struct iovec *)vector[0] + i, sizeof piece))
            return -EFAULT;
        if ((ssize_t)piece.iov_len < 0)
            return vector ? -EINVAL : -EFAULT;
        size_t size = MIN(piece.iov_len, limit - done);
        if (size && !visit(context, piece.iov_base, size))
            return done ? (long)done : -EFAULT;
        done += size;
    }
    return (long)done;
}

bool buffers_ignore_piece(UNUSED void *context, UNUSED uint8_t *bytes, UNUSED size_t size)
{
    return true;
}
