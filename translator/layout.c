/* Emits a unit: its instructions in their order, then the stubs that they need.
 *
 * A fall-through edge is counted in line. A taken edge is counted just before its destination if
 * that costs no jump, or closes a loop; otherwise in a stub, which costs one more jump. */
#include "arch/probing.h"
#include "base/error.h"
#include "translator/internal.h"

enum {
    ENTRY_ALIGNMENT = 16
};

enum later_kind {
    LATER_BODY,    /* a jump within the unit */
    LATER_COUNTED, /* the same, to the counter before the node */
    LATER_TAKEN,   /* a stub for a taken branch */
    LATER_CALL,    /* a stub for a call by look-up */
};

struct later {
    enum later_kind kind;
    struct branch branch;
    const struct node *node;
};

struct layout {
    struct translation *translation;
    struct unit *unit;
    struct emitter *out;
    bool is_falling; /* control runs off the end of what is emitted, towards `falls_to` */
    uint64_t falls_to;
    bool needs_check;
    VEC(struct later) later;
};

static int defer(struct layout *layout, enum later_kind kind, struct branch branch,
                 const struct node *node)
{
    return vec_push(&layout->later, (struct later){kind, branch, node});
}

static bool is_linkable(const struct unit *unit, uint64_t pc)
{
    return !unit->is_checked && range_holds(unit->linkable, pc);
}

static int jump_to(struct layout *layout, uint64_t pc, bool is_branch)
{
    const struct node *node = unit_find(layout->unit, pc);
    layout->is_falling = false;
    if (node)
        return defer(layout, LATER_BODY, codegen_jump(layout->out), node);
    if (is_linkable(layout->unit, pc)) {
        codegen_hand_over(layout->out);
        return links_connect(layout->translation, codegen_jump(layout->out), pc, ENTRANCE_BODY);
    }
    codegen_load_constant(layout->out, pc);
    codegen_dispatch(layout->out, layout->translation->glue,
                     counting_direct_route(layout->translation, pc, is_branch));
    return 0;
}

static int stop_falling(struct layout *layout)
{
    return layout->is_falling ? jump_to(layout, layout->falls_to, false) : 0;
}

static void fall_to(struct layout *layout, uint64_t pc)
{
    layout->is_falling = true;
    layout->falls_to = pc;
}

int layout_entrance(struct translation *translation, enum entrance entrance, uint64_t pc)
{
    struct emitter *out = &translation->area->hot;
    if (entrance == ENTRANCE_CALL)
        codegen_prologue(out);
    if (entrance >= LANDING_KINDS)
        return 0;
    uint32_t counter = entrance == ENTRANCE_JUMP ? counting_landing_offset(translation, pc) : 0;
    codegen_landing(out, translation->glue, entrance, pc, counter,
                    counter && unit_needs_flags(&translation->unit, pc));
    return entrance == ENTRANCE_RETURN ? counting_return(translation, pc) : 0;
}

static int count_edge(struct layout *layout, const struct op *op, bool taken)
{
    uint64_t to = taken ? op->insn.target : op_next(op);
    if (!counting_covers(layout->translation, to))
        return 0;
    int result = counting_conditional(layout->translation, op, taken);
    codegen_point(layout->out, to, 0);
    return result;
}

static int emit_conditional(struct layout *layout, const struct node *node)
{
    const struct op *op = &node->op;
    const struct node *target = unit_find(layout->unit, op->insn.target);
    struct branch branch = codegen_conditional(layout->out, op);
    int result;
    if (target && target->counted_from == op->pc)
        result = defer(layout, LATER_COUNTED, branch, target);
    else if (target && !counting_covers(layout->translation, op->insn.target))
        result = defer(layout, LATER_BODY, branch, target);
    else
        result = defer(layout, LATER_TAKEN, branch, node);
    if (!region_in_scope(layout->unit->region, op_next(op)) && layout->unit->in_scope)
        return result ?: jump_to(layout, op_next(op), true);
    fall_to(layout, op_next(op));
    return result ?: count_edge(layout, op, false);
}

static bool shows_calls(const struct layout *layout)
{
    return translation_is_traced(layout->translation) &&
           layout->translation->translator->config.return_compression;
}

static int emit_call(struct layout *layout, const struct node *node)
{
    const struct op *op = &node->op;
    bool is_direct = op->insn.class == INSN_CALL;
    int result;
    if (is_direct && is_linkable(layout->unit, op->insn.target) && !shows_calls(layout)) {
        result = links_connect(layout->translation, codegen_call(layout->out, op), op->insn.target,
                               ENTRANCE_CALL);
    } else {
        if (is_direct)
            codegen_load_constant(layout->out, op->insn.target);
        else
            codegen_load_target(layout->out, op);
        result = defer(layout, LATER_CALL, codegen_call_loaded(layout->out, op), node);
    }
    /* A return to traced code goes through the agent, which has to write a packet. */
    struct node *next = unit_find(layout->unit, op_next(op));
    if (!next || translation_is_traced(layout->translation))
        return result;
    next->return_landing = layout->out->address;
    fall_to(layout, op_next(op));
    return result ?: layout_entrance(layout->translation, ENTRANCE_RETURN, op_next(op));
}

static int emit_dispatch(struct layout *layout, const struct op *op)
{
    struct route route;
    int result = 0;
    if (op->insn.class == INSN_CALL)
        route = counting_direct_route(layout->translation, op->insn.target, true);
    else
        result = counting_indirect_route(layout->translation, op, &route);
    if (op->insn.class != INSN_INDIRECT_JUMP && route.reason == EXIT_INDIRECT &&
        shows_calls(layout))
        route.reason = EXIT_TRACED_CALL;
    codegen_dispatch(layout->out, layout->translation->glue, route);
    return result;
}

static void emit_far(struct layout *layout, const struct op *op)
{
    if (op->is_syscall) {
        codegen_visit(layout->out, EXIT_SYSCALL, op->pc, 0);
        codegen_point(layout->out, op_next(op), 0);
        fall_to(layout, op_next(op));
        return;
    }
    codegen_visit(layout->out, EXIT_OPAQUE, op->pc, 0);
    codegen_point(layout->out, op->pc, POINT_PARTIAL);
    codegen_copy(layout->out, op);
    codegen_point(layout->out, op_next(op), 0);
    codegen_exit(layout->out, EXIT_RESUME, op_next(op), 0);
}

static int emit_instruction(struct layout *layout, const struct node *node)
{
    const struct op *op = &node->op;
    layout->is_falling = false;
    if (node->is_invalid) {
        codegen_invalid(layout->out);
        return 0;
    }
    switch (op->insn.class) {
    case INSN_CONDITIONAL:
        return emit_conditional(layout, node);
    case INSN_JUMP:
        if (!unit_find(layout->unit, op->insn.target))
            return jump_to(layout, op->insn.target, true);
        /* Its destination may come next, now that padding is gone. */
        fall_to(layout, op->insn.target);
        return 0;
    case INSN_CALL:
    case INSN_INDIRECT_CALL:
        return emit_call(layout, node);
    case INSN_INDIRECT_JUMP:
        codegen_load_target(layout->out, op);
        return emit_dispatch(layout, op);
    case INSN_RETURN:
        codegen_return(layout->out, layout->translation->glue, op,
                       !translation_is_traced(layout->translation));
        return 0;
    case INSN_FAR:
        emit_far(layout, op);
        return 0;
    default:
        if (!op->is_padding)
            codegen_copy(layout->out, op);
        if (op->insn.class == INSN_OTHER)
            fall_to(layout, op_next(op));
        return 0;
    }
}

static bool may_change_code(const struct node *node)
{
    return !node->is_invalid && codegen_may_store(&node->op);
}

/* Covers the instructions from `first` up to where control may join, or code may have changed. */
static void emit_check(struct layout *layout, const struct node *first)
{
    const struct node *last = first, *end = layout->unit->nodes.items + layout->unit->nodes.count;
    while (last + 1 < end && last[1].is_fallen_into && !last[1].is_label && !may_change_code(last))
        last++;
    codegen_check(layout->out, &layout->translation->area->cold, first->op.pc, first->op.bytes,
                  op_next(&last->op) - first->op.pc);
}

static void emit_probes(struct layout *layout, uint64_t pc)
{
    const struct probe_set *probes = layout->translation->translator->config.probes;
    uint32_t first = probe_set_find(probes, layout->unit->region, pc);
    uint64_t gate = first ? probe_set_gate(probes, first) : 0;
    if (gate)
        probing_emit_visit(layout->out, pc, first - 1, gate);
    else if (first)
        codegen_visit(layout->out, EXIT_PROBE, pc, first - 1);
}

static int emit_node(struct layout *layout, struct node *node)
{
    uint64_t pc = node->op.pc;
    int result = 0;
    if (layout->falls_to != pc || node->counted_from)
        result = stop_falling(layout);
    if (node->counted_from) {
        if (node->counted_from >= pc)
            codegen_align(layout->out, ENTRY_ALIGNMENT);
        node->counted_code = layout->out->address;
        result =
            result ?: count_edge(layout, &unit_find(layout->unit, node->counted_from)->op, true);
    }
    node->code = layout->out->address;
    codegen_point(layout->out, pc, 0);
    if (layout->unit->is_checked && (node->is_label || layout->needs_check))
        emit_check(layout, node);
    layout->needs_check = layout->unit->is_checked && may_change_code(node);
    emit_probes(layout, pc);
    heap_check_accesses(layout->translation, node);
    /* Signals wait for a clean point, so none comes between a probe and its instruction. */
    if (layout->out->address != node->code)
        codegen_point(layout->out, pc, POINT_PARTIAL);
    return result ?: emit_instruction(layout, node);
}

static int emit_later(struct layout *layout, struct later later)
{
    const struct op *op = &later.node->op;
    switch (later.kind) {
    case LATER_BODY:
        codegen_link(later.branch, later.node->code);
        return 0;
    case LATER_COUNTED:
        codegen_link(later.branch, later.node->counted_code);
        return 0;
    case LATER_TAKEN:
        codegen_link(later.branch, layout->out->address);
        return count_edge(layout, op, true) ?: jump_to(layout, op->insn.target, true);
    default:
        codegen_link(later.branch, layout->out->address);
        codegen_store_return(layout->out, op);
        return emit_dispatch(layout, op);
    }
}

static void choose_counted_edges(struct layout *layout)
{
    vec_each (node, &layout->unit->nodes) {
        const struct op *op = &node->op;
        if (op->insn.class != INSN_CONDITIONAL ||
            !counting_covers(layout->translation, op->insn.target))
            continue;
        struct node *target = unit_find(layout->unit, op->insn.target);
        if (!target)
            continue;
        bool closes_loop = op->insn.target <= op->pc;
        bool is_free = !target->is_fallen_into && target->op.pc != layout->unit->entry;
        /* The first branch back is that of the innermost loop. */
        if (closes_loop ? target->counted_from < target->op.pc : is_free && !target->counted_from)
            target->counted_from = op->pc;
    }
}

static void park_scratch(struct code_area *area, bool parks)
{
    area->hot.parks_scratch = area->cold.parks_scratch = parks;
}

int layout_unit(struct translation *translation, enum entrance entrance, uint64_t *code)
{
    struct unit *unit = &translation->unit;
    struct layout layout = {translation, unit, &translation->area->hot};
    choose_counted_edges(&layout);
    park_scratch(translation->area, !unit_uses_scratch(unit));
    int result = 0;
    for (size_t i = 0; result == 0 && i < unit->nodes.count; i++) {
        struct node *node = &unit->nodes.items[i];
        if (node->op.pc == unit->entry && entrance != ENTRANCE_BODY) {
            result = stop_falling(&layout);
            codegen_align(layout.out, ENTRY_ALIGNMENT);
            *code = layout.out->address;
            result = result ?: layout_entrance(translation, entrance, unit->entry);
            fall_to(&layout, unit->entry);
        }
        result = result ?: emit_node(&layout, node);
    }
    result = result ?: stop_falling(&layout);
    for (size_t i = 0; result == 0 && i < layout.later.count; i++)
        result = emit_later(&layout, layout.later.items[i]);
    park_scratch(translation->area, false);
    vec_finish(&layout.later);
    return result;
}
