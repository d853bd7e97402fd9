/* For each system call of i386, the 64-bit call that does the same, and how its arguments differ.
 * The row of that call (agent/syscall/table.c) then tells the rest. */
#include "arch/x86_64/i386/calls.h"

/* The kernel gets the 64-bit call. */
#define AS(name, wide, ...) [I386_##name] = {ROUTE_WIDE, SYS_##wide, __VA_ARGS__}
#define SAME(name, ...) [I386_##name] = {ROUTE_WIDE, SYS_##name, __VA_ARGS__}
/* It gets the 32-bit one. The agent may use the arguments that have a role, but no struct. */
#define PASSED_AS(name, wide, ...) [I386_##name] = {ROUTE_INT_80, SYS_##wide, __VA_ARGS__}
#define PASSED(name, ...) [I386_##name] = {ROUTE_INT_80, SYS_##name, __VA_ARGS__}

// clang-format off
static const struct i386_row rows[] = {
    /* Reading and writing. */
    SAME(read), SAME(write), SAME(splice), SAME(tee), SAME(copy_file_range), SAME(sync),
    SAME(syncfs), AS(sendfile64, sendfile),
    SAME(readv, {0, VECTOR}),
    SAME(writev, {0, VECTOR}),
    SAME(vmsplice, {0, VECTOR}),
    SAME(pread64, {0, 0, 0, PAIR}),
    SAME(pwrite64, {0, 0, 0, PAIR}),
    SAME(preadv, {0, VECTOR, 0, PAIR, ZERO}),
    SAME(pwritev, {0, VECTOR, 0, PAIR, ZERO}),
    SAME(preadv2, {0, VECTOR, 0, PAIR, ZERO}),
    SAME(pwritev2, {0, VECTOR, 0, PAIR, ZERO}),
    SAME(lseek, {0, SIGNED}),
    AS(_llseek, lseek, .adapt = adapt_llseek),
    SAME(sendfile, {0, 0, IN_OUT(LONG)}),
    PASSED(sync_file_range), PASSED(io_submit), PASSED(io_uring_setup), PASSED(io_uring_enter),

    /* Descriptors. */
    PASSED(open, .adapt = adapt_open),
    PASSED(openat, .adapt = adapt_open),
    SAME(openat2), SAME(creat), SAME(pipe), SAME(pipe2),
    SAME(epoll_create), SAME(epoll_create1), SAME(eventfd), SAME(eventfd2), SAME(memfd_create),
    SAME(timerfd_create), SAME(inotify_init), SAME(inotify_init1), SAME(signalfd), SAME(signalfd4),
    SAME(close), SAME(close_range), SAME(dup), SAME(dup2), SAME(dup3), SAME(flock), SAME(fsync),
    SAME(fdatasync), SAME(fchmod), AS(fchown32, fchown), SAME(fgetxattr), SAME(flistxattr),
    SAME(fsetxattr), SAME(fremovexattr),
    SAME(fcntl, .adapt = adapt_fcntl),
    AS(fcntl64, fcntl, .adapt = adapt_fcntl),
    SAME(fstat, {0, OUT(STAT)}),
    AS(fstat64, fstat, {0, OUT(STAT64)}),
    PASSED(ioctl), PASSED(fstatfs), PASSED_AS(fstatfs64, fstatfs), PASSED(fadvise64),
    PASSED_AS(fadvise64_64, fadvise64), PASSED(readahead), PASSED(ftruncate),
    PASSED_AS(ftruncate64, ftruncate), PASSED(fallocate), PASSED(fchown),
    /* File systems give a 32-bit call offsets that fit a long. */
    PASSED(getdents64),
    AS(getdents, getdents64, .adapt = adapt_getdents),

    /* Paths. */
    SAME(stat, {0, OUT(STAT)}),
    SAME(lstat, {0, OUT(STAT)}),
    AS(stat64, stat, {0, OUT(STAT64)}),
    AS(lstat64, lstat, {0, OUT(STAT64)}),
    AS(fstatat64, newfstatat, {0, 0, OUT(STAT64)}),
    SAME(utime, {0, IN(TIME)}),
    SAME(utimes, {0, IN(TWO_TIMES)}),
    SAME(futimesat, {0, 0, IN(TWO_TIMES)}),
    SAME(utimensat, {0, 0, IN(TWO_TIMES)}),
    AS(utimensat_time64, utimensat, {0, 0, IN(TWO_TIMES64)}),
    AS(umount, umount2, {0, ZERO}),
    SAME(statx), SAME(access), SAME(faccessat), SAME(faccessat2), SAME(readlink), SAME(readlinkat),
    SAME(getxattr), SAME(lgetxattr), SAME(listxattr), SAME(llistxattr), SAME(setxattr),
    SAME(lsetxattr), SAME(removexattr), SAME(lremovexattr), SAME(unlink), SAME(unlinkat),
    SAME(mkdir), SAME(mkdirat), SAME(rmdir), SAME(mknod), SAME(mknodat), SAME(chmod),
    SAME(fchmodat), AS(chown32, chown), AS(lchown32, lchown), SAME(fchownat), SAME(rename),
    SAME(renameat), SAME(renameat2), SAME(link), SAME(linkat), SAME(symlink), SAME(symlinkat),
    SAME(inotify_add_watch), SAME(inotify_rm_watch), SAME(getcwd), SAME(chdir), SAME(fchdir),
    SAME(setns), SAME(pivot_root), SAME(umount2), SAME(chroot), SAME(landlock_restrict_self),
    PASSED(statfs), PASSED_AS(statfs64, statfs), PASSED(truncate), PASSED_AS(truncate64, truncate),
    PASSED(chown), PASSED(lchown), PASSED(mount), PASSED(open_by_handle_at),

    /* Sockets. */
    AS(socketcall, socket, .adapt = adapt_socketcall),
    SAME(socket), SAME(socketpair), SAME(accept4), SAME(bind), SAME(listen), SAME(shutdown),
    SAME(getsockname), SAME(getpeername), SAME(connect), SAME(sendto), SAME(recvfrom),
    PASSED(getsockopt),
    PASSED(setsockopt, .adapt = adapt_setsockopt),
    SAME(sendmsg, .adapt = adapt_messages),
    SAME(recvmsg, .adapt = adapt_messages),
    SAME(sendmmsg, .adapt = adapt_messages),
    SAME(recvmmsg, {0, 0, 0, 0, IN_OUT(TIME)}, adapt_messages),
    AS(recvmmsg_time64, recvmmsg, {0, 0, 0, 0, IN_OUT(TIME64)}, adapt_messages),

    /* Memory. */
    AS(mmap2, mmap, .adapt = adapt_mmap2),
    SAME(mmap, .adapt = adapt_old_mmap),
    SAME(mremap), PASSED(get_mempolicy), PASSED(mbind), PASSED(migrate_pages), PASSED(move_pages),
    SAME(munmap), SAME(mprotect), SAME(pkey_mprotect), SAME(madvise), SAME(brk), SAME(shmdt),
    SAME(mincore), SAME(mlock), SAME(mlock2), SAME(munlock), SAME(munlockall), SAME(membarrier),
    SAME(msync),

    /* Waiting. */
    SAME(futex, .adapt = adapt_futex),
    AS(futex_time64, futex, .adapt = adapt_futex_time64),
    SAME(futex_waitv, {0, 0, 0, IN(TIME64)}),
    SAME(nanosleep, {IN(TIME), OUT(TIME)}),
    SAME(clock_nanosleep, {0, 0, IN(TIME), OUT(TIME)}),
    AS(clock_nanosleep_time64, clock_nanosleep, {0, 0, IN(TIME64)}),
    AS(waitpid, wait4, {0, 0, 0, ZERO}),
    SAME(wait4, {0, 0, 0, OUT(USAGE)}),
    SAME(waitid, {0, 0, OUT(CHILD_INFO), 0, OUT(USAGE)}),
    SAME(select, .adapt = adapt_old_select),
    AS(_newselect, select, {0, DESCRIPTOR_SET, DESCRIPTOR_SET, DESCRIPTOR_SET, IN_OUT(TIME)}),
    SAME(pselect6,
         {0, DESCRIPTOR_SET, DESCRIPTOR_SET, DESCRIPTOR_SET, IN_OUT(TIME), IN(MASK_HOLDER)}),
    AS(pselect6_time64, pselect6,
       {0, DESCRIPTOR_SET, DESCRIPTOR_SET, DESCRIPTOR_SET, IN_OUT(TIME64), IN(MASK_HOLDER)}),
    SAME(ppoll, {0, 0, IN_OUT(TIME)}),
    AS(ppoll_time64, ppoll, {0, 0, IN_OUT(TIME64)}),
    SAME(epoll_pwait2, {0, 0, 0, IN(TIME64)}),
    SAME(mq_timedsend, {0, 0, 0, 0, IN(TIME)}),
    SAME(mq_timedreceive, {0, 0, 0, 0, IN(TIME)}),
    AS(mq_timedsend_time64, mq_timedsend, {0, 0, 0, 0, IN(TIME64)}),
    AS(mq_timedreceive_time64, mq_timedreceive, {0, 0, 0, 0, IN(TIME64)}),
    AS(ipc, semop, .adapt = adapt_ipc),
    AS(semtimedop_time64, semtimedop, {0, 0, 0, IN(TIME64)}),
    SAME(io_getevents, {0, SIGNED, SIGNED, 0, IN(TIME)}),
    SAME(pause), SAME(poll), SAME(epoll_wait), SAME(epoll_pwait), SAME(epoll_ctl),
    SAME(restart_syscall), SAME(sched_yield),

    /* Time and chance. What the calls with 64-bit times write has the wide layout. */
    SAME(clock_gettime, {0, OUT(TIME)}),
    SAME(clock_getres, {0, OUT(TIME)}),
    SAME(gettimeofday, {OUT(TIME)}),
    SAME(time, {OUT(LONG)}),
    SAME(adjtimex, {IN_OUT(TIMEX)}),
    SAME(clock_adjtime, {0, IN_OUT(TIMEX)}),
    SAME(times, {OUT(TWO_TIMES)}),
    SAME(getrusage, {0, OUT(USAGE)}),
    SAME(getitimer, {0, OUT(TWO_TIMES)}),
    SAME(setitimer, {0, IN(TWO_TIMES), OUT(TWO_TIMES)}),
    SAME(timer_create, {0, IN(EVENT)}),
    SAME(timer_gettime, {0, OUT(TWO_TIMES)}),
    SAME(timerfd_gettime, {0, OUT(TWO_TIMES)}),
    SAME(timer_settime, {0, 0, IN(TWO_TIMES), OUT(TWO_TIMES)}),
    SAME(timerfd_settime, {0, 0, IN(TWO_TIMES), OUT(TWO_TIMES)}),
    AS(timer_settime64, timer_settime, {0, 0, IN(TWO_TIMES64)}),
    AS(timerfd_settime64, timerfd_settime, {0, 0, IN(TWO_TIMES64)}),
    AS(clock_gettime64, clock_gettime), AS(clock_getres_time64, clock_getres),
    AS(clock_adjtime64, clock_adjtime), AS(timer_gettime64, timer_gettime),
    AS(timerfd_gettime64, timerfd_gettime), SAME(timer_getoverrun), SAME(timer_delete), SAME(alarm),
    SAME(getrandom),

    /* Signals. */
    AS(signal, rt_sigaction, {0, 0, ZERO, MASK_SIZE}, adapt_signal),
    AS(sigaction, rt_sigaction, {0, IN(OLD_ACTION), OUT(OLD_ACTION), MASK_SIZE}),
    SAME(rt_sigaction, {0, IN(ACTION), OUT(ACTION)}),
    AS(sgetmask, rt_sigprocmask, {ZERO, ZERO, ZERO, MASK_SIZE}, adapt_sgetmask),
    AS(ssetmask, rt_sigprocmask, {ZERO, SIGNED, ZERO, MASK_SIZE}, adapt_ssetmask),
    AS(sigprocmask, rt_sigprocmask, {0, IN(OLD_MASK), OUT(OLD_MASK), MASK_SIZE}, adapt_sigprocmask),
    AS(sigpending, rt_sigpending, .adapt = adapt_sigpending),
    AS(sigsuspend, rt_sigsuspend, .adapt = adapt_sigsuspend),
    SAME(sigaltstack, {IN(STACK), OUT(STACK)}),
    SAME(rt_sigtimedwait, {0, OUT(SIGINFO), IN(TIME)}),
    AS(rt_sigtimedwait_time64, rt_sigtimedwait, {0, OUT(SIGINFO), IN(TIME64)}),
    AS(sigreturn, rt_sigreturn), SAME(rt_sigreturn), SAME(rt_sigprocmask), SAME(rt_sigpending),
    SAME(rt_sigsuspend), SAME(tkill), SAME(tgkill), SAME(kill),
    PASSED(rt_sigqueueinfo), PASSED(rt_tgsigqueueinfo),

    /* Ids. The calls whose names do not end in 32 have 16 bits for a user or group. */
    SAME(getpid), SAME(gettid), SAME(getppid), SAME(getpgrp), SAME(getpgid), SAME(getsid),
    SAME(setpgid), SAME(setsid), SAME(capget), SAME(capset), SAME(pidfd_open), SAME(kcmp),
    AS(getuid32, getuid), AS(geteuid32, geteuid), AS(getgid32, getgid), AS(getegid32, getegid),
    AS(getresuid32, getresuid), AS(getresgid32, getresgid), AS(getgroups32, getgroups),
    AS(setuid32, setuid), AS(setgid32, setgid), AS(setreuid32, setreuid), AS(setregid32, setregid),
    AS(setresuid32, setresuid), AS(setresgid32, setresgid), AS(setfsuid32, setfsuid),
    AS(setfsgid32, setfsgid), AS(setgroups32, setgroups),
    PASSED(getuid), PASSED(geteuid), PASSED(getgid), PASSED(getegid), PASSED(getresuid),
    PASSED(getresgid), PASSED(getgroups), PASSED(setuid), PASSED(setgid), PASSED(setreuid),
    PASSED(setregid), PASSED(setresuid), PASSED(setresgid), PASSED(setfsuid), PASSED(setfsgid),
    PASSED(setgroups),

    /* Scheduling. A mask of CPUs may be an odd number of 32-bit words. */
    SAME(sched_getattr), SAME(sched_setattr), SAME(sched_getparam), SAME(sched_setparam),
    SAME(sched_getscheduler), SAME(sched_setscheduler), SAME(sched_get_priority_max),
    SAME(sched_get_priority_min), SAME(getpriority), SAME(setpriority), SAME(ioprio_get),
    SAME(ioprio_set), SAME(getcpu), AS(sched_rr_get_interval_time64, sched_rr_get_interval),
    PASSED(sched_rr_get_interval), PASSED(sched_getaffinity), PASSED(sched_setaffinity),

    /* Tasks. A new thread's TLS is a segment descriptor. */
    SAME(fork), SAME(vfork), SAME(exit), SAME(exit_group), SAME(set_tid_address), SAME(rseq),
    SAME(personality), SAME(umask), SAME(uname), SAME(prlimit64),
    PASSED(clone), PASSED(clone3), PASSED(execve), PASSED(execveat), PASSED(set_thread_area),
    PASSED(get_thread_area), PASSED(set_robust_list), PASSED(get_robust_list), PASSED(arch_prctl),
    PASSED(ptrace), PASSED(perf_event_open), PASSED(process_vm_readv), PASSED(process_vm_writev),
    PASSED(modify_ldt), PASSED(_sysctl),
    SAME(prctl, .adapt = adapt_prctl),
    SAME(seccomp, .adapt = adapt_seccomp),
    SAME(getrlimit, {0, OUT(OLD_LIMIT)}),
    AS(ugetrlimit, getrlimit, {0, OUT(LIMIT)}),
    SAME(setrlimit, {0, IN(LIMIT)}),
    SAME(sysinfo, {OUT(SYSINFO)}),
};
// clang-format on

enum {
    /* From here on, all architectures number their calls alike. */
    FIRST_COMMON_NUMBER = I386_pidfd_send_signal,
    NO_NAMESAKE = -1,
    /* Added to the number of a call that has no 64-bit one, to lie beyond them all. */
    ONLY_I386 = 32000,
};

static long namesake_of(long number)
{
    static const int16_t namesakes[] = {
#define I386_CALL(name, number, namesake) [number] = (namesake),
#include "arch/x86_64/i386_calls.h"
#undef I386_CALL
    };
    if (number >= FIRST_COMMON_NUMBER && number < ONLY_I386)
        return number;
    if (number < 0 || number >= ONLY_I386)
        return ONLY_I386;
    /* Only read has the number 0, and that is listed. */
    return namesakes[number] > 0 ? namesakes[number] : ONLY_I386 + number;
}

struct i386_row i386_row(long number)
{
    if ((size_t)number < COUNT_OF(rows) && rows[number].route != ROUTE_UNLISTED)
        return rows[number];
    return (struct i386_row){ROUTE_UNLISTED, (int16_t)namesake_of(number)};
}
