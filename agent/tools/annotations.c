/* IJON: values that the user has named count as progress. */
#include "agent/tools/tools.h"

static void keep_largest(uint64_t *largest, uint64_t value)
{
    uint64_t seen = __atomic_load_n(largest, __ATOMIC_RELAXED);
    while (seen < value && !__atomic_compare_exchange_n(largest, &seen, value, false,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static uint8_t *slot_for(const struct probe_site *probe, uint64_t value)
{
    const struct findings_options *options = &agent.boot->findings;
    uint32_t id = probe->id + agent.findings->state * ANNOTATED_CAPACITY;
    return &agent.findings->annotated[annotated_slot(id, value, options->annotated_size)];
}

void annotations_observe(const struct cpu_state *cpu, const struct probe_site *probe)
{
    struct findings *findings = agent.findings;
    uint64_t value = 0;
    if (probe->kind == PROBE_RESET_STATE)
        findings->state = 0;
    else if (!machine_read_operand(cpu, &probe->operands[0], &value, probe->size))
        return;
    switch (probe->kind) {
    case PROBE_MAX:
    case PROBE_MIN:
        keep_largest(&findings->extremes[probe->id], probe->kind == PROBE_MAX ? value : ~value);
        break;
    case PROBE_SET:
        *slot_for(probe, value) = 1;
        break;
    case PROBE_INC:
        ++*slot_for(probe, value);
        break;
    case PROBE_XOR_STATE:
        findings->state ^= (uint16_t)(value ^ value >> 16 ^ value >> 32 ^ value >> 48);
        *slot_for(probe, 0) = 1;
        break;
    default:
        break;
    }
}
