/* A program may debug its own processes, and `hwcov debug` gives one that has crashed to gdb.
 *
 * In native code, the debugger would get a SIGSYS for each system call. So a thread is released
 * before it gets a debugger: it goes on without the agent, and a trace unit still follows it.
 * Translated code has no such signals, and would lose its coverage, so it stays as it is. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <time.h>

#include "agent/syscall/syscall.h"

enum {
    POLL_NANOSECONDS = 1000000,
    POLL_LIMIT = 2000,
};

/* By which a debugger knows a process that has an agent. 0 once all its threads are released. */
#define SIGNATURE 0x746e656761766877ULL

static int32_t *slot_of(int tid)
{
    return &agent.channel->debuggees[(unsigned)tid % DEBUGGEE_SLOTS];
}

/* Its system calls and signals no longer come to the agent. */
static void leave_agent(struct thread *thread)
{
    sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
    signals_hand_back(thread);
}

static void release_bystander(struct thread *thread)
{
    leave_agent(thread);
    ASK(thread, REQUEST_RELEASE, .release = {(uint64_t)&thread->head.cpu});
}

/* The supervisor takes each thread from where it waits here to its original state. */
static void hand_over(struct thread *thread, const struct crash_record *record, long debugger)
{
    static const struct stop stop = {release_bystander};
    if (agent.threaded)
        parking_stop_others(thread, &stop);
    patches_stop(thread);
    sys(prctl, PR_SET_PTRACER, debugger); /* for Yama, which otherwise lets only ancestors attach */
    leave_agent(thread);
    for (;;)
        ASK(thread, REQUEST_RELEASE, .release = {(uint64_t)&thread->head.cpu, (uint64_t)record});
}

void debuggers_init(void)
{
    agent.hand_over = hand_over;
    agent.signature = SIGNATURE;
    agent.channel->agents[agent.boot->program % AGENTS_KNOWN] = (uint64_t)&agent;
}

void debuggers_acknowledge(int tid)
{
    __atomic_store_n(slot_of(tid), -tid, __ATOMIC_RELEASE);
}

static void pause_briefly(void)
{
    sys(nanosleep, &(struct timespec){.tv_nsec = POLL_NANOSECONDS});
}

/* The debugger has lost time on the release, in which the thread must not get ahead of it. */
static void await_seizure(int tid)
{
    for (int i = 0; i < POLL_LIMIT && __atomic_load_n(slot_of(tid), __ATOMIC_ACQUIRE) == -tid; i++)
        pause_briefly();
}

void debuggers_release_if_due(struct thread *thread)
{
    int tid = thread->tid;
    if ((!thread->is_debugged && *slot_of(tid) != tid) || !signals_hold())
        return;
    journal_invalidate(RETIRE_SYSCALL, SYS_ptrace);
    link_notice(thread, NOTICE_RELEASED);
    patches_stop(thread);
    parent_prepare_exec(thread, false);
    thread->has_left = true;
    if (!thread_has_siblings(thread) && thread->owns_memory)
        agent.signature = 0;
    leave_agent(thread);
    /* The listener lets the calls of a thread pass once its id is gone from here. */
    thread->tid = thread->outer_tid = 0;
    debuggers_acknowledge(tid);
    if (thread->awaits_seizure)
        await_seizure(tid);
    machine_resume();
}

static bool read_agent(int tid, uint64_t address, struct agent *found)
{
    struct iovec here = {found, sizeof *found}, there = {(void *)address, sizeof *found};
    /* The flags are the sixth argument, so this call can have no mark. */
    return address &&
           machine_syscall(SYS_process_vm_readv, tid, (uint64_t)&here, 1, (uint64_t)&there, 1, 0) ==
               sizeof *found &&
           found->signature == SIGNATURE;
}

static bool find_agent(int tid, struct agent *found)
{
    for (size_t i = 0; i < AGENTS_KNOWN; i++)
        if (read_agent(tid, agent.channel->agents[i], found))
            return true;
    return read_agent(tid, (uint64_t)&agent, found);
}

static bool is_stopped(int tid)
{
    char path[32] = "/proc/", text[64] = "";
    memcpy(put_decimal(path + sizeof "/proc/" - 1, tid), "/stat", sizeof "/stat");
    long fd = sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long size = sys(read, fd, text, sizeof text - 2);
    sys(close, fd);
    while (size > 0 && text[size] != ')')
        size--;
    return size > 0 && (text[size + 2] == 'T' || text[size + 2] == 't');
}

/* A leak checker stops the threads whose memory it shares, only to look at them. */
static bool shares_memory(int tid)
{
    for (const struct thread *other = agent.threads; other; other = other->next)
        if (!other->gone && other->tid == tid)
            return true;
    return false;
}

/* `pid` is needed only if the thread is not the first of its process. */
static void ask_to_leave(int tid, int pid, bool seizes)
{
    /* It finds this when it goes on, whereas the debugger would see a signal. */
    *slot_of(tid) = is_stopped(tid) ? tid : 0;
    if (*slot_of(tid) == tid)
        return;
    siginfo_t info = {.si_signo = SIGILL, .si_code = CODE_DEBUGGER_COMES};
    info.si_int = seizes;
    if (sys(rt_tgsigqueueinfo, tid, tid, SIGILL, &info) < 0 &&
        sys(rt_tgsigqueueinfo, pid, tid, SIGILL, &info) < 0)
        return;
    struct agent other;
    for (int i = 0; i < POLL_LIMIT; i++) {
        bool is_done = __atomic_load_n(slot_of(tid), __ATOMIC_ACQUIRE) == -tid;
        /* Once more after that, for it to get back to its own code. */
        pause_briefly();
        if (is_done || is_stopped(tid) || !find_agent(tid, &other))
            return;
    }
}

/* The usual check for a debugger. hwcov, as the parent, has no wish to be one. */
static long pretend_trace_me(void)
{
    static bool is_traced;
    bool was_traced = is_traced;
    is_traced = true;
    return was_traced ? -EPERM : 0;
}

long debuggers_ptrace(struct thread *thread, const struct syscall *call)
{
    long request = (long)call->arguments[0];
    int tid = (int)call->arguments[1];
    bool is_own = request == PTRACE_TRACEME;
    if (is_own && thread->tid == agent.hosted_tid)
        return pretend_trace_me();
    struct agent other;
    bool meets_agent = (request == PTRACE_ATTACH || request == PTRACE_SEIZE) &&
                       !shares_memory(tid) && find_agent(tid, &other);
    if (meets_agent && !agent_translates())
        ask_to_leave(tid, other.pid, request == PTRACE_SEIZE);
    long result = machine_syscall_interruptible(call);
    if (meets_agent && request == PTRACE_SEIZE && *slot_of(tid) == -tid) {
        *slot_of(tid) = 0;
        /* It sees that within one pause, and is back in its own code after another. */
        pause_briefly();
        pause_briefly();
    }
    if (result == 0 && (is_own || meets_agent) && agent_translates())
        link_notice(thread, NOTICE_DEBUGS_TRANSLATION);
    thread->is_debugged |= result == 0 && is_own;
    return result;
}
