/* The visits of translated code to labels or to marks, and the way out of one with a finding. */
#include "agent/labels/labels.h"
#include "agent/signal/signals.h"
#include "agent/uninit/internal.h"

void agent_follow(struct thread_head *head, const struct label_site *site)
{
    head->cpu.pc = site->pc;
    head->next = site->resume;
    if (agent.boot->keeps_marks)
        uninit_visit(thread_of(head), site);
    else
        labels_visit(thread_of(head), site);
}

void marks_report(struct thread_head *head, enum heap_use use, uint64_t origin)
{
    struct thread *thread = thread_of(head);
    if (uninit_is_blind || agent.heap->finding.kind || uninit_is_in_routine(thread))
        return;
    agent.heap->bad_size = use;
    /* If another signal comes first, the use recurs after it. */
    delivery_raise(thread, SIGSEGV, HEAP_BAD_VALUE, origin);
    machine_abandon_visit(head);
}
