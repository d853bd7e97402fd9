/* The AFL map: a byte for each edge. An indirect edge's slot is the sum of two constants, one from
 * the branch and one from where it lands, so neither end needs to know the other. */
#include "translator/tool.h"

/* The slots of a function's branches lie together. */
static uint32_t choose_counter_base(const struct translation *translation)
{
    const struct unit *unit = &translation->unit;
    vec_each (node, &unit->nodes) {
        if (node->op.insn.class != INSN_CONDITIONAL)
            continue;
        struct edge edge = tool_edge(translation, &node->op, false);
        return codegen_counter_base(offsetof(struct lane, data) +
                                    edge_slot(&edge, translation->config->numbering));
    }
    return 0;
}

static bool begin(struct translation *translation)
{
    if (translation->config->coverage != COVERAGE_MAP)
        return false;
    if (translation->unit.in_scope && !translation->unit.is_mutable)
        translation->counter_base = choose_counter_base(translation);
    return true;
}

static void on_edge(struct translation *translation, const struct instruction *branch, bool taken)
{
    struct edge edge = tool_edge(translation, branch, taken);
    tool_count(translation, edge.to.address, edge_slot(&edge, translation->config->numbering), 1);
}

static void on_dispatch(struct translation *translation, const struct instruction *branch,
                        struct route *route)
{
    const struct numbering *numbering = translation->config->numbering;
    if (translation->unit.in_scope && branch && !insn_is_direct(&branch->insn)) {
        struct edge_end from = tool_edge_end(translation, branch->pc);
        route->site = numbering_source(numbering, from.module, from.offset);
    } else {
        /* A landing counts whatever arrives, so what is no edge is sent past the end of the map. */
        route->site = numbering_layout(numbering)->hashed_size;
    }
}

static void on_landing(struct translation *translation, uint64_t pc)
{
    if (!translation->unit.in_scope)
        return;
    const struct numbering *numbering = translation->config->numbering;
    struct edge_end to = tool_edge_end(translation, pc);
    uint32_t slot = numbering_layout(numbering)->hashed_start +
                    numbering_target(numbering, to.module, to.offset);
    codegen_count_by_site(translation->out, offsetof(struct lane, data) + slot,
                          unit_flags_are_live(&translation->unit, pc, COUNTER_FLAGS));
}

const struct tool map_tool = {
    .begin = begin, .on_edge = on_edge, .on_dispatch = on_dispatch, .on_landing = on_landing};
