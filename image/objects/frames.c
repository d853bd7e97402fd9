/* What lies where in a function's frame: from its unwind table, its DWARF, and its code. */
#include <dwarf.h>
#include <string.h>

#include "image/code.h"
#include "image/objects/internal.h"

enum {
    GUARD_WORDS = 32, /* that are looked for on each side of the return address */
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

static bool is_unchanged(Dwarf_Frame *frame, int number)
{
    Dwarf_Op storage[3], *operations;
    size_t count;
    return dwarf_frame_register(frame, number, storage, &operations, &count) == 0 && !operations;
}

/* The guard is the return address, with the saved registers that adjoin it. */
static void find_guard(const struct frame_convention *convention, Dwarf_Frame *frame,
                       struct frame_rule *rule)
{
    uint64_t below = 0, above = 0; /* a bit for each word, away from the return address */
    int word = convention->word_size;
    for (const uint8_t *number = convention->dwarf_saved; *number; number++) {
        int64_t place = saved_at(frame, *number), words = (place - rule->saved_pc) / word;
        if (place < 0 && words && llabs(words) <= GUARD_WORDS)
            *(words < 0 ? &below : &above) |= 1ULL << (llabs(words) - 1);
    }
    int words_above = __builtin_ctzll(~above);
    rule->guard_end = rule->saved_pc + (1 + words_above) * word;
    rule->guard_size = (__builtin_ctzll(~below) + 1 + words_above) * word;
}

/* The real CFA is saved behind the registers that follow the frame record. */
static struct frame_rule realigned_rule(const struct frame_convention *convention,
                                        const Dwarf_Op cfa[2])
{
    int word = convention->word_size;
    int64_t saved = (int64_t)cfa[0].number;
    if (!convention->realigns_main ||
        cfa[0].atom != DW_OP_breg0 + convention->dwarf_frame_pointer ||
        cfa[1].atom != DW_OP_deref || saved >= 0 ||
        saved < -(int64_t)convention->register_count * word)
        return (struct frame_rule){0};
    return (struct frame_rule){2 * word,
                               -word,
                               -2 * word,
                               .guard_size = 2 * word - (int)saved,
                               .base = FRAME_BY_FP,
                               .is_realigned = true};
}

static struct frame_rule rule_of(const struct frame_convention *convention, Dwarf_Frame *frame)
{
    Dwarf_Op *cfa;
    size_t count;
    if (dwarf_frame_cfa(frame, &cfa, &count) != 0)
        return (struct frame_rule){0};
    if (count == 2)
        return realigned_rule(convention, cfa);
    if (count != 1 || cfa->atom != DW_OP_bregx ||
        (cfa->number != convention->dwarf_frame_pointer &&
         cfa->number != convention->dwarf_stack_pointer) ||
        cfa->number2 > STACK_REACH)
        return (struct frame_rule){0};
    int64_t saved_pc = saved_at(frame, convention->dwarf_return_address);
    bool is_plain = saved_pc == -convention->entry_offset;
    if (convention->has_link_register)
        is_plain = saved_pc ? saved_pc <= -convention->word_size && saved_pc >= -STACK_REACH
                            : is_unchanged(frame, convention->dwarf_return_address);
    if (!is_plain)
        return (struct frame_rule){0};
    struct frame_rule rule = {
        .cfa_offset = (int32_t)cfa->number2,
        .saved_pc = (int32_t)saved_pc,
        .saved_fp = (int32_t)saved_at(frame, convention->dwarf_frame_pointer),
        .base = cfa->number == convention->dwarf_stack_pointer ? FRAME_BY_SP : FRAME_BY_FP,
    };
    if (saved_pc)
        find_guard(convention, frame, &rule);
    return rule;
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
        struct frame_row row = {{at, MAX(end - link_base, at + 1)},
                                rule_of(study->owner->convention, frame)};
        free(frame);
        study->is_realigned |= row.rule.is_realigned;
        if (row.rule.guard_size > facts->guard.end - facts->guard.start)
            facts->guard =
                (struct extent){row.rule.guard_end - row.rule.guard_size, row.rule.guard_end};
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

bool frames_is_unmade(const struct study *study, const struct step *step)
{
    return step->rule.base == FRAME_BY_SP &&
           step->rule.cfa_offset == study->owner->convention->entry_offset;
}

bool frames_register_place(const struct step *step, unsigned number, int64_t *place)
{
    const struct frame_base_register *base = &step->bases[step->bases[0].number != number];
    *place = base->place;
    return number != OPERAND_ABSENT && base->number == number;
}

bool frames_place(const struct step *step, const struct operand *operand, int64_t *place)
{
    if (operand->kind != OPERAND_MEMORY || operand->modifier ||
        !frames_register_place(step, operand->base, place))
        return false;
    *place += operand->constant;
    return true;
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

static bool checks_a_canary(const struct study *study)
{
    vec_each (step, &study->steps) {
        const char *name = step->op.insn.class == INSN_CALL
                               ? code_callee_name(study->owner->module, step->op.insn.target)
                               : NULL;
        if (name && strcmp(name, "__stack_chk_fail") == 0)
            return true;
    }
    return false;
}

/* A canary that is a global is told by what gcc does with it: it loads it, stores it, and at once
 * clears the register. */
static bool loads_canary(const struct study *study, const struct step *step)
{
    if (!study->owner->convention->has_global_canary)
        return step->operands.reads_canary;
    if (study->steps.items + study->steps.count - step < 3)
        return false;
    const struct operands *load = &step->operands, *clear = &step[2].operands;
    int64_t place;
    return load->calculation == CALCULATION_COPY && load->items[1].kind == OPERAND_MEMORY &&
           load->items[1].size == study->owner->convention->word_size &&
           !frames_place(step, &load->items[1], &place) && clear->calculation == CALCULATION_COPY &&
           is_register(clear->items, load->items[0].base) &&
           clear->items[1].kind == OPERAND_CONSTANT && checks_a_canary(study);
}

static int note_operand(struct study *study, const struct step *step, const struct operand *operand)
{
    int64_t place;
    if (operand->kind == OPERAND_REGISTER && frames_register_place(step, operand->base, &place) &&
        operand->use == USE_READ && step->operands.calculation != CALCULATION_OTHER &&
        -place > step->rule.guard_size)
        return vec_push(&study->exposed, place);
    if (!frames_place(step, operand, &place) || (operand->use & USE_IMPLICIT))
        return 0;
    if (!operand->use || operand->index != OPERAND_ABSENT)
        return vec_push(&study->exposed, place);
    if (place >= study->facts->guard.start && place < study->facts->guard.end)
        return 0;
    return vec_push(&study->touched, (struct extent){place, place + operand->size});
}

/* Unoptimized code keeps next to no value in a register. It has a frame pointer, unless the stack
 * pointer stands still anyway. */
static bool looks_optimized(const struct study *study)
{
    size_t framed = study->owner->convention->has_link_register;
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

/* Where the part of the frame that holds `place` ends. */
static int64_t next_guard(const struct function_facts *facts, int64_t place)
{
    int64_t top = facts->guard.start > place || !facts->guard.end ? facts->guard.start : 0;
    return facts->canary > place ? MIN(facts->canary, top) : top;
}

/* A variable may share its place with a larger object that has no name. That is feared unless what
 * follows it can only be padding. Optimized C++ has many such, and others initialize them. */
static void widen_variables(struct study *study)
{
    vec_each (variable, &study->variables) {
        int64_t top = next_guard(study->facts, variable->extent.start);
        bool is_last = variable + 1 == study->variables.items + study->variables.count;
        struct extent gap = {variable->extent.end,
                             is_last ? top : MIN(variable[1].extent.start, top)};
        bool is_shared =
            study->is_optimized && (study->is_cpp || gap.end - gap.start > LONGEST_PADDING ||
                                    variables_may_hide_result(study->owner, variable, gap.end));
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
    if ((size != study->owner->convention->word_size && size != sizeof(uint32_t)) ||
        study->slot_count == MAX_SLOTS || values_slot(study, place.start, size) >= 0)
        return;
    bool is_private = !study->is_large;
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
    bases_find(study);
    vec_each (step, &study->steps) {
        if (!facts->canary && loads_canary(study, step))
            facts->canary = find_canary(study, step);
        if (step->op.form.operation == OPERATION_NOP || bases_is_set_up(study, step))
            continue;
        for (size_t i = 0; result == 0 && i < step->operands.count; i++)
            result = note_operand(study, step, &step->operands.items[i]);
    }
    study->is_optimized = looks_optimized(study);
    /* The cold part of a function shows too little of its frame. */
    if (frames_is_unmade(study, study->steps.items))
        result = result ?: variables_of_function(study);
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
