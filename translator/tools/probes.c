/* Probes: a call to the agent before each instruction that has one. */
#include "arch/probing.h"
#include "translator/tool.h"

static bool begin(struct translation *translation)
{
    return translation->config->cache->probe_count;
}

static void on_instruction(struct translation *translation, const struct instruction *op)
{
    const struct code_cache *cache = translation->config->cache;
    uint32_t first = code_cache_find_probe(cache, translation->unit.region, op->pc);
    if (!first)
        return;
    uint64_t gate = code_cache_probe_gate(cache, first);
    if (gate)
        probing_emit_callout(translation->out, op->pc, first - 1, gate);
    else
        codegen_callout(translation->out, EXIT_PROBE, op->pc, first - 1);
}

const struct tool probes_tool = {.begin = begin, .on_instruction = on_instruction};
