/* Intel PT packets, as a trace unit with an address filter would write them. Outcomes are collected
 * in line. Whatever needs a packet with an address goes through the agent, which writes it. */
#include "translator/tool.h"

/* A decoder follows the file, so it can follow changed code only if no branch has changed. */
static bool flows_like_file(const struct unit *unit)
{
    const struct module *module = unit->region->module;
    vec_each (node, &unit->nodes) {
        const struct insn *now = &node->op.insn;
        struct insn was;
        size_t available;
        const uint8_t *bytes =
            module_bytes_at(module, node->op.pc - unit->region->base, &available);
        if (node->is_invalid)
            continue;
        if (!bytes || !insn_classify(module->isa, bytes, available, node->op.pc, &was) ||
            was.size != now->size || was.class != now->class || was.target != now->target)
            return false;
    }
    return true;
}

static bool begin(struct translation *translation)
{
    const struct unit *unit = &translation->unit;
    if (translation->config->coverage != COVERAGE_PT || !unit->in_scope)
        return false;
    if (unit->is_mutable && !flows_like_file(unit)) {
        translation->block_flags |= BLOCK_UNTRACEABLE;
        return false;
    }
    translation->skips_lookup = true;
    return true;
}

static void on_edge(struct translation *translation, const struct instruction *branch, bool taken)
{
    codegen_outcome(translation->out, translation->cold, taken,
                    taken ? branch->insn.target : instruction_next(branch));
}

static void on_call(struct translation *translation, UNUSED const struct instruction *call,
                    struct route *route)
{
    if (translation->config->return_compression)
        route->reason = EXIT_TRACED_CALL;
}

static void on_dispatch(struct translation *translation, const struct instruction *branch,
                        struct route *route)
{
    if (branch && insn_is_direct(&branch->insn) &&
        !region_in_scope(translation->unit.region, route->destination))
        route->reason = EXIT_LEAVE;
}

const struct tool pt_tool = {
    .begin = begin, .on_edge = on_edge, .on_call = on_call, .on_dispatch = on_dispatch};
