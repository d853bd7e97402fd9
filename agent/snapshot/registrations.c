/* What the kernel holds for each thread beside its registers and signal state. A fork loses some of
 * it, a thread that is made again has none, and a run may change it. */
#include <linux/futex.h>
#include <linux/rseq.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agent/snapshot/snapshot.h"

enum registration {
    REGISTERED_TLS = 1,
    REGISTERED_CLEAR_TID = 2,
    REGISTERED_ROBUST_LIST = 4,
    REGISTERED_NAME = 8,
    REGISTERED_RSEQ = 16,
    REGISTERED_SCHEDULING = 32,
};

/* The system call gives this less the nice value. */
enum {
    PRIORITY_BIAS = 20
};

/* Some kernels do not tell. Then it is where the C library has the thread's id. */
static uint64_t find_clear_tid(const struct thread *thread)
{
    uint64_t address = 0;
    if (sys(prctl, PR_GET_TID_ADDRESS, &address) == 0)
        return address;
    struct range record = machine_thread_record();
    for (int value; record.start < record.end; record.start += sizeof value)
        if (machine_copy(&value, (void *)record.start, sizeof value) &&
            value == ids_show_thread(thread))
            return record.start;
    return 0;
}

void registrations_save(struct thread *thread)
{
    struct registrations *saved = &thread->start.registrations;
    thread->changed_registrations = 0;
    if (AGENT_I386)
        compat_segments_save(&saved->segments);
    else
        saved->tls = machine_tls();
    saved->clear_tid = find_clear_tid(thread);
    saved->rseq = thread->rseq;
    sys(get_robust_list, 0, &saved->robust_list, &saved->robust_size);
    sys(prctl, PR_GET_NAME, saved->name);
    saved->affinity_size =
        MAX(sys(sched_getaffinity, 0, sizeof saved->affinity, saved->affinity), 0);
    saved->nice = PRIORITY_BIAS - (int)sys(getpriority, PRIO_PROCESS, 0);
}

void registrations_note(struct thread *thread, const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call->number) {
    case SYS_set_tid_address:
        /* Where no system call sets the thread pointer, a new C library still shows by this one. */
        thread->changed_registrations |= REGISTERED_CLEAR_TID | REGISTERED_TLS;
        break;
    case SYS_arch_prctl:
    case SYS_set_thread_area:
        thread->changed_registrations |= REGISTERED_TLS;
        break;
    case SYS_set_robust_list:
        thread->changed_registrations |= REGISTERED_ROBUST_LIST;
        break;
    case SYS_prctl:
        thread->changed_registrations |= REGISTERED_NAME;
        break;
    case SYS_rseq:
        /* A parked thread would wake with an area that may be unmapped. */
        if (thread->is_kept && (thread != agent.worker || (arguments[2] & RSEQ_FLAG_UNREGISTER)))
            journal_invalidate(RETIRE_SYSCALL, call->number);
        thread->rseq = (struct rseq_registration){
            arguments[2] & RSEQ_FLAG_UNREGISTER ? 0 : arguments[0], arguments[1], arguments[3]};
        thread->changed_registrations |= REGISTERED_RSEQ;
    }
}

static void set_rseq(struct thread *thread, struct rseq_registration wanted)
{
    const struct rseq_registration *old = &thread->rseq;
    if (old->area)
        sys(rseq, old->area, old->size, RSEQ_FLAG_UNREGISTER, old->signature);
    if (wanted.area)
        sys(rseq, wanted.area, wanted.size, 0, wanted.signature);
    thread->rseq = wanted;
}

static void set_scheduling(const struct registrations *saved)
{
    /* The trace unit's CPU is passed on by the thread that makes this one. */
    if (saved->affinity_size && !agent.boot->is_traced)
        sys(sched_setaffinity, 0, saved->affinity_size, saved->affinity);
    sys(setpriority, PRIO_PROCESS, 0, saved->nice);
}

void registrations_undo(struct thread *thread)
{
    const struct registrations *saved = &thread->start.registrations;
    unsigned changed = thread->changed_registrations;
    thread->changed_registrations = 0;
    if ((changed & REGISTERED_TLS) && AGENT_I386)
        compat_segments_restore(&saved->segments);
    else if (changed & REGISTERED_TLS)
        machine_set_tls(saved->tls);
    if (changed & REGISTERED_CLEAR_TID)
        sys(set_tid_address, saved->clear_tid);
    if (changed & REGISTERED_ROBUST_LIST)
        sys(set_robust_list, saved->robust_list, saved->robust_size);
    if (changed & REGISTERED_NAME)
        sys(prctl, PR_SET_NAME, saved->name);
    if (changed & REGISTERED_RSEQ)
        set_rseq(thread, saved->rseq);
    if (changed & REGISTERED_SCHEDULING)
        set_scheduling(saved);
}

void registrations_renew(struct thread *thread, bool is_forked)
{
    thread->changed_registrations = is_forked ? REGISTERED_CLEAR_TID | REGISTERED_ROBUST_LIST : ~0U;
    if (!is_forked)
        thread->rseq.area = 0;
    registrations_undo(thread);
}

void registrations_withdraw(struct thread *thread)
{
    sys(set_tid_address, 0);
    sys(set_robust_list, 0, sizeof(struct robust_head));
    thread->changed_registrations |= REGISTERED_CLEAR_TID | REGISTERED_ROBUST_LIST;
}

void registrations_tell_of_end(struct thread *thread)
{
    uint64_t clear_tid = find_clear_tid(thread);
    registrations_withdraw(thread);
    set_rseq(thread, (struct rseq_registration){0});
    thread->changed_registrations |= REGISTERED_RSEQ;
    /* Signals are blocked, so a fault would be fatal. The kernel's own store is not. */
    if (clear_tid)
        sys(futex, clear_tid, FUTEX_WAKE_OP, 1, 0, clear_tid,
            FUTEX_OP(FUTEX_OP_SET, 0, FUTEX_OP_CMP_LT, 0));
}
