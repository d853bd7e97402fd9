/* The allow-list. A system call that is not named here ends the worker after its run. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "agent/journal.h"

/* These change nothing in the process but memory. What they do to the world, they do under fork
 * as well. */
static const short harmless[] = {
    SYS_read,
    SYS_write,
    SYS_lseek,
    SYS_newfstatat,
    SYS_fstat,
    SYS_futex,
    SYS_getrandom,
    SYS_clock_gettime,
    SYS_gettimeofday,
    SYS_time,
    SYS_exit_group,
    SYS_exit,
    SYS_pread64,
    SYS_pwrite64,
    SYS_readv,
    SYS_writev,
    SYS_preadv,
    SYS_pwritev,
    SYS_preadv2,
    SYS_pwritev2,
    SYS_stat,
    SYS_lstat,
    SYS_statx,
    SYS_statfs,
    SYS_fstatfs,
    SYS_access,
    SYS_faccessat,
    SYS_faccessat2,
    SYS_readlink,
    SYS_readlinkat,
    SYS_getdents,
    SYS_getdents64,
    SYS_getcwd,
    SYS_getpid,
    SYS_gettid,
    SYS_getppid,
    SYS_getuid,
    SYS_geteuid,
    SYS_getgid,
    SYS_getegid,
    SYS_getresuid,
    SYS_getresgid,
    SYS_getgroups,
    SYS_getpgrp,
    SYS_getpgid,
    SYS_getsid,
    SYS_getpriority,
    SYS_getrlimit,
    SYS_getrusage,
    SYS_getitimer,
    SYS_getcpu,
    SYS_capget,
    SYS_uname,
    SYS_sysinfo,
    SYS_times,
    SYS_clock_getres,
    SYS_nanosleep,
    SYS_clock_nanosleep,
    SYS_sched_yield,
    SYS_sched_getaffinity,
    SYS_sched_getparam,
    SYS_sched_getscheduler,
    SYS_sched_get_priority_max,
    SYS_sched_get_priority_min,
    SYS_poll,
    SYS_ppoll,
    SYS_select,
    SYS_pselect6,
    SYS_epoll_ctl,
    SYS_epoll_wait,
    SYS_epoll_pwait,
    SYS_pause,
    SYS_wait4,
    SYS_waitid,
    SYS_mincore,
    SYS_msync,
    SYS_fadvise64,
    SYS_readahead,
    SYS_fsync,
    SYS_fdatasync,
    SYS_ftruncate,
    SYS_truncate,
    SYS_fallocate,
    SYS_flock,
    SYS_sendfile,
    SYS_splice,
    SYS_copy_file_range,
    SYS_unlink,
    SYS_unlinkat,
    SYS_rename,
    SYS_renameat,
    SYS_renameat2,
    SYS_mkdir,
    SYS_mkdirat,
    SYS_rmdir,
    SYS_link,
    SYS_linkat,
    SYS_symlink,
    SYS_symlinkat,
    SYS_mknod,
    SYS_mknodat,
    SYS_chmod,
    SYS_fchmod,
    SYS_fchmodat,
    SYS_chown,
    SYS_fchown,
    SYS_lchown,
    SYS_fchownat,
    SYS_utime,
    SYS_utimes,
    SYS_utimensat,
    SYS_getxattr,
    SYS_lgetxattr,
    SYS_fgetxattr,
    SYS_listxattr,
    SYS_llistxattr,
    SYS_flistxattr,
    SYS_connect,
    SYS_bind,
    SYS_listen,
    SYS_shutdown,
    SYS_sendto,
    SYS_sendmsg,
    SYS_recvfrom,
    SYS_getsockname,
    SYS_getpeername,
    SYS_getsockopt,
    SYS_setsockopt,
    SYS_timerfd_settime,
    SYS_timerfd_gettime,
    SYS_timer_gettime,
    SYS_timer_settime,
    SYS_timer_getoverrun,
    SYS_timer_delete,
    SYS_inotify_add_watch,
    SYS_inotify_rm_watch,
    SYS_get_robust_list,
    SYS_restart_syscall,
    /* Signal state is compared, not journalled. */
    SYS_rt_sigaction,
    SYS_rt_sigprocmask,
    SYS_rt_sigreturn,
    SYS_rt_sigpending,
    SYS_rt_sigsuspend,
    SYS_rt_sigtimedwait,
    SYS_rt_sigqueueinfo,
    SYS_rt_tgsigqueueinfo,
    SYS_sigaltstack,
    SYS_tkill,
    SYS_tgkill,
};

static const short give_a_descriptor[] = {
    SYS_openat,         SYS_open,          SYS_openat2,   SYS_creat,        SYS_dup,
    SYS_dup2,           SYS_dup3,          SYS_socket,    SYS_accept,       SYS_accept4,
    SYS_epoll_create,   SYS_epoll_create1, SYS_eventfd,   SYS_eventfd2,     SYS_memfd_create,
    SYS_timerfd_create, SYS_signalfd,      SYS_signalfd4, SYS_inotify_init, SYS_inotify_init1,
};

static const short change_memory[] = {SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise};

static const short change_process[] = {
    SYS_alarm, SYS_setitimer,  SYS_timer_create,    SYS_umask,
    SYS_rseq,  SYS_arch_prctl, SYS_set_tid_address, SYS_set_robust_list,
};

static const short start_a_task[] = {
    SYS_fork, SYS_vfork, SYS_clone, SYS_clone3, SYS_execve, SYS_execveat,
};

enum call_kind {
    CALL_UNKNOWN,
    CALL_HARMLESS,
    CALL_OPENS,
    CALL_MEMORY,
    CALL_PROCESS,
    CALL_TASK
};

static uint8_t kinds[512];

static void classify(const short *numbers, size_t count, enum call_kind kind)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] >= 0)
            kinds[numbers[i]] = kind;
}

void journal_prepare(void)
{
    classify(harmless, COUNT_OF(harmless), CALL_HARMLESS);
    classify(give_a_descriptor, COUNT_OF(give_a_descriptor), CALL_OPENS);
    classify(change_memory, COUNT_OF(change_memory), CALL_MEMORY);
    classify(change_process, COUNT_OF(change_process), CALL_PROCESS);
    classify(start_a_task, COUNT_OF(start_a_task), CALL_TASK);
}

static enum call_kind kind_of(const struct syscall *call)
{
    return (size_t)call->number < sizeof kinds ? kinds[call->number] : CALL_UNKNOWN;
}

static bool duplicates(const struct syscall *call)
{
    return call->number == SYS_fcntl &&
           ((int)call->arguments[1] == F_DUPFD || (int)call->arguments[1] == F_DUPFD_CLOEXEC);
}

/* Calls that are harmless only with some arguments, or once something is saved. */
static bool admit(const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    int command = (int)arguments[1];
    switch (call->number) {
    case SYS_close:
        journal_file_changes(arguments[0]);
        return true;
    case SYS_fcntl:
        /* Closing is also the way to drop a lock. */
        if (command == F_SETFD || command == F_SETLK || command == F_SETLKW)
            journal_file_changes(arguments[0]);
        return true;
    case SYS_ioctl:
        if (command == FIOCLEX || command == FIONCLEX)
            journal_file_changes(arguments[0]);
        return command == TCGETS || command == TIOCGWINSZ || command == TIOCGPGRP ||
               command == FIONREAD || command == FIONBIO || command == FIOCLEX ||
               command == FIONCLEX;
    case SYS_chdir:
    case SYS_fchdir:
        journal_folder_changes();
        return true;
    case SYS_pipe:
    case SYS_pipe2:
    case SYS_socketpair:
        return true;
    case SYS_kill:
        /* It may hit the forkserver, whose death must show in this run and not in the next. */
        return !command || (int)arguments[0] == agent.worker->pid;
    case SYS_prlimit64:
        return !arguments[2];
    case SYS_prctl:
        return arguments[0] == PR_GET_NAME || arguments[0] == PR_CAPBSET_READ ||
               arguments[0] == PR_GET_DUMPABLE || arguments[0] == PR_GET_PDEATHSIG;
    default:
        return false;
    }
}

bool snapshot_before_syscall(const struct syscall *call, long *result)
{
    /* Once begun, the heap stays in the journal's hands for the worker's whole life. */
    if (call->number == SYS_brk && snapshot_has_begun()) {
        *result = journal_brk(call->arguments[0]);
        return true;
    }
    if (!snapshot_is_recording())
        return false;
    if ((call->number == SYS_close || call->number == SYS_fcntl) &&
        journal_file_is_hidden(call->arguments[0])) {
        *result = -EBADF;
        return true;
    }
    if (journal_files_would_show(call, duplicates(call)))
        snapshot_spoil(RETIRE_SYSCALL, call->number);
    if (call->number == SYS_dup2 || call->number == SYS_dup3)
        journal_file_changes(call->arguments[1]);
    enum call_kind kind = kind_of(call);
    if (kind == CALL_MEMORY)
        journal_memory_before(call);
    else if (kind == CALL_TASK)
        snapshot_spoil(RETIRE_TASK, call->number);
    else if (kind == CALL_UNKNOWN && !admit(call))
        snapshot_spoil(RETIRE_SYSCALL, call->number);
    return false;
}

void snapshot_after_syscall(const struct syscall *call, long result)
{
    if (!snapshot_is_recording() || sys_failed(result))
        return;
    enum call_kind kind = kind_of(call);
    if (kind == CALL_OPENS || duplicates(call)) {
        journal_file_opened(result);
    } else if (kind == CALL_MEMORY) {
        journal_memory_after(call, result);
    } else if (kind == CALL_PROCESS) {
        journal_process_after(call, result);
    } else if (call->number == SYS_close) {
        journal_file_closed(call->arguments[0]);
    } else if (call->number == SYS_pipe || call->number == SYS_pipe2 ||
               call->number == SYS_socketpair) {
        const int *pair = (const int *)call->arguments[call->number == SYS_socketpair ? 3 : 0];
        journal_file_opened(pair[0]);
        journal_file_opened(pair[1]);
    }
}
