#include "translator/unit.h"

#include "base/error.h"

enum {
    REACH = 64 << 10, /* a unit lies within this many bytes around its entry */
    MAX_NODES = 8192,
    LIVENESS_BUDGET = 40, /* instructions */
};

struct search {
    struct unit *unit;
    const struct catalog_view *translated;
    struct range reach;
    uint8_t seen[REACH / 8];
    VEC(uint64_t) work;
};

bool region_in_scope(const struct region *region, uint64_t pc)
{
    vec_each (offsets, &region->scope)
        if (range_holds(*offsets, pc - region->base))
            return true;
    return false;
}

struct range region_scope_run(const struct region *region, uint64_t pc)
{
    struct range run = {0, UINT64_MAX};
    vec_each (offsets, &region->scope) {
        uint64_t bounds[] = {region->base + offsets->start, region->base + offsets->end};
        for (size_t i = 0; i < COUNT_OF(bounds); i++) {
            if (bounds[i] <= pc)
                run.start = MAX(run.start, bounds[i]);
            else
                run.end = MIN(run.end, bounds[i]);
        }
    }
    return run;
}

static bool decode(const struct unit *unit, uint64_t pc, struct op *op)
{
    return range_holds(unit->readable, pc) &&
           op_cache_decode(unit->ops, unit->bytes + (pc - unit->readable.start),
                           unit->readable.end - pc, pc, op);
}

bool node_falls_through(const struct node *node)
{
    switch (node->op.insn.class) {
    case INSN_OTHER:
        return !node->is_invalid;
    case INSN_CONDITIONAL:
    case INSN_CALL:
    case INSN_INDIRECT_CALL:
        return true;
    default:
        return false;
    }
}

static bool claim(struct search *search, uint64_t pc)
{
    if (!range_holds(search->reach, pc) || search->unit->nodes.count >= MAX_NODES)
        return false;
    size_t bit = pc - search->reach.start;
    if (search->seen[bit / 8] & (1U << bit % 8))
        return false;
    search->seen[bit / 8] |= 1U << bit % 8;
    if (!search->translated)
        return true;
    const struct block *block = catalog_find(search->translated, search->unit->region->id, pc);
    return !block || !block->entrances[ENTRANCE_BODY];
}

static int follow(struct search *search, uint64_t pc)
{
    struct unit *unit = search->unit;
    int result = 0;
    while (result == 0 && claim(search, pc)) {
        struct node node = {0};
        if (!decode(unit, pc, &node.op)) {
            /* It may only be cut off, and whole in a unit of its own. */
            if (pc != unit->entry && unit->readable.end - pc < INSN_MAX_SIZE)
                break;
            size_t size = MIN(INSN_MAX_SIZE, unit->readable.end - pc);
            node =
                (struct node){.op = {pc, unit->bytes + (pc - unit->readable.start), {.size = size}},
                              .is_invalid = true};
        }
        result = vec_push(&unit->nodes, node);
        if (node.op.insn.class == INSN_CONDITIONAL || node.op.insn.class == INSN_JUMP)
            result = result ?: vec_push(&search->work, node.op.insn.target);
        if (!node_falls_through(&node) && !node.op.is_syscall)
            break;
        pc = op_next(&node.op);
    }
    return result;
}

static int compare_nodes(const void *a, const void *b)
{
    return COMPARE(((const struct node *)a)->op.pc, ((const struct node *)b)->op.pc);
}

struct node *unit_find(const struct unit *unit, uint64_t pc)
{
    struct node *node = unit->nodes.items;
    for (size_t count = unit->nodes.count; count > 1; count -= count / 2)
        node += node[count / 2].op.pc <= pc ? count / 2 : 0;
    return unit->nodes.count && node->op.pc == pc ? node : NULL;
}

static void mark_label(const struct unit *unit, uint64_t pc)
{
    struct node *node = unit_find(unit, pc);
    if (node)
        node->is_label = true;
}

static void mark_labels(struct unit *unit)
{
    mark_label(unit, unit->entry);
    const struct node *end = unit->nodes.items + unit->nodes.count;
    vec_each (node, &unit->nodes) {
        enum insn_class class = node->op.insn.class;
        if (class == INSN_CONDITIONAL || class == INSN_JUMP)
            mark_label(unit, node->op.insn.target);
        bool next_follows = node + 1 < end && node[1].op.pc == op_next(&node->op);
        if (next_follows && node_falls_through(node))
            node[1].is_fallen_into = true;
        if (!next_follows || (class != INSN_OTHER && class != INSN_CONDITIONAL))
            mark_label(unit, op_next(&node->op));
    }
}

int unit_discover(struct unit *unit, const struct catalog_view *translated)
{
    struct search search = {.unit = unit, .translated = translated};
    search.reach.start = MAX(MAX(unit->linkable.start, unit->readable.start),
                             unit->entry - MIN(unit->entry, REACH / 4));
    search.reach.end = MIN(MIN(unit->linkable.end, unit->readable.end), search.reach.start + REACH);
    int result = follow(&search, unit->entry);
    while (result == 0 && search.work.count)
        result = follow(&search, search.work.items[--search.work.count]);
    vec_finish(&search.work);
    vec_sort(&unit->nodes, compare_nodes);
    mark_labels(unit);
    return result;
}

bool unit_uses_scratch(const struct unit *unit)
{
    vec_each (node, &unit->nodes)
        if (node->op.may_use_scratch)
            return true;
    return false;
}

/* Whatever cannot be seen through counts as a reader: hand-written code does pass flags through
 * calls and returns. */
static bool may_read_flags(const struct unit *unit, uint64_t pc, uint16_t flags, int *budget)
{
    while (--*budget >= 0) {
        struct op op;
        if (!decode(unit, pc, &op))
            return true;
        if (op.flags_read & flags)
            return true;
        flags &= ~op.flags_killed;
        if (!flags)
            return false;
        if (op.insn.class == INSN_CONDITIONAL &&
            may_read_flags(unit, op.insn.target, flags, budget))
            return true;
        if (op.insn.class == INSN_JUMP || op.insn.class == INSN_CALL)
            pc = op.insn.target;
        else if (op.insn.class == INSN_OTHER || op.insn.class == INSN_CONDITIONAL)
            pc = op_next(&op);
        else
            return true;
    }
    return true;
}

bool unit_needs_flags(const struct unit *unit, uint64_t pc)
{
    int budget = LIVENESS_BUDGET;
    return unit->is_checked || may_read_flags(unit, pc, codegen_counter_flags(), &budget);
}

bool unit_needs_any_flag(const struct unit *unit, uint64_t pc)
{
    int budget = LIVENESS_BUDGET;
    return unit->is_checked || may_read_flags(unit, pc, codegen_arithmetic_flags(), &budget);
}
