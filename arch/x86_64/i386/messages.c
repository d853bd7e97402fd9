/* sendmsg, recvmsg and their batches. Control messages have a shorter header on i386, and are
 * aligned to 4 bytes. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "arch/x86_64/i386/calls.h"

/* struct mmsghdr. A struct msghdr lacks the last field. */
struct narrow_message {
    uint32_t name, name_size, vector, vector_count, controls, controls_size, flags;
    uint32_t length;
};

struct narrow_control {
    uint32_t length;
    int32_t level, type;
};

enum {
    /* More than any kind of socket adds to one message. */
    LARGEST_RECEIVED_CONTROLS = 16 * KIB,
    PASSED_PIDFD = 4,
};

static bool is_batch(const struct syscall *call)
{
    return call->number == SYS_sendmmsg || call->number == SYS_recvmmsg;
}

static bool receives(const struct syscall *call)
{
    return call->number == SYS_recvmsg || call->number == SYS_recvmmsg;
}

/* What has come from the program, for the way back. */
struct given_messages {
    uint64_t address;
    struct narrow_message messages[];
};

/* ---- To the kernel ---- */

static long widen_controls(struct compat_call *compat, const struct narrow_message *narrow,
                           struct msghdr *wide)
{
    wide->msg_control = (void *)compat->area.start;
    for (size_t at = 0; at < narrow->controls_size;) {
        struct narrow_control head;
        const char *from = (const char *)(narrow->controls + at);
        if (narrow->controls_size - at < sizeof head)
            return -EINVAL;
        if (!machine_copy(&head, from, sizeof head))
            return -EFAULT;
        if (head.length < sizeof head || head.length > narrow->controls_size - at)
            return -EINVAL;
        size_t size = head.length - sizeof head;
        struct cmsghdr *part = convert_take(compat, CMSG_SPACE(size));
        if (!part)
            return -ENOBUFS;
        *part = (struct cmsghdr){CMSG_LEN(size), head.level, head.type};
        if (!machine_copy(CMSG_DATA(part), from + sizeof head, size))
            return -EFAULT;
        wide->msg_controllen += CMSG_SPACE(size);
        at += ALIGN_UP(head.length, sizeof(uint32_t));
    }
    return 0;
}

/* No control message is more than twice as long when it is wide. */
static long make_room_for_controls(struct compat_call *compat, const struct narrow_message *narrow,
                                   struct msghdr *wide)
{
    if (!narrow->controls)
        return 0;
    wide->msg_controllen = MIN(2 * (size_t)narrow->controls_size, LARGEST_RECEIVED_CONTROLS);
    wide->msg_control = convert_take(compat, wide->msg_controllen);
    return wide->msg_control ? 0 : -ENOBUFS;
}

static long widen_message(struct compat_call *compat, const struct syscall *call, size_t index,
                          struct msghdr *wide)
{
    struct given_messages *given = (struct given_messages *)compat->kept;
    struct narrow_message *narrow = &given->messages[index];
    if (!machine_copy(narrow, (void *)(given->address + index * sizeof *narrow),
                      offsetof(struct narrow_message, length)))
        return -EFAULT;
    uint64_t vector = convert_vector(compat, narrow->vector, narrow->vector_count);
    *wide =
        (struct msghdr){(void *)(uint64_t)narrow->name, narrow->name_size, (struct iovec *)vector,
                        narrow->vector_count, .msg_flags = (int)narrow->flags};
    return receives(call) ? make_room_for_controls(compat, narrow, wide)
                          : widen_controls(compat, narrow, wide);
}

/* ---- Back to the program ---- */

static bool has_long_times(const struct cmsghdr *part)
{
    return part->cmsg_level == SOL_SOCKET &&
           (part->cmsg_type == SO_TIMESTAMP || part->cmsg_type == SO_TIMESTAMPNS ||
            part->cmsg_type == SO_TIMESTAMPING);
}

static bool has_descriptors(const struct cmsghdr *part)
{
    return part->cmsg_level == SOL_SOCKET &&
           (part->cmsg_type == SCM_RIGHTS || part->cmsg_type == PASSED_PIDFD);
}

/* In place. Gives the size of its data. */
static size_t narrow_control_data(struct cmsghdr *part)
{
    size_t size = part->cmsg_len - CMSG_LEN(0);
    if (!has_long_times(part))
        return size;
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        ((uint32_t *)CMSG_DATA(part))[i] = ((uint64_t *)CMSG_DATA(part))[i];
    return size / 2;
}

/* The kernel would not have installed those that the program has no room for. */
static size_t close_surplus(const struct cmsghdr *part, size_t size, size_t room)
{
    const int *passed = (const int *)CMSG_DATA(part);
    for (size_t i = room / sizeof *passed; i < size / sizeof *passed; i++)
        machine_syscall(SYS_close, passed[i], 0, 0, 0, 0, OWN_CALL_ARGUMENT);
    return ALIGN_DOWN(room, sizeof *passed);
}

/* Sets the size of the message's controls, and MSG_CTRUNC. */
static bool give_controls(struct narrow_message *narrow, const struct msghdr *wide)
{
    size_t used = 0;
    for (size_t at = 0; at + sizeof(struct cmsghdr) <= wide->msg_controllen;) {
        struct cmsghdr *part = (struct cmsghdr *)((char *)wide->msg_control + at);
        at += CMSG_ALIGN(part->cmsg_len);
        size_t size = narrow_control_data(part), left = narrow->controls_size - used;
        struct narrow_control head = {0, part->cmsg_level, part->cmsg_type};
        size_t kept = MIN(size, left - MIN(left, sizeof head));
        if (has_descriptors(part))
            kept = close_surplus(part, size, kept);
        narrow->flags |= left < sizeof head + size ? MSG_CTRUNC : 0;
        if (left < sizeof head || (has_descriptors(part) && !kept))
            continue;
        head.length = sizeof head + kept;
        if (!convert_give(narrow->controls + used, &head, sizeof head) ||
            !convert_give(narrow->controls + used + sizeof head, CMSG_DATA(part), kept))
            return false;
        used += MIN(ALIGN_UP(head.length, sizeof(uint32_t)), left);
    }
    narrow->controls_size = used;
    return true;
}

static long give_messages(struct compat_call *compat, const struct syscall *call, long result)
{
    struct given_messages *given = (struct given_messages *)compat->kept;
    const struct mmsghdr *wide = (const struct mmsghdr *)call->arguments[1];
    size_t start = receives(call) ? 0 : offsetof(struct narrow_message, length);
    size_t end = is_batch(call) ? sizeof *given->messages : offsetof(struct narrow_message, length);
    for (long i = 0; i < (is_batch(call) ? result : 1); i++) {
        struct narrow_message *narrow = &given->messages[i];
        narrow->name_size = wide[i].msg_hdr.msg_namelen;
        narrow->flags = wide[i].msg_hdr.msg_flags;
        narrow->length = wide[i].msg_len;
        if ((receives(call) && !give_controls(narrow, &wide[i].msg_hdr)) ||
            !convert_give(given->address + i * sizeof *narrow + start, (char *)narrow + start,
                          end - start))
            return -EFAULT;
    }
    return result;
}

/* A batch ends before a message that cannot be widened. The next call then begins with it. */
long adapt_messages(struct compat_call *compat, struct syscall *call)
{
    size_t count = is_batch(call) ? MIN(call->arguments[2], UIO_MAXIOV) : 1, done = 0;
    struct given_messages *given =
        convert_take(compat, sizeof *given + count * sizeof *given->messages);
    struct mmsghdr *wide = convert_take(compat, count * sizeof *wide);
    given->address = call->arguments[1];
    compat->kept = (uint64_t)given;
    compat->finish = give_messages;
    const size_t largest_vector = UIO_MAXIOV * sizeof(struct iovec);
    for (; done < count && compat->area.end - compat->area.start >= largest_vector; done++) {
        long result = widen_message(compat, call, done, &wide[done].msg_hdr);
        if (result < 0 && !done)
            return result;
        if (result < 0)
            break;
    }
    call->arguments[1] = (uint64_t)wide;
    if (is_batch(call))
        call->arguments[2] = done;
    return 0;
}
