/* What lies where in a function's frame: from its unwind table, its DWARF, and its code. */
#include <dwarf.h>

#include "image/objects/internal.h"

enum {
    DWARF_FRAME_POINTER = 6,
    DWARF_STACK_POINTER = 7,
    DWARF_RETURN_ADDRESS = 16,
    PROBE_INTERVAL = 4096, /* a larger frame may be made in steps */
    LONGEST_PADDING = 31,
    CANARY_DISTANCE = 8, /* instructions, from its load to its store */
};

/* Where a register is saved, from the CFA; or 0. */
static int64_t saved_at(Dwarf_Frame *frame, int number)
{
    Dwarf_Op storage[3], *operations;
    size_t count;
    bool is_saved = dwarf_frame_register(frame, number, storage, &operations, &count) == 0 &&
                    count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
                    operations[1].atom == DW_OP_plus_uconst;
    return is_saved ? (int64_t)operations[1].number : 0;
}

static struct frame_rule rule_of(Dwarf_Frame *frame)
{
    static const int preserved[] = {3, DWARF_FRAME_POINTER, 12, 13, 14, 15};
    Dwarf_Op *cfa;
    size_t count;
    if (dwarf_frame_cfa(frame, &cfa, &count) != 0 || count != 1 || cfa->atom != DW_OP_bregx ||
        (cfa->number != DWARF_FRAME_POINTER && cfa->number != DWARF_STACK_POINTER) ||
        cfa->number2 > STACK_REACH || saved_at(frame, DWARF_RETURN_ADDRESS) != -WORD)
        return (struct frame_rule){0};
    unsigned words = 1; /* a bit for each, downwards from the CFA */
    for (size_t i = 0; i < COUNT_OF(preserved); i++) {
        int64_t place = saved_at(frame, preserved[i]);
        if (place < 0 && place >= -(int64_t)(COUNT_OF(preserved) + 1) * WORD)
            words |= 1U << (-place - 1) / WORD;
    }
    return (struct frame_rule){
        .cfa_offset = (int32_t)cfa->number2,
        .saved_fp = (int32_t)saved_at(frame, DWARF_FRAME_POINTER),
        .guard_size = __builtin_ctz(~words) * WORD,
        .base = cfa->number == DWARF_STACK_POINTER ? FRAME_BY_SP : FRAME_BY_FP,
    };
}

int frames_read_rows(struct study *study)
{
    struct function_facts *facts = study->facts;
    uint64_t link_base = study->owner->module->link_base;
    int result = 0;
    Dwarf_Frame *frame;
    for (uint64_t at = facts->offsets.start;
         result == 0 && at < facts->offsets.end &&
         dwarf_cfi_addrframe(study->owner->tables, link_base + at, &frame) == 0;) {
        Dwarf_Addr end = 0;
        dwarf_frame_info(frame, NULL, &end, NULL);
        struct frame_row row = {{at, MAX(end - link_base, at + 1)}, rule_of(frame)};
        free(frame);
        facts->guard_size = MAX(facts->guard_size, row.rule.guard_size);
        result = vec_push(&facts->rows, row);
        at = row.offsets.end;
    }
    return result;
}

struct frame_rule objects_frame_rule(const struct function_facts *facts, uint64_t offset)
{
    size_t index = vec_partition(&facts->rows, row, row->offsets.end <= offset);
    struct frame_rule rule = {0};
    if (index < facts->rows.count)
        rule = facts->rows.items[index].rule;
    /* Before the frame is made, or where it is not, that place is anyone's. */
    if (rule.base == FRAME_BY_FP || rule.cfa_offset >= -facts->canary)
        rule.canary = facts->canary;
    return rule;
}

bool frames_place(const struct step *step, const struct operand *operand, int64_t *place)
{
    *place = operand->constant - step->rule.cfa_offset;
    return operand->kind == OPERAND_MEMORY && !operand->modifier && step->rule.base &&
           operand->base == (step->rule.base == FRAME_BY_SP ? STACK_POINTER : FRAME_POINTER);
}

static bool is_register(const struct operand *operand, unsigned number)
{
    return operand->kind == OPERAND_REGISTER && operand->base == number;
}

static int32_t find_canary(const struct study *study, const struct step *load)
{
    const struct step *end = study->steps.items + study->steps.count;
    unsigned holder = load->operands.items[0].base;
    for (const struct step *at = load + 1; at < end && at <= load + CANARY_DISTANCE; at++) {
        const struct operand *items = at->operands.items;
        int64_t place;
        if (at->operands.calculation == CALCULATION_COPY && is_register(&items[1], holder))
            return frames_place(at, items, &place) && place < 0 ? (int32_t)place : 0;
        if (at->op.insn.class != INSN_OTHER ||
            (is_register(items, holder) && (items->use & USE_WRITTEN)))
            break;
    }
    return 0;
}

static int note_operand(struct study *study, const struct step *step, const struct operand *operand)
{
    int64_t place;
    unsigned base = step->rule.base == FRAME_BY_SP ? STACK_POINTER : FRAME_POINTER;
    if (is_register(operand, base) && operand->use == USE_READ &&
        step->operands.calculation != CALCULATION_OTHER &&
        step->rule.cfa_offset > step->rule.guard_size)
        return vec_push(&study->exposed, -step->rule.cfa_offset);
    if (!frames_place(step, operand, &place) || (operand->use & USE_IMPLICIT))
        return 0;
    if (!operand->use || operand->index != OPERAND_ABSENT)
        return vec_push(&study->exposed, place);
    return vec_push(&study->touched, (struct extent){place, place + operand->size});
}

/* From the stack pointer to the CFA once the prologue is done, before any argument is pushed. */
static int64_t measure_frame(const struct function_facts *facts)
{
    int64_t size = 0;
    vec_each (row, &facts->rows) {
        if (row->rule.base != FRAME_BY_SP)
            return 0;
        if (size <= facts->guard_size && row->rule.cfa_offset > size) {
            if (row->rule.cfa_offset - size == PROBE_INTERVAL)
                return 0;
            size = row->rule.cfa_offset;
        }
    }
    return size;
}

/* Unoptimized code keeps a frame pointer, and next to no value in a register. */
static bool looks_optimized(const struct study *study)
{
    size_t framed = 0;
    vec_each (step, &study->steps)
        framed += step->rule.base == FRAME_BY_FP;
    return !framed || study->touched.count * 6 < study->steps.count;
}

static bool is_touched(const struct study *study, struct extent gap)
{
    vec_each (touched, &study->touched)
        if (touched->start < gap.end && touched->end > gap.start)
            return true;
    return false;
}

static const struct variable *variable_at(const variable_list *variables, int64_t place)
{
    vec_each (variable, variables)
        if (place >= variable->extent.start && place < variable->extent.end)
            return variable;
    return NULL;
}

/* A variable may share its place with a larger object that has no name. That is feared unless what
 * follows it can only be padding. Optimized C++ has many such, and others initialize them. */
static void widen_variables(struct study *study)
{
    const struct function_facts *facts = study->facts;
    int64_t top = facts->canary ?: -facts->guard_size;
    vec_each (variable, &study->variables) {
        bool is_last = variable + 1 == study->variables.items + study->variables.count;
        struct extent gap = {variable->extent.end,
                             is_last ? top : MIN(variable[1].extent.start, top)};
        bool is_shared =
            study->is_optimized && (study->is_cpp || gap.end - gap.start > LONGEST_PADDING);
        if (gap.end > gap.start && (is_shared || is_touched(study, gap))) {
            variable->extent.end = gap.end;
            variable->has_type = variable->is_scalar = false;
            variable->element_size = 0;
        }
    }
}

/* Where an address is taken that is not a variable's, nor one past its end, something lies. */
static int add_unnamed(struct study *study)
{
    int result = 0;
    vec_each (place, &study->exposed)
        if (result == 0 && !variable_at(&study->variables, *place) &&
            !variable_at(&study->variables, *place - 1))
            result = vec_push(&study->variables,
                              (struct variable){{*place, *place + 1}, .is_vague = true});
    variables_merge(&study->variables);
    vec_each (variable, &study->variables) {
        bool is_last = variable + 1 == study->variables.items + study->variables.count;
        if (variable->is_vague)
            variable->extent.end =
                is_last ? MAX(variable->extent.end, 0) : variable[1].extent.start;
    }
    return result;
}

static void add_slot(struct study *study, struct extent place)
{
    int64_t size = place.end - place.start;
    const struct variable *variable = variable_at(&study->variables, place.start);
    if ((size != WORD && size != WORD / 2) || study->slot_count == MAX_SLOTS ||
        values_slot(study, place.start, size) >= 0)
        return;
    bool is_private = true;
    vec_each (exposed, &study->exposed) {
        bool is_alone = variable && variable->is_scalar;
        is_private &= is_alone ? *exposed != place.start : *exposed > place.start;
    }
    study->slots[study->slot_count++] = (struct slot){place.start, size, is_private};
}

int frames_survey(struct study *study)
{
    struct function_facts *facts = study->facts;
    int result = 0;
    vec_each (step, &study->steps) {
        if (step->operands.reads_canary && !facts->canary)
            facts->canary = find_canary(study, step);
        for (size_t i = 0;
             result == 0 && step->op.form.operation != OPERATION_NOP && i < step->operands.count;
             i++)
            result = note_operand(study, step, &step->operands.items[i]);
    }
    study->is_optimized = looks_optimized(study);
    /* The cold part of a function shows too little of its frame. */
    if (study->steps.items[0].rule.cfa_offset == WORD)
        result = result ?: variables_of_function(study, measure_frame(facts));
    widen_variables(study);
    result = result ?: add_unnamed(study);
    vec_each (touched, &study->touched)
        add_slot(study, *touched);
    vec_each (variable, &study->variables)
        result = result
                     ?: variables_export(variable, OBJECT_LOCAL,
                                         !(study->is_cpp && study->is_optimized), &facts->locals);
    return result;
}
