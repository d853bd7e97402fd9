/* How a system call in native code becomes a SIGSYS, with the call not done.
 *
 * Syscall user dispatch does just that. Where the kernel lacks it, a seccomp filter holds the call
 * and tells the supervisor, which sends the signal (forkserver/process/listener.c). A filter that
 * raised the signal itself would outlive exec, and kill every program that has no agent yet.
 *
 * Under that filter, a call that traps costs two context switches more, and a few, such as fstat
 * and lseek, pass unseen. Unless hwcov has CAP_SYS_ADMIN, the target gets no_new_privs. A
 * program that runs untraced keeps the filter; if it has a handler without SA_RESTART, a call
 * that never waits otherwise can fail with EINTR. The target can have no seccomp listener of its
 * own. */
#include <sys/prctl.h>

#include "agent/core/bpf.h"
#include "agent/core/core.h"

enum {
    PASSED_CAPACITY = 64
};

static short passed[PASSED_CAPACITY];
static size_t passed_count;

void interception_pass(int number)
{
    if (passed_count < PASSED_CAPACITY)
        passed[passed_count++] = (short)number;
}

/* Gives the listener's descriptor. */
static long install_filter(void)
{
    const struct sock_filter head[] = {
        /* The greeting. */
        LOAD(arch, 0),
        SKIP(JSET, __AUDIT_ARCH_64BIT, 0, 5),
        LOAD(nr, 0),
        SKIP(JEQ, SYS_prctl, 0, 3),
        LOAD(args[0], 0),
        SKIP(JEQ, LISTENER_GREETING, 0, 1),
        RETURN(USER_NOTIF),
        /* The agent's own calls: from its start, */
        LOAD(instruction_pointer, 1),
        SKIP(JGT, agent.code.start >> 32, 3, 0),
        SKIP(JEQ, agent.code.start >> 32, 0, 8),
        LOAD(instruction_pointer, 0),
        SKIP(JGE, agent.code.start, 0, 6),
        /* to its end. */
        LOAD(instruction_pointer, 1),
        SKIP(JGT, agent.code.end >> 32, 4, 0),
        SKIP(JEQ, agent.code.end >> 32, 0, 2),
        LOAD(instruction_pointer, 0),
        SKIP(JGT, agent.code.end, 1, 0),
        RETURN(ALLOW),
        /* The numbers that pass are those of 64-bit calls. */
        LOAD(arch, 0),
        SKIP(JSET, __AUDIT_ARCH_64BIT, 0, 1 + passed_count),
        LOAD(nr, 0),
    };
    struct sock_filter code[COUNT_OF(head) + PASSED_CAPACITY + 2];
    memcpy(code, head, sizeof head);
    size_t size = COUNT_OF(head);
    for (size_t i = 0; i < passed_count; i++)
        code[size++] = (struct sock_filter)SKIP(JEQ, passed[i], passed_count - i, 0);
    code[size++] = (struct sock_filter)RETURN(USER_NOTIF);
    code[size++] = (struct sock_filter)RETURN(ALLOW);
    struct sock_fprog program = {size, code};
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    if (agent.boot->thread_count)
        flags |= SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;
    return sys(seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

/* Fails if this thread has inherited no filter. */
static long greet_listener(const struct thread *thread)
{
    return sys(prctl, LISTENER_GREETING, thread->outer_pid ?: thread->pid,
               thread->outer_tid ? &thread->outer_tid : &thread->tid, agent.code.start,
               agent.code.end);
}

static long use_filter(struct thread *thread)
{
    agent.is_filtered = true;
    if (greet_listener(thread) == 0)
        return 0;
    long fd = install_filter();
    if (fd == -EACCES && sys(prctl, PR_SET_NO_NEW_PRIVS, 1) == 0)
        fd = install_filter();
    if (fd < 0)
        return fd;
    ASK(thread, REQUEST_LISTEN, .listen.fd = (int)fd);
    sys(close, fd);
    return greet_listener(thread);
}

static bool use_dispatch(void)
{
    return !agent.boot->forces_filter && !agent.is_filtered &&
           sys(prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, agent.code.start,
               agent.code.end - agent.code.start) == 0;
}

void interception_start(struct thread *thread)
{
    long result = agent_translates() || use_dispatch() ? 0 : use_filter(thread);
    if (result < 0)
        link_fail(thread, FAILURE_SYSCALL_HOOK, -result);
}

bool interception_is_call_at(uint64_t pc)
{
    const struct catalog *catalog = agent.catalog.catalog;
    for (uint32_t i = 0; !agent_translates() && i < catalog_patch_count(catalog); i++)
        if (catalog->patches[i].jump == pc && catalog->patches[i].pc == pc && machine_is_jump(pc))
            return true;
    return machine_syscall_at(pc) == SYSCALL_NATIVE;
}

bool interception_raised(const siginfo_t *info)
{
    return info->si_signo == SIGSYS &&
           (info->si_code == CODE_DISPATCHED || info->si_code == CODE_SYSCALL_HELD);
}

uint64_t interception_address(const siginfo_t *info, const ucontext_t *context)
{
    uint64_t pc = context_pc(context);
    if (info->si_code == CODE_DISPATCHED)
        return pc - CPU_SYSCALL_SIZE;
    /* The kernel has stepped back, to restart the call. */
    return pc + CPU_SYSCALL_SIZE == (uint64_t)info->si_value.sival_ptr ? pc : 0;
}
