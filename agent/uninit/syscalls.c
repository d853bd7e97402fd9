/* What system calls read and write. A write that went unseen would be a false alarm later, so a
 * call that is not known here clears every mark. */
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/utsname.h>

#include "agent/uninit/internal.h"

enum {
    WORD = sizeof(uint64_t),
    INT = sizeof(int),
    TIME = sizeof(struct timespec),
    KERNEL_TERMIOS = 36,
    /* In place of a size: */
    BY_RESULT = UINT16_MAX,
    BY_NEXT = UINT16_MAX - 1,    /* the next argument is the size */
    BY_POINTER = UINT16_MAX - 2, /* the next argument holds it */
};

/* How many bytes a call may write at each argument. */
struct outputs {
    bool is_known;
    uint16_t sizes[SYSCALL_ARGUMENTS];
};

#define WRITES(name, ...) [SYS_##name] = {true, {__VA_ARGS__}}
#define NONE(name) WRITES(name, 0)

// clang-format off
/* The roles of a call's row say the rest: its struct stat, its pair of descriptors. */
static const struct outputs outputs[] = {
    WRITES(read, [1] = BY_RESULT), WRITES(pread64, [1] = BY_RESULT),
    WRITES(getdents, [1] = BY_RESULT), WRITES(getdents64, [1] = BY_RESULT),
    WRITES(readlink, [1] = BY_RESULT), WRITES(readlinkat, [2] = BY_RESULT),
    WRITES(getcwd, BY_RESULT), WRITES(getrandom, BY_RESULT),
    WRITES(getxattr, [2] = BY_NEXT), WRITES(lgetxattr, [2] = BY_NEXT),
    WRITES(fgetxattr, [2] = BY_NEXT), WRITES(sched_getaffinity, [2] = BY_RESULT),
    WRITES(recvfrom, [1] = BY_RESULT, [4] = BY_POINTER), WRITES(accept, [1] = BY_POINTER),
    WRITES(accept4, [1] = BY_POINTER), WRITES(getsockname, [1] = BY_POINTER),
    WRITES(getpeername, [1] = BY_POINTER), WRITES(getsockopt, [3] = BY_POINTER),
    WRITES(statfs, [1] = sizeof(struct statfs)), WRITES(fstatfs, [1] = sizeof(struct statfs)),
    WRITES(uname, sizeof(struct utsname)), WRITES(sysinfo, sizeof(struct sysinfo)),
    WRITES(times, sizeof(struct tms)), WRITES(getrusage, [1] = sizeof(struct rusage)),
    WRITES(getrlimit, [1] = 2 * WORD), WRITES(prlimit64, [3] = 2 * WORD),
    WRITES(time, WORD), WRITES(gettimeofday, TIME, WORD), WRITES(clock_gettime, [1] = TIME),
    WRITES(clock_getres, [1] = TIME), WRITES(nanosleep, [1] = TIME),
    WRITES(clock_nanosleep, [3] = TIME), WRITES(setitimer, [2] = 2 * TIME),
    WRITES(getitimer, [1] = 2 * TIME), WRITES(timerfd_settime, [3] = 2 * TIME),
    WRITES(rt_sigaction, [2] = sizeof(struct kernel_sigaction)), WRITES(rt_sigprocmask, [2] = WORD),
    WRITES(sigaltstack, [1] = sizeof(stack_t)), WRITES(rt_sigpending, WORD),
    WRITES(rt_sigtimedwait, [1] = sizeof(siginfo_t)),
    WRITES(wait4, [1] = INT, [3] = sizeof(struct rusage)),
    WRITES(waitid, [2] = sizeof(siginfo_t), [4] = sizeof(struct rusage)),
    WRITES(getresuid, INT, INT, INT), WRITES(getresgid, INT, INT, INT), WRITES(getcpu, INT, INT),
    WRITES(select, 0, sizeof(fd_set), sizeof(fd_set), sizeof(fd_set)),
    WRITES(pselect6, 0, sizeof(fd_set), sizeof(fd_set), sizeof(fd_set)),
    WRITES(clone, [2] = INT, [3] = INT), WRITES(rseq, BY_NEXT),
    NONE(stat), NONE(fstat), NONE(lstat), NONE(newfstatat), NONE(statx), NONE(pipe), NONE(pipe2),
    NONE(socketpair), NONE(write), NONE(writev), NONE(pwrite64), NONE(pwritev), NONE(lseek),
    NONE(open), NONE(openat), NONE(openat2), NONE(creat), NONE(close), NONE(close_range), NONE(dup),
    NONE(dup2), NONE(dup3), NONE(access), NONE(faccessat), NONE(faccessat2), NONE(fadvise64),
    NONE(flock), NONE(fsync), NONE(fdatasync), NONE(ftruncate), NONE(truncate), NONE(fallocate),
    NONE(chmod), NONE(fchmod), NONE(fchmodat), NONE(chown), NONE(fchown), NONE(fchownat),
    NONE(utimensat), NONE(unlink), NONE(unlinkat), NONE(mkdir), NONE(mkdirat), NONE(rmdir),
    NONE(rename), NONE(renameat), NONE(renameat2), NONE(link), NONE(linkat), NONE(symlink),
    NONE(symlinkat), NONE(chdir), NONE(fchdir), NONE(umask), NONE(memfd_create), NONE(eventfd2),
    NONE(epoll_create), NONE(epoll_create1), NONE(epoll_ctl), NONE(timerfd_create), NONE(socket),
    NONE(bind), NONE(listen), NONE(connect), NONE(shutdown), NONE(setsockopt), NONE(sendto),
    NONE(sendmsg), NONE(mprotect), NONE(mlock), NONE(munlock), NONE(msync), NONE(membarrier),
    NONE(sched_yield), NONE(alarm), NONE(pause), NONE(rt_sigsuspend), NONE(kill), NONE(tkill),
    NONE(tgkill), NONE(fork), NONE(vfork), NONE(execve), NONE(set_tid_address),
    NONE(set_robust_list), NONE(setrlimit), NONE(getpid), NONE(gettid), NONE(getppid), NONE(getuid),
    NONE(geteuid), NONE(getgid), NONE(getegid), NONE(getpgrp), NONE(getpgid), NONE(setpgid),
    NONE(setsid), NONE(setuid), NONE(setgid), NONE(getpriority), NONE(setpriority),
};
// clang-format on

static uint64_t load(uint64_t address, unsigned size)
{
    uint64_t bits = 0;
    machine_load(address, size, &bits);
    return bits;
}

/* Calls `visit` for the first `size` bytes of an array of struct iovec. */
static void each_piece(uint64_t vector, uint64_t count, uint64_t size,
                       void (*visit)(uint64_t address, uint64_t size))
{
    struct iovec piece;
    for (uint64_t i = 0; i < MIN(count, IOV_MAX) && size &&
                         machine_copy(&piece, (struct iovec *)vector + i, sizeof piece);
         i++, size -= MIN(size, piece.iov_len))
        visit((uint64_t)piece.iov_base, MIN(size, piece.iov_len));
}

/* ---- What the kernel reads ---- */

static void use(uint64_t origin)
{
    if (origin)
        marks_report(machine_head(), HEAP_USE_SYSCALL, origin);
}

static void use_memory(uint64_t address, uint64_t size)
{
    use(marks_search(address, size));
}

static void use_argument(unsigned index, unsigned size)
{
    use(machine_marks_origin(machine_head(), machine_syscall_register(index), size));
}

static void use_path(uint64_t address)
{
    for (uint64_t end = address + PATH_MAX; address && address < end; address++) {
        use_memory(address, 1);
        if (!load(address, 1))
            return;
    }
}

static void use_by_role(const struct syscall *call, const struct syscall_row *row, unsigned index)
{
    const uint64_t *given = call->arguments + index;
    bool sends = row->operation == FILE_WRITE || call->number == SYS_sendto;
    struct msghdr message;
    switch (row->roles[index]) {
    case ARG_FD:
    case ARG_SOURCE_FD:
    case ARG_PROCESS:
    case ARG_SIGNAL:
    case ARG_OPEN_FLAGS:
    case ARG_OFFSET:
        use_argument(index, INT);
        break;
    case ARG_PATH:
        use_argument(index, WORD);
        use_path(*given);
        break;
    case ARG_BUFFER:
    case ARG_VECTOR:
        use_argument(index, WORD);
        use_argument(index + 1, INT);
        if (sends && row->roles[index] == ARG_BUFFER)
            use_memory(given[0], given[1]);
        else if (sends)
            each_piece(given[0], (uint32_t)given[1], UINT64_MAX, use_memory);
        break;
    case ARG_MESSAGE:
        if (machine_copy(&message, (void *)*given, sizeof message))
            each_piece((uint64_t)message.msg_iov, message.msg_iovlen, UINT64_MAX, use_memory);
        break;
    default:
        break;
    }
}

void uninit_begin_syscall(struct thread *thread, const struct syscall *call)
{
    if (!agent.boot->keeps_marks)
        return;
    const struct syscall_row *row = syscall_row(call->number);
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
        use_by_role(call, row, i);
    if (call->number == SYS_exit_group || call->number == SYS_exit)
        use_argument(0, 1);
    else if (call->number == SYS_lseek || call->number == SYS_mmap || call->number == SYS_ftruncate)
        use_argument(1, WORD);
    machine_marks_enter_kernel(&thread->head);
}

/* ---- What it writes ---- */

static void clear_outputs(const struct syscall *call, const struct outputs *known, uint64_t count)
{
    const uint64_t *given = call->arguments;
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
        uint64_t size = known->sizes[i];
        if (size == BY_RESULT)
            size = count;
        else if (size == BY_NEXT)
            size = given[i + 1];
        else if (size == BY_POINTER)
            size = load(given[i + 1], INT);
        else if (call->row->roles[i] == ARG_STAT)
            size = sizeof(struct stat);
        else if (call->row->roles[i] == ARG_STATX)
            size = sizeof(struct statx);
        else if (call->row->roles[i] == ARG_FD_PAIR)
            size = 2 * (uint64_t)INT;
        if (given[i])
            marks_clear(given[i], size);
    }
}

static void clear_message(uint64_t address, uint64_t count)
{
    struct msghdr message;
    if (!machine_copy(&message, (void *)address, sizeof message))
        return;
    marks_clear(address, sizeof message);
    marks_clear((uint64_t)message.msg_name, message.msg_name ? message.msg_namelen : 0);
    marks_clear((uint64_t)message.msg_control, message.msg_control ? message.msg_controllen : 0);
    each_piece((uint64_t)message.msg_iov, message.msg_iovlen, count, marks_clear);
}

/* False for any other call. */
static bool finish_mapping(const struct syscall *call, uint64_t result)
{
    static uint64_t heap_end;
    const uint64_t *given = call->arguments;
    switch (call->number) {
    case SYS_mmap:
        marks_clear(result, ALIGN_UP(given[1], agent.boot->page_size));
        return true;
    case SYS_mremap:
        marks_clear(result, ALIGN_UP(given[2], agent.boot->page_size));
        return true;
    case SYS_munmap:
    case SYS_madvise:
        if (call->number == SYS_munmap || given[2] == MADV_DONTNEED || given[2] == MADV_FREE)
            marks_clear(given[0], ALIGN_UP(given[1], agent.boot->page_size));
        return true;
    case SYS_brk:
        if (result < heap_end)
            marks_clear(result, heap_end - result);
        heap_end = result;
        return true;
    default:
        return false;
    }
}

static bool finish_control(uint32_t request, uint64_t address)
{
    if (request == TCGETS)
        marks_clear(address, KERNEL_TERMIOS);
    else if (request == TIOCGWINSZ)
        marks_clear(address, sizeof(struct winsize));
    else if (request == FIONREAD || request == TIOCGPGRP)
        marks_clear(address, INT);
    else
        return request == FIONBIO || request == FIOCLEX || request == TCSETS;
    return true;
}

/* Those whose output takes more than a row. False if it is not known. */
static bool finish_other(const struct syscall *call, uint64_t result)
{
    const uint64_t *given = call->arguments;
    uint32_t command = given[1];
    switch (call->number) {
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
        each_piece(given[1], (uint32_t)given[2], result, marks_clear);
        return true;
    case SYS_recvmsg:
        clear_message(given[1], result);
        return true;
    case SYS_poll:
    case SYS_ppoll:
        marks_clear(given[0], command * sizeof(struct pollfd));
        return true;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        marks_clear(given[1], result * sizeof(struct epoll_event));
        return true;
    case SYS_getgroups:
        marks_clear(given[1], result * sizeof(gid_t));
        return true;
    case SYS_ioctl:
        return finish_control(command, given[2]);
    case SYS_fcntl:
        return command <= F_SETFL || command == F_SETLK || command == F_SETLKW ||
               command == F_DUPFD_CLOEXEC;
    case SYS_futex:
        return (command & FUTEX_CMD_MASK) != FUTEX_WAKE_OP;
    case SYS_prctl:
        return given[0] == PR_SET_NAME || given[0] == PR_CAPBSET_READ;
    case SYS_clone3:
        /* Its pidfd, child_tid and parent_tid. */
        for (uint64_t field = 1; field <= 3; field++)
            marks_clear(load(given[0] + field * WORD, WORD), INT);
        return true;
    case SYS_arch_prctl:
        machine_labels_start(machine_head());
        marks_clear(given[1], WORD);
        return true;
    case SYS_io_setup:
    case SYS_io_uring_setup:
        return uninit_is_blind = true;
    default:
        return finish_mapping(call, result);
    }
}

void uninit_finish_syscall(const struct syscall *call, long result)
{
    if (!agent.boot->keeps_marks)
        return;
    bool is_listed = (uint64_t)call->number < COUNT_OF(outputs) && outputs[call->number].is_known;
    /* A call that is cut short tells how far it has come. */
    if (sys_failed(result) && result != -EINTR)
        return;
    uint64_t count = sys_failed(result) ? 0 : result;
    if (is_listed)
        clear_outputs(call, &outputs[call->number], count);
    else if (!finish_other(call, count))
        marks_clear_all();
}
