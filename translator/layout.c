/* Emits a unit: its instructions in their order, then the stubs that they need.
 *
 * - Falling through stays free: a jump is emitted only when what comes next is not the destination.
 * - A fall-through edge has its tools' code in line. A taken edge has it just before its
 * destination if that costs no jump, or closes a loop; otherwise in a stub, which costs one more
 * jump.
 * - A branch is linked only to code of the same region and scope that cannot change. All else goes
 *   by look-up, as each process decides for itself what it has at an address.
 * - The unit's own branches carry its counter base along, if it has one. Other code that leads to
 *   their targets passes an instruction that sets it.
 * - Each instruction starts at a code point, where the registers are the program's own. Signals are
 *   delivered only there. */
#include "translator/internal.h"

enum {
    ENTRY_ALIGNMENT = 16
};

enum fixup_kind {
    FIXUP_BODY,  /* a jump within the unit */
    FIXUP_EDGE,  /* the same, to the edge's code before the node */
    FIXUP_TAKEN, /* a stub for a taken branch */
    FIXUP_CALL,  /* a stub for a call by look-up */
    FIXUP_ENTRY, /* a stub that sets the counter base; no branch leads to it yet */
};

/* A branch that gets its destination when the instructions are out. */
struct fixup {
    enum fixup_kind kind;
    struct branch branch;
    const struct node *node;
    struct route route; /* of a call */
};

struct layout {
    struct translation *translation;
    struct unit *unit;
    struct emitter *out;
    bool wants_edges, wants_accesses; /* some tool does */
    bool is_falling; /* control runs off the end of what is emitted, towards `falls_to` */
    uint64_t falls_to;
    bool needs_check;
    VEC(struct fixup) fixups;
};

static void defer(struct layout *layout, struct fixup fixup)
{
    translation_check(layout->translation, vec_push(&layout->fixups, fixup));
}

static bool is_linkable(const struct unit *unit, uint64_t pc)
{
    return !unit->is_mutable && range_holds(unit->linkable, pc);
}

static struct route default_route(const struct unit *unit, bool is_direct, uint64_t destination)
{
    return (struct route){EXIT_INDIRECT, is_direct && unit->in_scope ? SITE_DIRECT : SITE_OUTSIDE,
                          destination};
}

/* With the destination loaded. */
static void emit_dispatch(struct layout *layout, const struct instruction *branch,
                          struct route route)
{
    struct translation *translation = layout->translation;
    tools_each (tool, translation, on_dispatch)
        tool->on_dispatch(translation, branch, &route);
    codegen_dispatch(layout->out, &translation->area->stubs, route, !translation->skips_lookup);
}

/* `branch` is NULL if control only falls to `pc`. */
static void jump_to(struct layout *layout, const struct instruction *branch, uint64_t pc)
{
    const struct node *node = unit_find(layout->unit, pc);
    layout->is_falling = false;
    if (node) {
        codegen_set_counter_base(layout->out, layout->translation->counter_base);
        defer(layout, (struct fixup){FIXUP_BODY, codegen_jump(layout->out), node});
    } else if (is_linkable(layout->unit, pc)) {
        codegen_sync_scratch(layout->out);
        links_connect(layout->translation, codegen_jump(layout->out), pc, ENTRANCE_BODY);
    } else {
        codegen_load_constant(layout->out, pc);
        emit_dispatch(layout, branch, default_route(layout->unit, true, pc));
    }
}

static void stop_falling(struct layout *layout)
{
    if (layout->is_falling)
        jump_to(layout, NULL, layout->falls_to);
}

static void fall_to(struct layout *layout, uint64_t pc)
{
    layout->is_falling = true;
    layout->falls_to = pc;
}

void layout_entrance(struct translation *translation, enum entrance entrance, uint64_t pc)
{
    const struct unit *unit = &translation->unit;
    translation->out->counter_base = 0;
    if (entrance == ENTRANCE_CALL)
        codegen_prologue(translation->out);
    if (entrance >= LANDING_KINDS)
        return;
    codegen_landing(translation->out, &translation->area->stubs, entrance, pc);
    if (entrance == ENTRANCE_JUMP && unit->region->is_guarded)
        codegen_guard(translation->out, unit->bytes + (pc - unit->readable.start));
    if (entrance == ENTRANCE_JUMP)
        tools_each (tool, translation, on_landing)
            tool->on_landing(translation, pc);
    codegen_restore(translation->out, SCRATCH_BOTH);
    if (entrance == ENTRANCE_RETURN)
        tools_each (tool, translation, on_return)
            tool->on_return(translation, pc);
}

static bool has_edge_code(const struct layout *layout, uint64_t destination)
{
    return layout->wants_edges && region_in_scope(layout->unit->region, destination);
}

static void emit_edge(struct layout *layout, const struct instruction *branch, bool taken)
{
    uint64_t to = taken ? branch->insn.target : instruction_next(branch);
    if (!has_edge_code(layout, to))
        return;
    tools_each (tool, layout->translation, on_edge)
        tool->on_edge(layout->translation, branch, taken);
    codegen_point(layout->out, to, 0);
}

static void emit_conditional(struct layout *layout, const struct node *node)
{
    const struct instruction *op = &node->op;
    const struct node *target = unit_find(layout->unit, op->insn.target);
    uint64_t start = layout->out->address;
    codegen_set_counter_base(layout->out, layout->translation->counter_base);
    if (layout->out->address != start)
        codegen_point(layout->out, op->pc, POINT_PARTIAL);
    struct branch branch = codegen_conditional(layout->out, op);
    if (target && target->edge_from == op->pc)
        defer(layout, (struct fixup){FIXUP_EDGE, branch, target});
    else if (target && !has_edge_code(layout, op->insn.target))
        defer(layout, (struct fixup){FIXUP_BODY, branch, target});
    else
        defer(layout, (struct fixup){FIXUP_TAKEN, branch, node});
    if (layout->unit->in_scope && !region_in_scope(layout->unit->region, instruction_next(op))) {
        jump_to(layout, op, instruction_next(op));
        return;
    }
    fall_to(layout, instruction_next(op));
    emit_edge(layout, op, false);
}

static void emit_call(struct layout *layout, const struct node *node)
{
    struct translation *translation = layout->translation;
    const struct instruction *op = &node->op;
    bool is_direct = op->insn.class == INSN_CALL;
    struct route route = default_route(layout->unit, is_direct, op->insn.target);
    tools_each (tool, translation, on_call)
        tool->on_call(translation, op, &route);
    bool is_linked =
        is_direct && is_linkable(layout->unit, op->insn.target) && route.reason == EXIT_INDIRECT;
    if (is_linked && op->insn.target == instruction_next(op) &&
        codegen_call_in_place(layout->out, op)) {
        fall_to(layout, op->insn.target);
        return;
    }
    if (is_linked) {
        links_connect(translation, codegen_call(layout->out, op), op->insn.target, ENTRANCE_CALL);
    } else {
        if (is_direct)
            codegen_load_constant(layout->out, op->insn.target);
        else
            codegen_load_target(layout->out, op);
        defer(layout,
              (struct fixup){FIXUP_CALL, codegen_call_loaded(layout->out, op), node, route});
    }
    struct node *next = unit_find(layout->unit, instruction_next(op));
    if (!next || translation->skips_lookup) {
        codegen_no_landing(layout->out, instruction_next(op));
        return;
    }
    next->return_landing = layout->out->address;
    fall_to(layout, instruction_next(op));
    layout_entrance(translation, ENTRANCE_RETURN, instruction_next(op));
}

static void emit_far(struct layout *layout, const struct instruction *op)
{
    if (op->form.operation == OPERATION_SYSCALL) {
        codegen_callout(layout->out, EXIT_SYSCALL, op->pc, 0);
        codegen_point(layout->out, instruction_next(op), 0);
        fall_to(layout, instruction_next(op));
        return;
    }
    codegen_callout(layout->out, EXIT_OPAQUE, op->pc, 0);
    codegen_point(layout->out, op->pc, POINT_PARTIAL);
    codegen_copy(layout->out, op);
    codegen_point(layout->out, instruction_next(op), 0);
    codegen_exit(layout->out, EXIT_RESUME, instruction_next(op));
}

static void emit_instruction(struct layout *layout, const struct node *node)
{
    const struct instruction *op = &node->op;
    switch (op->insn.class) {
    case INSN_CONDITIONAL:
        emit_conditional(layout, node);
        break;
    case INSN_JUMP:
        /* Its destination may come next, since padding is left out. */
        if (unit_find(layout->unit, op->insn.target))
            fall_to(layout, op->insn.target);
        else
            jump_to(layout, op, op->insn.target);
        break;
    case INSN_CALL:
    case INSN_INDIRECT_CALL:
        emit_call(layout, node);
        break;
    case INSN_INDIRECT_JUMP:
        codegen_load_target(layout->out, op);
        emit_dispatch(layout, op, default_route(layout->unit, false, 0));
        break;
    case INSN_RETURN:
        codegen_return(layout->out, &layout->translation->area->stubs, op,
                       !layout->translation->skips_lookup);
        break;
    case INSN_FAR:
        emit_far(layout, op);
        break;
    default:
        if (!instruction_does_nothing(op))
            codegen_copy(layout->out, op);
        if (op->insn.class == INSN_OTHER)
            fall_to(layout, instruction_next(op));
    }
}

/* Keeps those that are loads and stores. An invalid instruction has none. */
static void find_accesses(const struct node *node, struct operands *operands)
{
    struct instruction op;
    operands->count = 0;
    if (node->op.form.accesses_memory)
        instruction_decode(node->op.isa, node->op.bytes, node->op.insn.size, node->op.pc, &op,
                           operands);
    size_t count = 0;
    for (size_t i = 0; i < operands->count; i++)
        if (operands->items[i].kind == OPERAND_MEMORY &&
            (operands->items[i].use & (USE_READ | USE_WRITTEN)))
            operands->items[count++] = operands->items[i];
    operands->count = count;
}

static bool may_change_code(const struct node *node)
{
    struct operands accesses;
    find_accesses(node, &accesses);
    for (size_t i = 0; i < accesses.count; i++)
        if ((accesses.items[i].use & (USE_WRITTEN | USE_STACK)) == USE_WRITTEN)
            return true;
    return false;
}

/* Covers the instructions from `first` up to where control may join, or code may have changed. */
static void emit_check(struct layout *layout, const struct node *first)
{
    const struct node *last = first, *end = layout->unit->nodes.items + layout->unit->nodes.count;
    while (last + 1 < end && last[1].is_fallen_into && !last[1].is_label && !last->may_change_code)
        last++;
    codegen_check(layout->out, layout->translation->cold, first->op.pc, first->op.bytes,
                  instruction_next(&last->op) - first->op.pc);
}

static void emit_accesses(struct translation *translation, const struct node *node)
{
    struct operands accesses;
    find_accesses(node, &accesses);
    /* From the last, so that a copy's source comes before its destination. */
    while (accesses.count--)
        tools_each (tool, translation, on_access)
            tool->on_access(translation, &node->op, &accesses.items[accesses.count]);
}

/* Settles the counter base that the code at a label may count on. */
static void emit_label(struct layout *layout, struct node *node)
{
    struct emitter *out = layout->out;
    uint32_t base = node->is_target ? layout->translation->counter_base : 0;
    if (base && out->counter_base == base && (layout->is_falling || node->edge_from)) {
        defer(layout, (struct fixup){FIXUP_ENTRY, .node = node});
        return;
    }
    out->counter_base = 0;
    node->body = out->address;
    codegen_point(out, node->op.pc, 0);
    codegen_set_counter_base(out, base);
}

static void emit_node(struct layout *layout, struct node *node)
{
    uint64_t pc = node->op.pc;
    if (layout->falls_to != pc || node->edge_from)
        stop_falling(layout);
    if (node->edge_from) {
        if (node->edge_from >= pc)
            codegen_align(layout->out, ENTRY_ALIGNMENT);
        node->edge_code = layout->out->address;
        layout->out->counter_base = layout->translation->counter_base;
        emit_edge(layout, &unit_find(layout->unit, node->edge_from)->op, true);
    }
    if (node->is_label)
        emit_label(layout, node);
    node->code = layout->out->address;
    codegen_point(layout->out, pc, 0);
    if (layout->unit->is_mutable && (node->is_label || layout->needs_check))
        emit_check(layout, node);
    layout->needs_check = node->may_change_code;
    tools_each (tool, layout->translation, on_instruction)
        tool->on_instruction(layout->translation, &node->op);
    if (layout->wants_accesses)
        emit_accesses(layout->translation, node);
    /* No signal comes between a tool's code and its instruction, or the tool would see it twice. */
    if (layout->out->address != node->code)
        codegen_point(layout->out, pc, POINT_PARTIAL);
    layout->is_falling = false;
    if (node->is_invalid)
        codegen_invalid(layout->out);
    else
        emit_instruction(layout, node);
}

static void emit_fixup(struct layout *layout, struct fixup fixup)
{
    const struct instruction *op = &fixup.node->op;
    switch (fixup.kind) {
    case FIXUP_BODY:
        codegen_link(fixup.branch, fixup.node->code);
        break;
    case FIXUP_EDGE:
        codegen_link(fixup.branch, fixup.node->edge_code);
        break;
    case FIXUP_TAKEN:
        codegen_link(fixup.branch, layout->out->address);
        layout->out->counter_base = layout->translation->counter_base;
        emit_edge(layout, op, true);
        jump_to(layout, op, op->insn.target);
        break;
    case FIXUP_ENTRY:
        unit_find(layout->unit, op->pc)->body = layout->out->address;
        layout->out->counter_base = 0;
        jump_to(layout, NULL, op->pc);
        break;
    case FIXUP_CALL:
        codegen_link(fixup.branch, layout->out->address);
        codegen_store_return(layout->out, op);
        emit_dispatch(layout, op, fixup.route);
    }
}

/* Chooses the taken edges whose code stands just before their destinations. */
static void place_edges(struct layout *layout)
{
    vec_each (node, &layout->unit->nodes) {
        const struct instruction *op = &node->op;
        if (op->insn.class != INSN_CONDITIONAL || !has_edge_code(layout, op->insn.target))
            continue;
        struct node *target = unit_find(layout->unit, op->insn.target);
        if (!target)
            continue;
        bool closes_loop = op->insn.target <= op->pc;
        bool is_free = !target->is_fallen_into && target->op.pc != layout->unit->entry;
        /* The first branch back is that of the innermost loop. */
        if (closes_loop ? target->edge_from < target->op.pc : is_free && !target->edge_from)
            target->edge_from = op->pc;
    }
}

uint64_t layout_unit(struct translation *translation, enum entrance entrance)
{
    struct unit *unit = &translation->unit;
    struct layout layout = {translation, unit, translation->out};
    uint64_t code = 0;
    tools_each (tool, translation, on_edge)
        layout.wants_edges = unit->in_scope;
    tools_each (tool, translation, on_access)
        layout.wants_accesses = true;
    place_edges(&layout);
    if (unit->is_mutable)
        vec_each (node, &unit->nodes)
            node->may_change_code = may_change_code(node);
    translation->out->scratch_stays_saved = translation->cold->scratch_stays_saved =
        !unit->uses_scratch;
    vec_each (node, &unit->nodes) {
        if (node->op.pc == unit->entry && entrance != ENTRANCE_BODY) {
            stop_falling(&layout);
            codegen_align(layout.out, ENTRY_ALIGNMENT);
            code = layout.out->address;
            layout_entrance(translation, entrance, unit->entry);
            fall_to(&layout, unit->entry);
        }
        emit_node(&layout, node);
    }
    stop_falling(&layout);
    /* By index, as a stub may add fixups. */
    for (size_t i = 0; i < layout.fixups.count; i++)
        emit_fixup(&layout, layout.fixups.items[i]);
    tools_each (tool, translation, on_end)
        tool->on_end(translation);
    translation->out->scratch_stays_saved = translation->cold->scratch_stays_saved = false;
    vec_finish(&layout.fixups);
    return code;
}
