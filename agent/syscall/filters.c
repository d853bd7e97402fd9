/* The target's own seccomp filters.
 *
 * The agent runs them on each call as the target made it, because the kernel sees some calls
 * changed, some never, and all from the agent's address. The kernel gets them too, behind a prelude
 * that lets hwcov's own calls pass. So it checks them, shows them in /proc, serves their listener,
 * and enforces them on what runs without an agent, such as the loader after an exec. */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "agent/core/bpf.h"
#include "agent/syscall/syscall.h"

enum {
    LARGEST_ERRNO = 4095
};

/* Never changed, so threads share it. Newest first, each filter follows a step whose `k` is its
 * length. */
struct filters {
    uint32_t count;
    bool is_strict;
    struct sock_filter steps[];
};

static const struct filters strict = {.is_strict = true};

static const struct sock_filter prelude[] = {
    LOAD(args[4], 1),
    SKIP(JEQ, OWN_CALL_MARK, 7, 0),
    LOAD(args[5], 1),
    SKIP(JEQ, OWN_CALL_MARK, 5, 0),
    /* In a 32-bit program, only the agent makes 64-bit calls. */
    LOAD(arch, 0),
    SKIP(JSET, __AUDIT_ARCH_64BIT, AGENT_I386 ? 3 : 0, 4),
    /* The agent makes these two with no mark. */
    LOAD(nr, 0),
    SKIP(JEQ, SYS_rt_sigreturn, 1, 0),
    SKIP(JEQ, SYS_exit, 0, 1),
    RETURN(ALLOW),
    BPF_STMT(BPF_LD | BPF_IMM, 0),
};

size_t filters_size(const struct filters *filters)
{
    return filters ? sizeof *filters + filters->count * sizeof *filters->steps : 0;
}

static bool reads_address(const struct sock_filter *code, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (code[i].code == (BPF_LD | BPF_W | BPF_ABS) &&
            ALIGN_DOWN(code[i].k, 8) == offsetof(struct seccomp_data, instruction_pointer))
            return true;
    return false;
}

/* There is room for the prelude before `code`. A filter that would misjudge the agent's address is
 * only checked by the kernel, and one that leaves no room for the prelude not even that. */
static long give_to_kernel(struct sock_filter *code, size_t count, unsigned flags)
{
    struct sock_fprog program = {COUNT_OF(prelude) + count, code - COUNT_OF(prelude)};
    memcpy(program.filter, prelude, sizeof prelude);
    if (program.len > BPF_MAXINSNS || reads_address(code, count))
        program.filter[0] = (struct sock_filter)RETURN(ALLOW);
    if (program.len > BPF_MAXINSNS)
        program.len = 1;
    return sys(seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static void adopt(struct thread *thread, const struct filters *filters, unsigned flags)
{
    thread->filters = filters;
    agent_lock();
    for (struct thread *other = agent.threads; other; other = other->next)
        if ((flags & SECCOMP_FILTER_FLAG_TSYNC) && thread_is_sibling(thread, other))
            __atomic_store_n(&other->filters, filters, __ATOMIC_RELEASE);
    agent_unlock();
}

static long add_filter(struct thread *thread, const struct syscall *call, unsigned flags)
{
    struct sock_fprog given;
    if (!machine_copy(&given, (void *)call->arguments[2], sizeof given) || !given.len ||
        given.len > BPF_MAXINSNS || !given.filter)
        return machine_syscall_interruptible(call); /* for the kernel's choice of error */
    const struct filters *older = thread->filters;
    size_t older_count = older ? older->count : 0, count = 1 + given.len + older_count;
    size_t size = sizeof prelude + count * sizeof *given.filter;
    struct sock_filter *memory = agent_map(size);
    if (!memory)
        return -ENOMEM;
    struct sock_filter *code = memory + COUNT_OF(prelude);
    long result = machine_copy(code, given.filter, given.len * sizeof *code)
                      ? give_to_kernel(code, given.len, flags)
                      : -EFAULT;
    /* Unless it is a listener, a positive result names a thread that could not follow. */
    if (result < 0 || (result > 0 && !(flags & SECCOMP_FILTER_FLAG_NEW_LISTENER))) {
        sys(munmap, memory, size);
        return result;
    }
    struct filters *filters = (struct filters *)(code - 1) - 1;
    *filters = (struct filters){.count = count};
    filters->steps[0].k = given.len;
    if (older)
        memcpy(code + given.len, older->steps, older_count * sizeof *code);
    adopt(thread, filters, flags);
    return result;
}

long filters_install(struct thread *thread, const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    bool is_prctl = call->number == SYS_prctl;
    if (is_prctl ? arguments[1] == SECCOMP_MODE_FILTER
                 : (unsigned)arguments[0] == SECCOMP_SET_MODE_FILTER)
        return add_filter(thread, call, is_prctl ? 0 : arguments[1]);
    if (is_prctl ? arguments[1] != SECCOMP_MODE_STRICT
                 : (unsigned)arguments[0] != SECCOMP_SET_MODE_STRICT)
        return machine_syscall_interruptible(call);
    if (thread->filters || (!is_prctl && ((unsigned)arguments[1] || arguments[2])))
        return -EINVAL;
    thread->filters = &strict;
    return 0;
}

/* The gravest action wins, and among equals the newest filter's. */
static uint32_t judge(const struct filters *filters, const struct seccomp_data *data)
{
    uint32_t verdict = SECCOMP_RET_ALLOW;
    for (size_t i = 0; i < filters->count; i += 1 + filters->steps[i].k) {
        uint32_t own = bpf_run(&filters->steps[i + 1], filters->steps[i].k, data);
        if ((int32_t)(own & SECCOMP_RET_ACTION_FULL) < (int32_t)(verdict & SECCOMP_RET_ACTION_FULL))
            verdict = own;
    }
    return verdict;
}

static bool refuse_strictly(struct thread *thread, long number)
{
    if (number == SYS_read || number == SYS_write || number == SYS_exit ||
        number == SYS_rt_sigreturn)
        return false;
    if (thread_has_siblings(thread))
        tasks_exit_thread(thread, 0);
    sys(kill, thread->pid, SIGKILL);
    return true;
}

/* It has to judge the call too, and would let one pass that has been widened. */
static bool leave_to_kernel(struct thread *thread, const struct syscall *call)
{
    if (!AGENT_I386)
        return false;
    journal_invalidate(RETIRE_SYSCALL, SYS_seccomp);
    long result = machine_compat_syscall(call);
    if (result != SYSCALL_RESTART)
        cpu_finish_syscall(&thread->head.cpu, result);
    return true;
}

bool filters_refuse(struct thread *thread, const struct syscall *call)
{
    const struct filters *filters = __atomic_load_n(&thread->filters, __ATOMIC_ACQUIRE);
    if (!filters || own_call_is_marked(call->arguments))
        return false;
    if (filters->is_strict)
        return refuse_strictly(thread, cpu_wide_syscall_number(&thread->head.cpu));
    struct seccomp_data data = {(int)call->number, CPU_AUDIT_ARCH,
                                thread->head.cpu.pc + CPU_SYSCALL_SIZE};
    memcpy(data.args, call->arguments, sizeof data.args);
    uint32_t verdict = judge(filters, &data), action = verdict & SECCOMP_RET_ACTION_FULL;
    int detail = (int)(verdict & SECCOMP_RET_DATA);
    switch (action) {
    case SECCOMP_RET_ALLOW:
    case SECCOMP_RET_LOG:
        return false;
    case SECCOMP_RET_TRACE:
    case SECCOMP_RET_USER_NOTIF:
        return leave_to_kernel(thread, call);
    case SECCOMP_RET_ERRNO:
        cpu_finish_syscall(&thread->head.cpu, -MIN(detail, LARGEST_ERRNO));
        return true;
    case SECCOMP_RET_TRAP:
        delivery_refuse_syscall(thread, CODE_SECCOMP, detail);
        return true;
    default:
        if (action == SECCOMP_RET_KILL_THREAD && thread_has_siblings(thread))
            tasks_exit_thread(thread, 0);
        if (delivery_refuse_syscall(thread, CODE_SECCOMP, detail))
            thread->actions[SIGSYS].handler = (uint64_t)SIG_DFL;
        return true;
    }
}
