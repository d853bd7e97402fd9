/* What happens when execution reaches a probe, which may start or end a run. */
#include "agent/run/run.h"

/* Taking a breakpoint out and putting it back costs about as much as this many traps. */
enum {
    IDLE_TRAPS = 16
};

/* The first probe at the entry point, plus 1. Runs start just behind its visit. */
static uint32_t entry_probes;

static void pass_probes(struct thread *thread, uint32_t first)
{
    probes_observe(thread, first);
    redirects_follow(thread, first);
}

void locations_begin_run(struct thread *thread)
{
    if (thread->head.next)
        pass_probes(thread, entry_probes);
}

void locations_visit(struct thread *thread, uint32_t index)
{
    bool is_entry = false;
    for (const struct probe_site *probe = probe_at(index + 1); probe;
         probe = probe_at(probe->next)) {
        /* Every run ends here, before it gets to its input. */
        if (probe->kind == PROBE_EXIT && agent.awaits_start)
            agent_give_up_start();
        if ((probe->kind == PROBE_EXIT && agent.in_run) ||
            (probe->kind == PROBE_LOOP_END && worker_loop_returned(thread))) {
            worker_end_run(thread, 0, false);
            return;
        }
        /* Elsewhere than at a function's start, the stack may hold nothing. */
        bool has_argument = probe->kind == PROBE_CLEAN_UP ||
                            (probe->traits & PROBE_IGNORES_NULL && probe->kind == PROBE_WATCH);
        uint64_t argument = has_argument ? *cpu_argument(&thread->head.cpu, 0) : 0;
        if (probe->kind == PROBE_WATCH && agent.in_run &&
            (argument || !(probe->traits & PROBE_IGNORES_NULL)))
            link_report_visit(thread, probe->id);
        /* A child's buffers and handlers may matter to the run. */
        if ((probe->kind == PROBE_CLEAN_UP || probe->kind == PROBE_TEARDOWN) && agent.worker &&
            thread->pid == agent.worker->pid) {
            worker_skip_clean_up(thread, probe->kind == PROBE_CLEAN_UP ? (int)argument : 0);
            return;
        }
        is_entry |= probe->kind == PROBE_ENTRY && !agent.in_run;
    }
    if (is_entry) {
        entry_probes = index + 1;
        server_reach_entry(thread, -1);
    } else {
        pass_probes(thread, index + 1);
    }
}

/* The entry point acts once. A comparison that has logged its share comes out until the next run,
 * but only in the CmpLog server, as no trace is decoded there. */
static bool lift_if_idle(struct thread *thread, const struct probe_site *probe)
{
    const struct findings_options *findings = &agent.boot->findings;
    bool is_spent = probe_is_comparison(probe) && findings->logs &&
                    agent.findings->gauges[probe->id].is_closed &&
                    ++agent.findings->gauges[probe->id].visits % IDLE_TRAPS == 0;
    if (probe->next || (probe->kind != PROBE_ENTRY && !is_spent))
        return false;
    ASK(thread, REQUEST_UNPLANT, .unplant = {thread->head.cpu.pc, is_spent});
    return true;
}

static void raise_own_trap(struct thread *thread)
{
    struct cpu_state *cpu = &thread->head.cpu;
    bool had_pending = thread->head.pending;
    delivery_raise(thread, SIGTRAP, CPU_BREAKPOINT_CODE, CPU_BREAKPOINT_ADVANCE ? 0 : cpu->pc);
    if (!had_pending && thread->head.pending == SIGTRAP)
        cpu->pc += CPU_BREAKPOINT_ADVANCE;
}

void locations_handle_breakpoint(struct thread *thread)
{
    const struct block *block = code_find_breakpoint(thread, thread->head.cpu.pc);
    if (!block) {
        if (!patches_pass_breakpoint(thread))
            raise_own_trap(thread);
        return;
    }
    /* A signal goes first, and the trap recurs; so the probe sees the instruction once. */
    if (thread->head.pending)
        return;
    if (!lift_if_idle(thread, probe_at(block->probe)))
        thread->head.next = block->entrances[ENTRANCE_BODY];
    locations_visit(thread, block->probe - 1);
}

bool locations_pass_breakpoint(ucontext_t *context, uint64_t pc)
{
    const struct catalog_view *view = &agent.catalog;
    uint32_t index = __atomic_load_n(catalog_bucket(view, pc), __ATOMIC_ACQUIRE);
    for (; index; index = view->blocks[index - 1].next) {
        const struct block *block = &view->blocks[index - 1];
        if (block->pc == pc && block->probe) {
            context_set_pc(context,
                           redirects_destination(block->probe) ?: block->entrances[ENTRANCE_BODY]);
            return true;
        }
    }
    return false;
}
