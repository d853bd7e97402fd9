/* Requests to the supervisor, through mailboxes in the channel. */
#include <linux/futex.h>

#include "agent/core/core.h"

/* Waking an idle core takes longer than most translations, so with a core to spare it pays to
 * wait for one without sleeping. */
enum {
    SPINS = 2000
};

static bool is_taken(uint32_t state)
{
    return state >= MAILBOX_CLAIMED && state <= MAILBOX_ANSWERED;
}

static struct mailbox *claim(enum request_kind kind)
{
    struct mailbox *mailboxes = agent.channel->mailboxes;
    if (kind == REQUEST_SERVE || kind == REQUEST_READY)
        return &mailboxes[kind == REQUEST_SERVE ? MAILBOX_SERVER : MAILBOX_WORKER];
    for (;; sys(sched_yield)) {
        for (unsigned i = MAILBOX_FIRST_FREE; i < MAILBOX_COUNT; i++) {
            uint32_t state = __atomic_load_n(&mailboxes[i].state, __ATOMIC_RELAXED);
            if (!is_taken(state) &&
                __atomic_compare_exchange_n(&mailboxes[i].state, &state, MAILBOX_CLAIMED, false,
                                            __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
                return &mailboxes[i];
        }
    }
}

static void post(struct mailbox *mailbox, const struct message *message)
{
    mailbox->owner = message->tid;
    mailbox->message = *message;
    __atomic_store_n(&mailbox->state, MAILBOX_POSTED, __ATOMIC_RELEASE);
    __atomic_fetch_add(&agent.channel->doorbell, 1, __ATOMIC_SEQ_CST);
    sys(futex, &agent.channel->doorbell, FUTEX_WAKE, 1);
}

struct message link_ask(struct thread *thread, enum request_kind kind, union request request)
{
    struct message message = {kind,
                              agent.boot->program,
                              agent.space,
                              thread->lane_index,
                              thread->outer_pid ?: thread->pid,
                              thread->outer_tid ?: thread->tid,
                              .request = request};
    struct mailbox *mailbox = claim(kind);
    post(mailbox, &message);
    unsigned spins = agent.boot->may_spin && kind == REQUEST_TRANSLATE ? SPINS : 0;
    for (uint32_t state;
         (state = __atomic_load_n(&mailbox->state, __ATOMIC_ACQUIRE)) != MAILBOX_ANSWERED;) {
        if (!is_taken(state)) {
            /* Another thread has written over it. */
            post(mailbox, &message);
        } else if (spins) {
            spins--;
            cpu_relax();
        } else {
            sys(futex, &mailbox->state, FUTEX_WAIT, state);
        }
    }
    message = mailbox->message;
    __atomic_store_n(&mailbox->state, 0, __ATOMIC_RELEASE);
    return message;
}

void link_notice(struct thread *thread, enum agent_notice notice)
{
    ASK(thread, REQUEST_NOTICE, .notice = {notice});
}

static void fill_record(const struct thread *thread, struct crash_record *record)
{
    cpu_to_dwarf(&thread->head.cpu, record->registers);
    record->shown_pid = ids_show_process(thread->pid);
    record->pc = thread->head.cpu.pc;
    record->flags = thread->head.cpu.flags;
}

void link_report_retirement(struct thread *thread)
{
    const struct cpu_state *cpu = &thread->head.cpu;
    struct crash_record record = {0};
    fill_record(thread, &record);
    long call = interception_is_call_at(cpu->pc) ? cpu_wide_syscall_number(cpu) : -1;
    ASK(thread, REQUEST_RETIRE, .retire = {(uint64_t)&record, call});
}

void link_report_visit(struct thread *thread, uint32_t id)
{
    struct crash_record record = {0};
    fill_record(thread, &record);
    ASK(thread, REQUEST_VISIT, .visit = {(uint64_t)&record, id});
}

void link_report_crash(struct thread *thread, struct crash_record *record)
{
    fill_record(thread, record);
    struct message answer = ASK(thread, REQUEST_CRASH, .crash.record = (uint64_t)record);
    if (answer.request.crash.debugger)
        agent.hand_over(thread, record, answer.request.crash.debugger);
}

_Noreturn void link_fail(struct thread *thread, enum agent_failure failure, long detail)
{
    for (;;)
        ASK(thread, REQUEST_FAIL, .fail = {detail, failure});
}
