/* The one way by which the target's system calls pass, from translated or native code. What happens
 * to a call follows from its row in table.c. */
#include <sys/uio.h>

#include "agent/syscall/syscall.h"
#include "agent/uninit/uninit.h"

static long call_handler(struct thread *thread, const struct syscall *call)
{
    if (descriptors_are_hidden(thread, call))
        return -EBADF;
    if (agent.awaits_start && (input_is_named(call) || start_is_due_to_open(call)))
        return SYSCALL_STARTS_RUNS;
    objects_note_call(call);
    long result = (call->row->handler ?: descriptors_perform)(thread, call);
    return result ?: input_adjust_status(call);
}

/* The program's times are not the kernel's. */
static long call_in_time(struct thread *thread, const struct syscall *given)
{
    struct syscall call = *given;
    struct timed_wait wait;
    wait_begin(thread, &call, &wait);
    long result = call_handler(thread, &call);
    wait_end(&call, &wait, result);
    if (result == 0) {
        file_times_adjust(&call);
        timers_note_socket_option(&call);
    }
    return result;
}

static long call_on_files(struct thread *thread, const struct syscall *call)
{
    return files_perform(thread, call, call_in_time);
}

/* Brings up to date what the kernel may be about to see. False if runs have to start first. */
static bool prepare_world(struct thread *thread, const struct syscall *call)
{
    const struct syscall_row *row = call->row;
    if (agent.awaits_start && start_is_due(thread, call))
        return false;
    if (!journal_is_recording())
        descriptor_journal_abandon();
    else if (row->undo == UNDO_BY_CLOSING || (row->traits & TRAIT_STARTS_RUNS) ||
             syscall_argument(call, ARG_PATH))
        descriptor_journal_settle();
    if (row->undo == UNDO_NEVER && !agent.awaits_start)
        input_flush(thread);
    return true;
}

static long perform(struct thread *thread, struct syscall *call)
{
    const struct syscall_row *row = call->row;
    if (row->undo == UNDO_NEVER)
        journal_invalidate(RETIRE_SYSCALL, call->number);
    identity_convert_arguments(thread, call);
    if (!prepare_world(thread, call))
        return SYSCALL_STARTS_RUNS;
    signals_note_wait(thread, call);
    const uint64_t *signal = syscall_argument(call, ARG_SIGNAL);
    if (signal)
        journal_signal((int)*signal);
    long result = proc_ids_show(thread, call, network_perform(thread, call, call_on_files));
    if (row->undo == UNDO_BY_CLOSING && !sys_failed(result))
        descriptors_note_new(thread, call, result);
    if (row->undo == UNDO_PROCESS && !sys_failed(result))
        journal_process_after(thread, call);
    return result;
}

long syscalls_perform(struct thread *thread, struct syscall *call)
{
    descriptors_simplify_stat(thread, call);
    call->row = syscall_row(call->number);
    if (network_is_simulated() && !scheduler_await_turn(thread))
        return SYSCALL_RESTART;
    call_lock_take(thread);
    long result = parking_holds_call(thread, call) ? SYSCALL_RESTART : perform(thread, call);
    thread->reaches_outside = false;
    call_lock_release(thread);
    return result;
}

/* Under the filter every action has SA_RESTART, or a call that is held could fail with EINTR. This
 * tells whether one that gave SYSCALL_RESTART is to fail so after all. */
static bool is_interrupted(const struct thread *thread, const struct syscall *call)
{
    const struct kernel_sigaction *action = &thread->actions[thread->head.pending];
    return agent.is_filtered && thread->pending_ended_wait && !(action->flags & SA_RESTART) &&
           action->handler > (uint64_t)SIG_IGN && (call->row->traits & TRAIT_RESTARTS);
}

static long settle_interruption(struct thread *thread, const struct syscall *call, long result)
{
    bool is_for_agent = thread->head.pending && signal_is_agents(&thread->pending_info);
    if (result == -EINTR && is_for_agent)
        result = SYSCALL_RESTART;
    if (result == SYSCALL_RESTART && !is_for_agent && is_interrupted(thread, call))
        result = -EINTR;
    thread->has_waiting_mask &= result == -EINTR && thread->head.pending;
    return result;
}

/* The kernel cannot read hidden code either. It would stop at such a piece, with no error. */
static void reveal_pieces(struct thread *thread, const struct syscall *call)
{
    if (!hiding_is_in_use() || (call->number != SYS_writev && call->number != SYS_pwritev &&
                                call->number != SYS_pwritev2 && call->number != SYS_vmsplice))
        return;
    const struct iovec *pieces = (const struct iovec *)call->arguments[1];
    struct iovec piece;
    for (size_t i = 0;
         i < MIN(call->arguments[2], UIO_MAXIOV) && machine_copy(&piece, pieces + i, sizeof piece);
         i++)
        patches_reveal(thread, (struct range){(uint64_t)piece.iov_base,
                                              (uint64_t)piece.iov_base + piece.iov_len});
}

static bool reveal_arguments(struct thread *thread)
{
    bool was_hidden = false;
    for (unsigned i = 0; i < COUNT_OF((struct syscall){0}.arguments); i++) {
        uint64_t address = cpu_syscall_argument(&thread->head.cpu, i);
        was_hidden |= patches_reveal(thread, (struct range){address, address + 1});
    }
    return was_hidden;
}

void syscalls_handle(struct thread *thread)
{
    struct cpu_state *cpu = &thread->head.cpu;
    struct syscall call = {.number = cpu_syscall_number(cpu)};
    for (unsigned i = 0; i < COUNT_OF(call.arguments); i++)
        call.arguments[i] = cpu_syscall_argument(cpu, i);
    /* The translation goes on after it, unless the call goes elsewhere or changes the code. */
    uint64_t resume = thread->head.next, drops = code_drop_count();
    thread->head.next = 0;
    /* A signal that came first goes first; the call is then made again. */
    if (thread->head.pending)
        return;
    coverage_pause(thread, true);
    if (AGENT_I386)
        compat_widen_mark(&call);
    if (range_holds(agent.boot->vdso, cpu->pc))
        own_call_mark(call.number, call.arguments);
    if (heap_takes_call(thread, &call) || user_dispatch_takes(thread, &call) ||
        filters_refuse(thread, &call))
        return;
    struct compat_call compat = {AGENT_I386 ? thread_compat_area(thread) : (struct range){0},
                                 thread->signals.mask};
    long error = AGENT_I386 ? compat_widen(&compat, &call) : 0;
    if (error) {
        cpu_finish_syscall(cpu, error);
        return;
    }
    reveal_pieces(thread, &call);
    uninit_begin_syscall(thread, &call);
    long result = settle_interruption(thread, &call, syscalls_perform(thread, &call));
    if (result == -EFAULT && reveal_arguments(thread))
        result = SYSCALL_RESTART;
    if (result == SYSCALL_STARTS_RUNS)
        start_runs(thread, &call);
    if (result == SYSCALL_ENDS_RUN)
        worker_end_run(thread, network_end_run(thread), false);
    if (result == SYSCALL_RESTART || result == SYSCALL_DONE || result == SYSCALL_STARTS_RUNS ||
        result == SYSCALL_ENDS_RUN)
        return;
    if (labels_are_followed())
        labels_finish_syscall(thread, &call, result, input_offset_of(thread, &call, result),
                              compat.result_at);
    uninit_finish_syscall(&call, result);
    cpu_finish_syscall(cpu, AGENT_I386 ? compat_narrow(&compat, &call, result) : result);
    thread->head.next = drops == code_drop_count() ? resume : 0;
}
