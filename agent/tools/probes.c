/* What probes observe. */
#include "agent/tools/tools.h"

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

void probes_observe(struct thread *thread, uint32_t first)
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
