/* What happens when execution reaches a probe. */
#include "agent/probes.h"

/* Taking a breakpoint out and putting it back costs about as much as this many traps. */
enum {
    IDLE_TRAPS = 16
};

/* The first probe at the entry point, plus 1. Runs start just behind its visit. */
static uint32_t entry_probes;

static const struct probe_site *probe_at(uint32_t link)
{
    return link ? &agent.catalog.probes[link - 1] : NULL;
}

static void credit_decision(const struct cpu_state *cpu, const struct probe_site *probe)
{
    struct findings *findings = agent.findings;
    struct decided_branch branch = {agent.boot->program, agent.space, cpu->pc};
    if (probe->operands[0].kind == OPERAND_CONSTANT) {
        bool is_taken = machine_condition_holds(cpu, probe->condition);
        branch.to = cpu->pc + (is_taken ? probe->operands[0].constant : probe->size);
        branch.size = probe->size;
    } else if (!machine_read_operand(cpu, &probe->operands[0], &branch.to, sizeof branch.to)) {
        return;
    }
    uint32_t index = __atomic_fetch_add(&findings->decisions_count, 1, __ATOMIC_RELAXED);
    if (index < DECISIONS_CAPACITY)
        findings->decisions[index] = branch;
}

static void observe(struct thread *thread, uint32_t first)
{
    struct cpu_state *cpu = &thread->head.cpu;
    for (const struct probe_site *probe = probe_at(first); probe; probe = probe_at(probe->next)) {
        if (probe_is_comparison(probe))
            comparisons_observe(cpu, probe);
        else if (probe->kind == PROBE_DECISION)
            credit_decision(cpu, probe);
        else if (probe->kind >= PROBE_MAX)
            annotations_observe(cpu, probe);
    }
}

void probes_begin_run(struct thread *thread)
{
    if (thread->head.next)
        observe(thread, entry_probes);
}

void probes_run(struct thread *thread, uint32_t index)
{
    bool is_entry = false;
    for (const struct probe_site *probe = probe_at(index + 1); probe;
         probe = probe_at(probe->next)) {
        if ((probe->kind == PROBE_EXIT && agent.in_run) ||
            (probe->kind == PROBE_LOOP_END && worker_loop_returned(thread))) {
            worker_end_run(thread, 0, false);
            return;
        }
        is_entry |= probe->kind == PROBE_ENTRY && !agent.in_run;
    }
    if (is_entry && !entry_probes) {
        entry_probes = index + 1;
        server_reach_entry(thread);
    } else {
        observe(thread, index + 1);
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

void probes_handle_breakpoint(struct thread *thread)
{
    const struct block *block = code_find_breakpoint(thread, thread->head.cpu.pc);
    if (!block) {
        raise_own_trap(thread);
        return;
    }
    /* A signal goes first, and the trap recurs; so the probe sees the instruction once. */
    if (thread->head.pending)
        return;
    if (!lift_if_idle(thread, probe_at(block->probe)))
        thread->head.next = block->entrances[ENTRANCE_BODY];
    probes_run(thread, block->probe - 1);
}

bool probes_pass_breakpoint(ucontext_t *context, uint64_t pc)
{
    const struct catalog_view *view = &agent.catalog;
    uint32_t index = __atomic_load_n(catalog_bucket(view, pc), __ATOMIC_ACQUIRE);
    for (; index; index = view->blocks[index - 1].next) {
        const struct block *block = &view->blocks[index - 1];
        if (block->pc == pc && block->probe) {
            context_set_pc(context, block->entrances[ENTRANCE_BODY]);
            return true;
        }
    }
    return false;
}
