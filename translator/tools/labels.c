/* Labels: a check before each instruction, which calls the agent if the instruction meets one. All
 * code takes part, in scope or not. Calls and returns keep the context of events. */
#include "arch/labelling.h"
#include "translator/label_routines.h"
#include "translator/tool.h"

static bool begin(struct translation *translation)
{
    const struct module *module = translation->unit.region->module;
    if (translation->config->follows_labels && module)
        translation_check(translation, label_routines_search(translation->state, module));
    return translation->config->follows_labels;
}

static void finish(void *state)
{
    label_routines_finish(state);
}

static struct flag_liveness find_liveness(const struct unit *unit, const struct instruction *op)
{
    struct flag_liveness flags = {unit_flags_are_live(unit, op->pc, ARITHMETIC_FLAGS), true};
    if (op->insn.class == INSN_OTHER || op->insn.class == INSN_CONDITIONAL)
        flags.after = unit_flags_are_live(unit, instruction_next(op), ARITHMETIC_FLAGS);
    if (op->insn.class == INSN_CONDITIONAL && !flags.after)
        flags.after = unit_flags_are_live(unit, op->insn.target, ARITHMETIC_FLAGS);
    return flags;
}

/* The same wherever the module is loaded. */
static uint32_t hash_call(const struct region *region, uint64_t pc)
{
    uint64_t place = region->module ? (pc - region->base) ^ region->module->identity : pc;
    return place * 0x9e3779b97f4a7c15 >> 32;
}

static void on_instruction(struct translation *translation, const struct instruction *op)
{
    const struct region *region = translation->unit.region;
    struct emitter *out = translation->out, *cold = translation->cold;
    struct label_site site = {op->pc, .kind = LABEL_SITE_ROUTINE};
    if (label_routines_find(translation->state, region->module, op->pc - region->base, &site))
        labelling_emit_routine(out, cold, site);
    enum insn_class class = op->insn.class;
    bool has_values = class == INSN_OTHER || class == INSN_CONDITIONAL ||
                      class == INSN_INDIRECT_JUMP || class == INSN_INDIRECT_CALL;
    if (has_values && op->form.operation != OPERATION_NOP &&
        op->form.operation != OPERATION_BRANCH_TARGET)
        labelling_emit_instruction(out, cold, op, find_liveness(&translation->unit, op));
    if (class == INSN_CALL || class == INSN_INDIRECT_CALL)
        labelling_emit_call(out, hash_call(region, op->pc));
    else if (class == INSN_RETURN)
        labelling_emit_return(out, cold, op->pc);
}

const struct tool labels_tool = {.state_size = sizeof(struct label_routines),
                                 .begin = begin,
                                 .finish = finish,
                                 .on_instruction = on_instruction};
