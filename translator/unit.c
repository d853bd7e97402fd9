#include "translator/unit.h"

#include "base/error.h"

enum {
    LIVENESS_BUDGET = 40, /* instructions */
};

struct search {
    struct unit *unit;
    const struct catalog_view *translated;
    uint8_t seen[UNIT_REACH / 8];
    VEC(uint64_t) work;
};

bool region_in_scope(const struct region *region, uint64_t pc)
{
    return range_list_holds(&region->scope, pc - region->base);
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

static bool decode(const struct unit *unit, uint64_t pc, struct instruction *op)
{
    return range_holds(unit->readable, pc) &&
           decode_cache_get(unit->decoded, unit->region->isa,
                            unit->bytes + (pc - unit->readable.start), unit->readable.end - pc, pc,
                            op);
}

/* After INSN_FAR, control comes back by way of the agent. */
static bool node_falls_through(const struct node *node)
{
    return !node->is_invalid && node->op.insn.class != INSN_FAR &&
           insn_falls_through(&node->op.insn);
}

static bool claim(struct search *search, uint64_t pc)
{
    if (!range_holds(search->unit->reach, pc) || search->unit->nodes.count >= UNIT_CAPACITY)
        return false;
    size_t bit = pc - search->unit->reach.start;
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
        unit->uses_scratch |= node.op.form.may_use_scratch;
        result = vec_push(&unit->nodes, node);
        if (result == 0 &&
            (node.op.insn.class == INSN_CONDITIONAL || node.op.insn.class == INSN_JUMP))
            result = vec_push(&search->work, node.op.insn.target);
        if (!node_falls_through(&node) && node.op.form.operation != OPERATION_SYSCALL)
            break;
        pc = instruction_next(&node.op);
    }
    return result;
}

static size_t rank_of(const struct unit *unit, size_t bit)
{
    return unit->ranks[bit / 64] +
           __builtin_popcountll(unit->starts[bit / 64] << 1 << (63 - bit % 64));
}

static int sort_nodes(struct unit *unit)
{
    struct node *sorted = malloc(MAX(unit->nodes.count, 1) * sizeof *sorted);
    if (!sorted)
        return fail_memory();
    vec_each (node, &unit->nodes) {
        size_t bit = node->op.pc - unit->reach.start;
        unit->starts[bit / 64] |= 1ULL << bit % 64;
    }
    for (size_t word = 0, rank = 0; rank < unit->nodes.count; word++) {
        unit->ranks[word] = rank;
        rank += unit->starts[word] ? __builtin_popcountll(unit->starts[word]) : 0;
    }
    vec_each (node, &unit->nodes)
        sorted[rank_of(unit, node->op.pc - unit->reach.start)] = *node;
    free(unit->nodes.items);
    unit->nodes.items = sorted;
    unit->nodes.capacity = unit->nodes.count;
    return 0;
}

struct node *unit_find(const struct unit *unit, uint64_t pc)
{
    size_t bit = pc - unit->reach.start;
    return range_holds(unit->reach, pc) && (unit->starts[bit / 64] >> bit % 64 & 1)
               ? &unit->nodes.items[rank_of(unit, bit)]
               : NULL;
}

static void mark_label(const struct unit *unit, uint64_t pc, bool is_target)
{
    struct node *node = unit_find(unit, pc);
    if (!node)
        return;
    node->is_label = true;
    node->is_target |= is_target;
}

static void mark_labels(struct unit *unit)
{
    mark_label(unit, unit->entry, false);
    const struct node *end = unit->nodes.items + unit->nodes.count;
    vec_each (node, &unit->nodes) {
        enum insn_class class = node->op.insn.class;
        if (class == INSN_CONDITIONAL || class == INSN_JUMP)
            mark_label(unit, node->op.insn.target, true);
        bool next_follows = node + 1 < end && node[1].op.pc == instruction_next(&node->op);
        if (next_follows && node_falls_through(node))
            node[1].is_fallen_into = true;
        if (!next_follows || (class != INSN_OTHER && class != INSN_CONDITIONAL))
            mark_label(unit, instruction_next(&node->op), false);
    }
}

int unit_discover(struct unit *unit, const struct catalog_view *translated)
{
    struct search search = {.unit = unit, .translated = translated};
    unit->reach.start = MAX(MAX(unit->linkable.start, unit->readable.start),
                            unit->entry - MIN(unit->entry, UNIT_REACH / 4));
    unit->reach.end =
        MIN(MIN(unit->linkable.end, unit->readable.end), unit->reach.start + UNIT_REACH);
    int result = follow(&search, unit->entry);
    while (result == 0 && search.work.count)
        result = follow(&search, search.work.items[--search.work.count]);
    vec_finish(&search.work);
    if (result == 0)
        result = sort_nodes(unit);
    if (result == 0)
        mark_labels(unit);
    return result;
}

/* Whatever cannot be seen through counts as a reader: hand-written code does pass flags through
 * calls and returns. */
static bool may_read_flags(const struct unit *unit, uint64_t pc, uint16_t flags, int *budget)
{
    while (--*budget >= 0) {
        const struct node *node = unit_find(unit, pc);
        struct instruction op;
        if (node && !node->is_invalid)
            op = node->op;
        else if (!decode(unit, pc, &op))
            return true;
        if (op.form.flags_read & flags)
            return true;
        flags &= ~op.form.flags_killed;
        if (!flags)
            return false;
        if (op.insn.class == INSN_CONDITIONAL &&
            may_read_flags(unit, op.insn.target, flags, budget))
            return true;
        if (op.insn.class == INSN_JUMP || op.insn.class == INSN_CALL)
            pc = op.insn.target;
        else if (op.insn.class == INSN_OTHER || op.insn.class == INSN_CONDITIONAL)
            pc = instruction_next(&op);
        else
            return true;
    }
    return true;
}

bool unit_flags_are_live(const struct unit *unit, uint64_t pc, uint16_t flags)
{
    int budget = LIVENESS_BUDGET;
    return unit->is_mutable || may_read_flags(unit, pc, flags, &budget);
}
