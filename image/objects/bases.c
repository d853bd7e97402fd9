/* Which registers point into the frame at each instruction. The unwind table names one. With a link
 * register, code uses the stack pointer and the frame pointer side by side. */
#include "image/objects/internal.h"

enum {
    PROBE_INTERVAL = 4096, /* a larger frame may be made in steps */
};

/* From the stack pointer to the CFA once the prologue is done, before any argument is pushed. */
static int64_t size_by_rows(const struct function_facts *facts)
{
    int64_t size = 0;
    vec_each (row, &facts->rows) {
        if (row->rule.base != FRAME_BY_SP)
            return 0;
        if (size <= facts->guard.end - facts->guard.start && row->rule.cfa_offset > size) {
            if (row->rule.cfa_offset - size == PROBE_INTERVAL)
                return 0;
            size = row->rule.cfa_offset;
        }
    }
    return size;
}

/* Whether the step makes `target` the stack pointer plus a constant. */
static bool adds_to_sp(const struct study *study, const struct step *step, unsigned target)
{
    const struct operand *items = step->operands.items;
    return step->operands.calculation == CALCULATION_ADDRESS && items[0].base == target &&
           items[1].base == study->owner->convention->stack_pointer &&
           items[1].index == OPERAND_ABSENT;
}

/* What the step adds to the stack pointer; INT64_MAX if it sets it otherwise. */
static int64_t stack_motion(const struct study *study, const struct step *step)
{
    const struct operands *operands = &step->operands;
    unsigned sp = study->owner->convention->stack_pointer;
    if (adds_to_sp(study, step, sp))
        return operands->items[1].constant;
    for (size_t i = 0; operands->advance && i < operands->count; i++)
        if (operands->items[i].kind == OPERAND_MEMORY && operands->items[i].base == sp)
            return operands->advance;
    return operands->written >> sp & 1 ? INT64_MAX : 0;
}

/* The same from the code. It is 0 if the frame grows in a loop or after the first call. */
static int64_t size_by_code(const struct study *study)
{
    int64_t size = 0;
    bool is_made = false;
    vec_each (step, &study->steps) {
        int64_t motion = stack_motion(study, step);
        if (motion == INT64_MAX || (motion < 0 && is_made) || size > STACK_REACH)
            return 0;
        size -= MIN(motion, 0);
        is_made |= size && step->op.insn.class != INSN_OTHER;
    }
    return size;
}

/* A frame pointer points to where its old value is saved. Otherwise it is a register like any. */
static bool sets_frame_pointer(const struct study *study, const struct step *step)
{
    if (!adds_to_sp(study, step, study->owner->convention->frame_pointer))
        return false;
    const struct step *end = study->steps.items + study->steps.count;
    for (const struct step *later = step; later < end; later++)
        if (later->rule.base == FRAME_BY_FP)
            return true;
    return step->rule.saved_fp &&
           step->operands.items[1].constant - step->rule.cfa_offset == step->rule.saved_fp;
}

bool bases_is_set_up(const struct study *study, const struct step *step)
{
    const struct frame_convention *convention = study->owner->convention;
    return convention->has_link_register &&
           (adds_to_sp(study, step, convention->stack_pointer) || sets_frame_pointer(study, step));
}

void bases_find(struct study *study)
{
    const struct frame_convention *convention = study->owner->convention;
    bool has_both = convention->has_link_register, has_record = false;
    int64_t deepest = 0;
    study->frame_size = has_both ? size_by_code(study) : size_by_rows(study->facts);
    vec_each (step, &study->steps) {
        has_record |= has_both && sets_frame_pointer(study, step);
        deepest = MAX(deepest, step->rule.cfa_offset);
    }
    study->is_large =
        convention->longest_addend && MAX(deepest, study->frame_size) > convention->longest_addend;
    vec_each (step, &study->steps) {
        struct frame_base_register sp = {OPERAND_ABSENT}, fp = {OPERAND_ABSENT};
        const struct frame_rule *rule = &step->rule;
        if (rule->base == FRAME_BY_SP) {
            sp = (struct frame_base_register){convention->stack_pointer, -rule->cfa_offset};
            if (has_record && rule->saved_fp)
                fp = (struct frame_base_register){convention->frame_pointer, rule->saved_fp};
        } else if (rule->base == FRAME_BY_FP) {
            fp = (struct frame_base_register){convention->frame_pointer, -rule->cfa_offset};
            if (has_both && study->frame_size)
                sp = (struct frame_base_register){convention->stack_pointer,
                                                  (int32_t)-study->frame_size};
        }
        step->bases[0] = rule->base == FRAME_BY_FP ? fp : sp;
        step->bases[1] = rule->base == FRAME_BY_FP ? sp : fp;
    }
}
