/* Threads as part of the snapshot. Those that exist where runs start are *kept*: each notes its
 * state, and starts over from there in every run. One that the process lacks, after a fork or as it
 * has ended, is made again. Those that a run has started end with it.
 *
 * At the start point the other threads get about 250 ms to come to a wait, so that no run
 * repeats their start; a call that reaches outside the process is held until the first run. The
 * thread that got there forks the workers, and is the first thread of each. It does every reset,
 * so its own exit is only feigned, and it waits until the run's threads are dead, as the kernel
 * writes to their memory. A kept thread that is still in its first futex wait is left there. */
#include <linux/futex.h>
#include <linux/sched.h>

#include "agent/snapshot/snapshot.h"

#define THREAD_FLAGS \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)

static int handed_status;

/* A trace unit follows one thread, and those that it starts within the run. */
static bool must_be_made_in_run(void)
{
    return agent.boot->is_traced;
}

/* The word that the call at `cpu.pc` waits on, if only a wake or a signal can end that. */
static uint64_t endless_wait(const struct cpu_state *cpu)
{
    int command = (int)cpu_syscall_argument(cpu, 1) & FUTEX_CMD_MASK;
    uint64_t word = cpu_syscall_argument(cpu, 0);
    uint32_t value;
    return cpu_wide_syscall_number(cpu) == SYS_futex && !cpu_syscall_argument(cpu, 3) &&
                   (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
                   machine_copy(&value, (void *)word, sizeof value) &&
                   value == (uint32_t)cpu_syscall_argument(cpu, 2)
               ? word
               : 0;
}

static void keep(struct thread *thread)
{
    struct thread_start *start = &thread->start;
    thread->is_kept = true;
    thread->shown_tid = ids_show_thread(thread);
    start->cpu = thread->head.cpu;
    start->next = thread->head.next;
    start->signals = thread->signals;
    machine_vectors_save(&start->vectors);
    registrations_save(thread);
}

static void keep_at_start(struct thread *thread)
{
    if (agent.boot->role == ROLE_SERVER)
        deferred_withdraw(thread);
    keep(thread);
}

/* Faults are open again, and no thread writes any more. */
static void study_call(struct thread *thread)
{
    struct thread_start *start = &thread->start;
    start->is_at_call = interception_is_call_at(start->cpu.pc);
    start->futex = start->is_at_call ? endless_wait(&start->cpu) : 0;
    /* With --socket, it makes no call until it gets a turn. */
    if (start->is_at_call && thread->task)
        start->futex = (uint64_t)thread->task;
}

static bool keep_all(struct thread *thread, const struct stop *stop)
{
    if (!parking_stop_others(thread, stop))
        return false;
    for (struct thread *other = agent.threads; other; other = other->next) {
        if (other->is_kept && other->has_left) {
            thread_await_end(other);
            other->is_kept = false;
            other->gone = other->actions != other->own_actions;
        } else if (thread_is_sibling(thread, other)) {
            study_call(other);
        }
    }
    return true;
}

bool threads_reach_start(struct thread *thread)
{
    static const struct stop stop = {keep_at_start, .settles = true};
    if (!keep_all(thread, &stop))
        return false;
    keep_at_start(thread);
    return true;
}

void threads_become_worker(struct thread *thread)
{
    agent.threaded = false;
    for (struct thread *other = agent.threads; other; other = other->next) {
        if (other == thread)
            continue;
        other->has_left = true;
        other->gone = !other->is_kept && other->actions != other->own_actions;
        agent.threaded |= other->is_kept;
    }
    registrations_renew(thread, true);
}

static enum exit_reason leave(struct thread *thread)
{
    /* For the program, it does not end. */
    registrations_withdraw(thread);
    thread_exit(thread, 0);
}

static void end_others(struct thread *thread)
{
    for (struct thread *other = agent.threads; other; other = other->next)
        if (thread_is_sibling(thread, other) && (!other->is_kept || must_be_made_in_run()))
            parking_order(other, leave, THREAD_RUNS);
    /* As a thread ends, the kernel writes to its memory. */
    bool has_others = false;
    for (struct thread *other = agent.threads; other; other = other->next) {
        if (other != thread && other->pid == thread->pid &&
            (other->has_left || !other->is_kept || must_be_made_in_run()))
            thread_await_end(other);
        has_others |= other != thread && other->is_kept;
    }
    agent.threaded = has_others;
}

void threads_prepare_single_run(struct thread *thread)
{
    if (!must_be_made_in_run() || thread->tid != thread->pid || !thread_has_siblings(thread))
        return;
    ids_alias_threads(thread);
    end_others(thread);
}

bool threads_end_turn(struct thread *thread)
{
    static const struct stop stop = {keep};
    /* Counting in a map may go on while the supervisor takes it. */
    if (!agent.threaded || agent.boot->coverage == COVERAGE_MAP ||
        (!agent_translates() && !must_be_made_in_run()))
        return true;
    if (!keep_all(thread, &stop))
        return false;
    if (must_be_made_in_run())
        end_others(thread);
    return true;
}

bool threads_end_run(struct thread *thread, int status, thread_order in_worker)
{
    static const struct stop stops[] = {{journal_pending_signals, .leaves_sleepers = true},
                                        {journal_pending_signals}};
    if (!agent.threaded)
        return true;
    if (!parking_stop_others(thread, &stops[must_be_made_in_run()]))
        return false;
    if (thread != agent.worker) {
        handed_status = status;
        parking_hand_over(thread, agent.worker, in_worker);
        return false;
    }
    if (journal_is_recording())
        end_others(thread);
    return true;
}

int threads_take_over(struct thread *thread)
{
    thread->has_left = false;
    thread->head.pending = 0;
    thread->has_waiting_mask = false;
    thread->continuation = NULL;
    signals_reopen(thread);
    return handed_status;
}

static enum exit_reason start_over(struct thread *thread)
{
    const struct thread_start *start = &thread->start;
    thread->head.cpu = start->cpu;
    thread->head.next = start->is_at_call ? 0 : start->next;
    thread->head.pending = 0;
    thread->paused = true;
    thread->has_waiting_mask = false;
    thread->continuation = NULL;
    thread->signals = start->signals;
    machine_vectors_restore(&start->vectors);
    registrations_undo(thread);
    signals_set_mask(thread, start->signals.mask);
    deferred_restore(thread);
    return start->is_at_call ? EXIT_SYSCALL : EXIT_RESUME;
}

static enum exit_reason start_anew(struct thread *thread)
{
    registrations_renew(thread, false);
    return start_over(thread);
}

static enum thread_state first_state(const struct thread *other)
{
    return other->start.futex ? THREAD_ASLEEP : THREAD_RUNS;
}

static void make_again(struct thread *thread, struct thread *other)
{
    other->pid = thread->pid;
    other->has_left = other->is_summoned = other->is_held = false;
    other->head.pending = 0;
    other->head.spare[0] = THREAD_FLAGS;
    other->cpu_clock.offset = -(int64_t)other->cpu_clock.shown;
    other->order = start_anew;
    other->state = first_state(other);
    struct syscall call = {SYS_clone, {THREAD_FLAGS, other->head.stack}};
    own_call_mark(call.number, call.arguments);
    signals_block_all();
    long tid = machine_clone(&call, other);
    signals_reopen(thread);
    if (tid < 0)
        link_fail(thread, FAILURE_MEMORY, -tid);
    other->tid = (int)tid;
}

/* A thread may name any other as soon as it runs, so none makes a call until all have their ids. */
void threads_begin_run(struct thread *thread)
{
    if (!agent.stopper)
        return;
    call_lock_take(thread);
    __atomic_store_n(&agent.stopper, NULL, __ATOMIC_SEQ_CST);
    for (struct thread *other = agent.threads; other; other = other->next) {
        if (other == thread || !other->is_kept)
            continue;
        thread_restart_trace(other);
        if (other->has_left)
            make_again(thread, other);
        else if (!parking_leave_asleep(other))
            parking_order(other, start_over, first_state(other));
    }
    call_lock_release(thread);
}

void threads_feign_exit(struct thread *thread)
{
    registrations_tell_of_end(thread);
    __atomic_store_n(&thread->state, THREAD_PARKED, __ATOMIC_SEQ_CST);
    thread->has_left = true;
    call_lock_release(thread);
}
