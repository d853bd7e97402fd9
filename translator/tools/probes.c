/* Probes: a call to the agent before each instruction that has one. */
#include "translator/tool.h"

static bool begin(struct translation *translation)
{
    return translation->config->cache->probe_count;
}

/* Exact counts and packets have to show that control leaves here, which takes the agent. */
static void emit_redirect(struct translation *translation, uint64_t pc, uint32_t first)
{
    const struct code_cache *cache = translation->config->cache;
    const struct probe_site *redirect = code_cache_find_redirect(cache, first);
    uint64_t destination = redirect->operands[0].constant;
    if (cache->view.probes[first - 1].next || redirect->id ||
        (translation->unit.in_scope && translation->config->coverage != COVERAGE_MAP))
        codegen_callout(translation->out, EXIT_PROBE, pc, first - 1);
    codegen_load_constant(translation->out, destination);
    codegen_dispatch(translation->out, &translation->area->stubs,
                     (struct route){EXIT_INDIRECT, SITE_OUTSIDE, destination}, true);
    unit_find(&translation->unit, pc)->past_redirect = translation->out->address;
}

static void on_instruction(struct translation *translation, const struct instruction *op)
{
    const struct code_cache *cache = translation->config->cache;
    uint32_t first = code_cache_find_probe(cache, translation->unit.region, op->pc);
    if (!first)
        return;
    uint64_t gate = code_cache_probe_gate(cache, first);
    if (code_cache_find_redirect(cache, first))
        emit_redirect(translation, op->pc, first);
    else if (gate)
        codegen_probe(translation->out, op->pc, first - 1, gate);
    else
        codegen_callout(translation->out, EXIT_PROBE, op->pc, first - 1);
}

const struct tool probes_tool = {.begin = begin, .on_instruction = on_instruction};
