/* The target's threads and processes: how they begin, call exec and end. */
#include <fcntl.h>
#include <linux/sched.h>
#include <unistd.h>

#include "agent/syscall/syscall.h"
#include "agent/uninit/uninit.h"

enum {
    CLONE_STACK_SIZE = 4096
};

/* fork, vfork, clone and clone3, as one. */
struct clone_request {
    struct syscall call;
    uint64_t flags;
    uint64_t sp; /* the child's, or 0 for the parent's */
    struct clone_args arguments;
};

static long read_request(const struct syscall *call, struct clone_request *request)
{
    *request = (struct clone_request){.call = *call};
    if (call->number == SYS_clone3) {
        size_t size = MIN(call->arguments[1], sizeof request->arguments);
        if (!machine_copy(&request->arguments, (void *)call->arguments[0], size))
            return -EFAULT;
        request->call.arguments[0] = (uint64_t)&request->arguments;
        request->call.arguments[1] = size;
        request->flags = request->arguments.flags;
        request->sp = request->arguments.stack + request->arguments.stack_size;
        return 0;
    }
    if (call->number != SYS_clone)
        request->call = (struct syscall){
            SYS_clone, {SIGCHLD | (call->number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0)}};
    request->flags = (uint32_t)request->call.arguments[0];
    request->sp = request->call.arguments[1];
    return 0;
}

/* The child starts in the agent, and moves to the stack that it asked for when it leaves. */
static void set_kernel_stack(struct clone_request *request, uint64_t top)
{
    request->arguments.stack_size = top ? CLONE_STACK_SIZE : 0;
    request->arguments.stack = top - request->arguments.stack_size;
    if (request->call.number == SYS_clone)
        request->call.arguments[1] = top;
}

static void clear_handlers(struct thread *thread, uint64_t flags)
{
    for (int signal = 1; (flags & CLONE_CLEAR_SIGHAND) && signal < SIGNAL_LIMIT; signal++) {
        uint64_t ignored = (uint64_t)SIG_IGN;
        thread->actions[signal] = (struct kernel_sigaction){
            .handler = thread->actions[signal].handler == ignored ? ignored : 0};
        signals_install(thread, signal);
    }
}

_Noreturn void agent_child_start(struct thread *thread)
{
    thread_start(thread);
    thread_attach(thread);
    labels_start_thread(thread);
    uninit_start_thread(thread);
    clear_handlers(thread, thread->head.spare[0]);
    if (!thread->order)
        signals_set_mask(thread, thread->signals.mask);
    agent_dispatch(&thread->head, EXIT_RESUME);
}

static long clone_sharing_memory(struct thread *thread, struct clone_request *request)
{
    agent.threaded |= !(request->flags & CLONE_VFORK);
    call_lock_take(thread);
    struct thread *child = thread_allocate();
    if (!child)
        return -ENOMEM;
    child->head.cpu = thread->head.cpu;
    child->head.spare[0] = request->flags;
    cpu_finish_syscall(&child->head.cpu, 0);
    *cpu_sp(&child->head.cpu) = request->sp ?: *cpu_sp(&thread->head.cpu);
    child->pid = thread->pid;
    child->tid = thread->tid;
    child->outer_pid = thread->outer_pid;
    child->outer_tid = thread->outer_tid;
    child->filters = thread->filters;
    child->owns_memory = thread->owns_memory && (request->flags & CLONE_THREAD);
    if (child->owns_memory)
        agent.pid = thread->pid;
    child->paused = true;
    child->random.state = random_split(thread);
    child->signals.mask = thread->signals.mask;
    if (request->flags & CLONE_VFORK)
        child->signals.alternate_stack = thread->signals.alternate_stack;
    child->actions = request->flags & CLONE_SIGHAND ? thread->actions : child->own_actions;
    memcpy(child->own_actions, thread->actions, sizeof child->own_actions);
    set_kernel_stack(request, child->head.stack);
    if (request->flags & CLONE_VFORK)
        call_lock_release(thread);
    struct task *task = child->task = child->owns_memory ? network_add_task(thread, true) : NULL;
    long result = machine_clone(&request->call, child);
    network_confirm_task(task, result);
    if (result < 0)
        child->pid = 0;
    else if (child->owns_memory && !agent.is_nested)
        child->tid = (int)result;
    if (result < 0 || (request->flags & CLONE_VFORK))
        __atomic_store_n(&child->gone, 1, __ATOMIC_RELEASE);
    return result;
}

static void become_child_process(struct thread *thread, const struct clone_request *request)
{
    if (thread->actions != thread->own_actions)
        memcpy(thread->own_actions, thread->actions, sizeof thread->own_actions);
    thread->actions = thread->own_actions;
    for (struct thread *other = agent.threads; other; other = other->next) {
        other->gone = other != thread;
        other->is_kept = false;
        other->lane_owner = 0;
    }
    call_lock_forget(thread);
    agent.stopper = NULL;
    agent.is_settling = false;
    thread->state = THREAD_RUNS;
    agent.threaded = false;
    agent.worker = NULL;
    agent.hosted_tid = 0;
    thread->user_dispatch = (struct user_dispatch){0};
    thread->owns_memory = true;
    thread->shown_tid = 0;
    thread_identify(thread);
    thread->signals.deferred = 0;
    *cpu_sp(&thread->head.cpu) = request->sp ?: *cpu_sp(&thread->head.cpu);
    interception_start(thread);
    thread_attach(thread);
    clear_handlers(thread, request->flags);
}

static long clone_copying_memory(struct thread *thread, struct clone_request *request)
{
    set_kernel_stack(request, 0);
    struct random_stream random = {random_split(thread)};
    struct task *task = network_add_task(thread, false);
    agent_lock();
    long result = machine_syscall_now(&request->call);
    agent_unlock();
    if (result != 0) {
        network_confirm_task(task, result);
    } else {
        thread->task = task;
        thread->random = random;
        cpu_time_start_process(thread);
        become_child_process(thread, request);
    }
    return result;
}

static void give_up_snapshot(struct thread *thread, const struct syscall *call)
{
    input_flush(thread);
    journal_invalidate(RETIRE_TASK, call->number);
    descriptor_journal_abandon();
}

/* It shares all that a snapshot puts back. */
static bool is_plain_thread(const struct thread *thread, const struct clone_request *request)
{
    const uint64_t shared = CLONE_THREAD | CLONE_FS | CLONE_FILES;
    return thread->owns_memory && (request->flags & shared) == shared &&
           !(request->flags & (CLONE_VFORK | CLONE_PIDFD));
}

long tasks_clone(struct thread *thread, const struct syscall *call)
{
    struct clone_request request;
    long result = read_request(call, &request);
    if (result < 0)
        return result;
    if (!is_plain_thread(thread, &request)) {
        if ((agent.awaits_start && !agent.boot->stops_at_input) ||
            network_start_is_due(thread, false))
            return SYSCALL_STARTS_RUNS;
        give_up_snapshot(thread, call);
        agent.channel->has_cloned = true;
    }
    if (!signals_hold())
        return SYSCALL_RESTART;
    /* The filters have judged the call as the target made it. */
    if (thread->filters)
        own_call_mark(request.call.number, request.call.arguments);
    result = request.flags & CLONE_VM ? clone_sharing_memory(thread, &request)
                                      : clone_copying_memory(thread, &request);
    signals_set_mask(thread, thread->signals.mask);
    return result;
}

long tasks_exec(struct thread *thread, const struct syscall *call)
{
    if (network_start_is_due(thread, true))
        return SYSCALL_STARTS_RUNS;
    give_up_snapshot(thread, call);
    bool is_relative = call->number == SYS_execveat;
    uint64_t path = call->arguments[is_relative];
    long folder = is_relative ? (int)call->arguments[0] : AT_FDCWD;
    /* A search of PATH tries many names that do not exist. */
    bool exists = is_relative || sys(faccessat, folder, path, F_OK) == 0;
    if (!signals_hold())
        return SYSCALL_RESTART;
    union request request = {
        .exec = {path, (uint64_t)thread->filters, filters_size(thread->filters), (int)folder}};
    request.exec.is_in_sysroot = agent.boot->sysroot.folder[0] != 0;
    request.exec.inheritance.random = random_split(thread);
    cpu_time_bequeath(thread, &request.exec.inheritance);
    bool followed = exists && link_ask(thread, REQUEST_EXEC, request).answer.exec.is_done;
    if (exists)
        output_prepare_exec();
    network_prepare_exec(thread, false);
    parent_prepare_exec(thread, false);
    signals_prepare_exec(thread, false);
    long result = machine_syscall_interruptible(call);
    signals_prepare_exec(thread, true);
    parent_prepare_exec(thread, true);
    network_prepare_exec(thread, true);
    /* The supervisor's tracer takes this signal for itself, and lets go. */
    if (followed)
        sys(tgkill, thread->pid, thread->tid, SIGTRAP);
    return result;
}

_Noreturn void tasks_exit_thread(struct thread *thread, long status)
{
    futex_abandon_robust(thread);
    signals_block_all();
    /* A signal meant for the process must not end with this thread. */
    if (thread->head.pending && thread->pending_info.si_code != SI_TKILL &&
        !signal_is_agents(&thread->pending_info))
        sys(kill, thread->pid, thread->head.pending);
    if (thread->is_kept)
        parking_disturb(0);
    if (thread == agent.worker && journal_is_recording() && thread_has_siblings(thread)) {
        threads_feign_exit(thread);
        network_end_thread(thread);
        parking_await_order(thread);
        agent_dispatch(&thread->head, EXIT_RESUME);
    }
    thread->has_left = true;
    network_end_thread(thread);
    parking_tell_stopper();
    thread_exit(thread, status);
}

bool tasks_is_last_thread(const struct thread *thread)
{
    const struct thread *worker = agent.worker;
    if (!worker || thread->pid != worker->pid || thread_has_siblings(thread))
        return false;
    return worker->state == THREAD_PARKED ||
           (thread == worker && (!agent.threaded || journal_is_recording()));
}
