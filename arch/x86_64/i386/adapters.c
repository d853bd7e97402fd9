/* Calls that take more than a row: those that stand for several, those whose arguments depend on a
 * command, and the forerunners of today's. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/ipc.h>
#include <linux/net.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "arch/x86_64/i386/calls.h"

/* Gives the address of a copy. */
static uint64_t keep(struct compat_call *compat, const void *value, size_t size)
{
    return (uint64_t)memcpy(convert_take(compat, size), value, size);
}

/* Makes it the 32-bit call with this number, whose arguments lie at `address`. */
static bool read_arguments(struct syscall *call, long number, uint64_t address, size_t count)
{
    uint32_t given[SYSCALL_ARGUMENTS] = {0};
    bool is_readable = machine_copy(given, (void *)address, count * sizeof *given);
    *call = (struct syscall){number, {given[0], given[1], given[2], given[3], given[4], given[5]}};
    return is_readable;
}

/* ---- Calls that stand for others ---- */

long adapt_socketcall(struct compat_call *compat, struct syscall *call)
{
    static const struct {
        short number, count;
    } calls[] = {
        [SYS_SOCKET] = {I386_socket, 3},
        [SYS_BIND] = {I386_bind, 3},
        [SYS_CONNECT] = {I386_connect, 3},
        [SYS_LISTEN] = {I386_listen, 2},
        [SYS_ACCEPT] = {I386_accept4, 3},
        [SYS_GETSOCKNAME] = {I386_getsockname, 3},
        [SYS_GETPEERNAME] = {I386_getpeername, 3},
        [SYS_SOCKETPAIR] = {I386_socketpair, 4},
        [SYS_SEND] = {I386_sendto, 4},
        [SYS_RECV] = {I386_recvfrom, 4},
        [SYS_SENDTO] = {I386_sendto, 6},
        [SYS_RECVFROM] = {I386_recvfrom, 6},
        [SYS_SHUTDOWN] = {I386_shutdown, 2},
        [SYS_SETSOCKOPT] = {I386_setsockopt, 5},
        [SYS_GETSOCKOPT] = {I386_getsockopt, 5},
        [SYS_SENDMSG] = {I386_sendmsg, 3},
        [SYS_RECVMSG] = {I386_recvmsg, 3},
        [SYS_ACCEPT4] = {I386_accept4, 4},
        [SYS_RECVMMSG] = {I386_recvmmsg, 5},
        [SYS_SENDMMSG] = {I386_sendmmsg, 4},
    };
    uint64_t which = call->arguments[0];
    if (!which || which >= COUNT_OF(calls))
        return -EINVAL;
    return read_arguments(call, calls[which].number, call->arguments[1], calls[which].count)
               ? compat_widen(compat, call)
               : -EFAULT;
}

/* Its arguments are the call, three numbers, a pointer, and one more. */
long adapt_ipc(struct compat_call *compat, struct syscall *call)
{
    static const short unknown_to_agent[] = {
        [SEMGET] = SYS_semget, [SEMCTL] = SYS_semctl, [MSGSND] = SYS_msgsnd,
        [MSGRCV] = SYS_msgrcv, [MSGGET] = SYS_msgget, [MSGCTL] = SYS_msgctl,
        [SHMAT] = SYS_shmat,   [SHMGET] = SYS_shmget, [SHMCTL] = SYS_shmctl,
    };
    const uint64_t *given = call->arguments;
    uint16_t which = given[0];
    if (which == SEMOP || which == SEMTIMEDOP) {
        uint64_t limit = which == SEMOP ? 0 : convert_struct(compat, given[5], IN(TIME));
        *call = (struct syscall){SYS_semtimedop, {given[1], given[4], given[2], limit}};
    } else if (which == SHMDT) {
        *call = (struct syscall){SYS_shmdt, {given[4]}};
    } else if (which < COUNT_OF(unknown_to_agent) && unknown_to_agent[which]) {
        call->number = unknown_to_agent[which];
        call->compat_number = I386_ipc;
    } else {
        return -ENOSYS;
    }
    return 0;
}

long adapt_old_select(struct compat_call *compat, struct syscall *call)
{
    return read_arguments(call, I386__newselect, call->arguments[0], 5) ? compat_widen(compat, call)
                                                                        : -EFAULT;
}

long adapt_old_mmap(struct compat_call *compat, struct syscall *call)
{
    if (!read_arguments(call, I386_mmap2, call->arguments[0], 6))
        return -EFAULT;
    if (call->arguments[5] % (1 << MMAP2_OFFSET_BITS))
        return -EINVAL;
    call->arguments[5] >>= MMAP2_OFFSET_BITS;
    return compat_widen(compat, call);
}

long adapt_mmap2(UNUSED struct compat_call *compat, struct syscall *call)
{
    call->arguments[5] <<= MMAP2_OFFSET_BITS;
    return 0;
}

/* ---- Arguments that depend on a command ---- */

enum {
    NARROW_F_GETLK64 = 12,
    NARROW_F_SETLKW64 = 14,
};

static bool locks_process(uint64_t command)
{
    return command >= F_GETLK && command <= F_SETLKW;
}

static bool locks_large(uint64_t command)
{
    return (command >= NARROW_F_GETLK64 && command <= NARROW_F_SETLKW64) ||
           (command >= F_OFD_GETLK && command <= F_OFD_SETLKW);
}

long adapt_fcntl(struct compat_call *compat, struct syscall *call)
{
    uint64_t *command = &call->arguments[1], *lock = &call->arguments[2];
    if (locks_process(*command) || locks_large(*command))
        *lock =
            convert_struct(compat, *lock, locks_large(*command) ? IN_OUT(LOCK64) : IN_OUT(LOCK));
    if (*command >= NARROW_F_GETLK64 && *command <= NARROW_F_SETLKW64)
        *command += F_GETLK - NARROW_F_GETLK64;
    return 0;
}

static void convert_futex_limit(struct compat_call *compat, struct syscall *call, uint8_t kind)
{
    int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
    if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
        command == FUTEX_LOCK_PI2 || command == FUTEX_WAIT_REQUEUE_PI)
        call->arguments[3] = convert_struct(compat, call->arguments[3], kind);
}

long adapt_futex(struct compat_call *compat, struct syscall *call)
{
    convert_futex_limit(compat, call, IN(TIME));
    return 0;
}

long adapt_futex_time64(struct compat_call *compat, struct syscall *call)
{
    convert_futex_limit(compat, call, IN(TIME64));
    return 0;
}

long adapt_prctl(struct compat_call *compat, struct syscall *call)
{
    if (call->arguments[0] == PR_SET_SECCOMP && call->arguments[1] == SECCOMP_MODE_FILTER)
        call->arguments[2] = convert_struct(compat, call->arguments[2], IN(FILTER));
    return 0;
}

long adapt_seccomp(struct compat_call *compat, struct syscall *call)
{
    if (call->arguments[0] == SECCOMP_SET_MODE_FILTER)
        call->arguments[2] = convert_struct(compat, call->arguments[2], IN(FILTER));
    return 0;
}

/* The agent reads only the time limits. */
long adapt_setsockopt(struct compat_call *compat, struct syscall *call)
{
    uint64_t *option = &call->arguments[2], *value = option + 1, *size = option + 2;
    if (call->arguments[1] != SOL_SOCKET)
        return 0;
    if (*option == SO_RCVTIMEO_NEW || *option == SO_SNDTIMEO_NEW) {
        *option = *option == SO_RCVTIMEO_NEW ? SO_RCVTIMEO_OLD : SO_SNDTIMEO_OLD;
        call->compat_number = 0;
    } else if ((*option == SO_RCVTIMEO_OLD || *option == SO_SNDTIMEO_OLD) &&
               (int)*size >= (int)layout_measure(LAYOUT_TIME).narrow) {
        *value = convert_struct(compat, *value, IN(TIME));
        *size = sizeof(struct timeval);
        call->compat_number = 0;
    }
    return 0;
}

/* ---- Files ---- */

/* The 64-bit call is faster, and differs only in that it adds this flag. */
long adapt_open(UNUSED struct compat_call *compat, struct syscall *call)
{
    const uint64_t large_file = 0100000;
    if (call->arguments[call->number == SYS_openat ? 2 : 1] & large_file)
        call->compat_number = 0;
    return 0;
}

static long give_offset(struct compat_call *compat, UNUSED const struct syscall *call, long result)
{
    return machine_copy((void *)compat->result_at, &result, sizeof result) ? 0 : -EFAULT;
}

long adapt_llseek(struct compat_call *compat, struct syscall *call)
{
    const uint64_t *given = call->arguments;
    compat->result_at = given[3];
    compat->finish = give_offset;
    *call = (struct syscall){SYS_lseek, {given[0], given[1] << 32 | given[2], given[4]}};
    return 0;
}

struct wide_entry {
    uint64_t inode, offset;
    uint16_t size;
    uint8_t type;
    char name[];
};

/* Its last byte is the type. */
struct narrow_entry {
    uint32_t inode, offset;
    uint16_t size;
    char name[];
};

enum {
    /* A wide entry is 8 or 12 bytes longer. So with this much more room, the first comes whenever
     * it would natively, and only that one may not fit. */
    ENTRY_GROWTH = 12,
    LARGEST_LISTING = 64 * KIB,
};

static long give_entries(struct compat_call *compat, const struct syscall *call, long result)
{
    size_t used = 0;
    for (long at = 0; at < result;) {
        const struct wide_entry *wide = (const struct wide_entry *)(call->arguments[1] + at);
        /* Volatile, or the compiler would call the C library for this. */
        volatile size_t length = 0;
        while (wide->name[length])
            length++;
        const size_t head = offsetof(struct narrow_entry, name);
        struct narrow_entry narrow = {wide->inode, wide->offset, ALIGN_UP(head + length + 2, 4)};
        uint64_t to = compat->kept + used;
        if (used + narrow.size + ENTRY_GROWTH > call->arguments[2])
            return -EINVAL;
        if (wide->inode > UINT32_MAX)
            return -EOVERFLOW;
        if (!convert_give(to, &narrow, head) || !convert_give(to + head, wide->name, length + 1) ||
            !convert_give(to + narrow.size - 1, &wide->type, 1))
            return -EFAULT;
        used += narrow.size;
        at += wide->size;
    }
    return (long)used;
}

long adapt_getdents(struct compat_call *compat, struct syscall *call)
{
    compat->kept = call->arguments[1];
    compat->finish = give_entries;
    call->arguments[2] = MIN(call->arguments[2] + ENTRY_GROWTH, LARGEST_LISTING);
    call->arguments[1] = (uint64_t)convert_take(compat, call->arguments[2]);
    call->compat_number = I386_getdents64;
    return 0;
}

/* ---- Calls from the time of 32 signals ---- */

static long give_old_handler(UNUSED struct compat_call *compat, const struct syscall *call,
                             UNUSED long result)
{
    return (long)((const struct kernel_sigaction *)call->arguments[2])->handler;
}

long adapt_signal(struct compat_call *compat, struct syscall *call)
{
    struct kernel_sigaction action = {call->arguments[1], (uint32_t)(SA_RESETHAND | SA_NODEFER)};
    call->arguments[1] = keep(compat, &action, sizeof action);
    call->arguments[2] = (uint64_t)convert_take(compat, sizeof action);
    compat->finish = give_old_handler;
    return 0;
}

static long give_old_mask(struct compat_call *compat, UNUSED const struct syscall *call,
                          UNUSED long result)
{
    return (uint32_t)compat->signal_mask;
}

long adapt_sgetmask(struct compat_call *compat, UNUSED struct syscall *call)
{
    compat->finish = give_old_mask;
    return 0;
}

long adapt_ssetmask(struct compat_call *compat, struct syscall *call)
{
    call->arguments[0] = SIG_SETMASK;
    call->arguments[1] = keep(compat, &call->arguments[1], sizeof(uint64_t));
    return adapt_sgetmask(compat, call);
}

/* It leaves the other 32 signals as they are. */
long adapt_sigprocmask(struct compat_call *compat, struct syscall *call)
{
    uint64_t wanted = call->arguments[1];
    if (call->arguments[0] == SIG_SETMASK && wanted && wanted != FAULTING_ADDRESS)
        *(uint64_t *)wanted |= compat->signal_mask >> 32 << 32;
    return 0;
}

long adapt_sigpending(UNUSED struct compat_call *compat, struct syscall *call)
{
    call->arguments[1] = sizeof(uint32_t);
    return 0;
}

/* The mask itself is the third argument. */
long adapt_sigsuspend(struct compat_call *compat, struct syscall *call)
{
    call->arguments[0] = keep(compat, &call->arguments[2], sizeof(uint64_t));
    call->arguments[1] = sizeof(uint64_t);
    return 0;
}
