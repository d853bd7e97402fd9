/* Labels: inline checks, which call the agent before an instruction that meets one. All code takes
 * part, in scope or not. Calls and returns keep the context of events.
 *
 * Most code meets none. So a stretch of instructions in a row has one guard for them all, and a
 * second copy, the detour, in which each has its own check. */
#include "arch/labelling.h"
#include "translator/label_routines.h"
#include "translator/tool.h"

enum {
    LONGEST_STRETCH = 32
};

struct stretch {
    const struct node *nodes;
    size_t count, first_check;
    uint64_t rest;   /* a bit for each instruction that the guard does not cover */
    uint64_t rejoin; /* the code of the last instruction, after its check */
    struct label_guard guard;
};

struct state {
    struct label_routines routines;
    /* Of the unit under way. */
    VEC(struct stretch) stretches;
    VEC(struct inline_check) checks;
};

static bool begin(struct translation *translation)
{
    struct state *state = translation->state;
    const struct module *module = translation->unit.region->module;
    state->stretches.count = state->checks.count = 0;
    if (translation->config->follows_labels && module)
        translation_check(translation, label_routines_search(&state->routines, module));
    return translation->config->follows_labels;
}

static void finish(void *untyped)
{
    struct state *state = untyped;
    label_routines_finish(&state->routines);
    vec_finish(&state->stretches);
    vec_finish(&state->checks);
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

static bool find_routine(const struct translation *translation, uint64_t pc,
                         struct label_site *site)
{
    const struct state *state = translation->state;
    const struct region *region = translation->unit.region;
    *site = (struct label_site){pc, .kind = LABEL_SITE_ROUTINE};
    return label_routines_find(&state->routines, region->module, pc - region->base, site);
}

static struct inline_check prepare(struct translation *translation, const struct node *node)
{
    const struct instruction *op = &node->op;
    struct flag_liveness flags = find_liveness(&translation->unit, op);
    if (node->is_invalid || !instruction_has_values(op))
        return (struct inline_check){op->pc, .keeps_flags = flags.before};
    return labelling_prepare(translation->cold, op, flags);
}

/* A detour has nothing but the instructions, so no other code may belong between them. */
static bool goes_on(const struct translation *translation, const struct node *node)
{
    const struct unit *unit = &translation->unit;
    const struct node *next = node + 1;
    struct label_site site;
    return !unit->is_mutable && !translation->config->heap && node->op.insn.class == INSN_OTHER &&
           next < unit->nodes.items + unit->nodes.count && next->is_fallen_into &&
           !next->is_label &&
           !code_cache_find_probe(translation->config->cache, unit->region, next->op.pc) &&
           !find_routine(translation, next->op.pc, &site);
}

static void begin_stretch(struct translation *translation, const struct node *first)
{
    struct state *state = translation->state;
    struct stretch stretch = {first, 1, state->checks.count};
    while (stretch.count < LONGEST_STRETCH && goes_on(translation, first + stretch.count - 1))
        stretch.count++;
    if (stretch.count == 1) {
        struct inline_check check = prepare(translation, first);
        labelling_emit_check(translation->out, &check);
        return;
    }
    for (size_t i = 0; i < stretch.count; i++)
        if (!translation_check(translation,
                               vec_push(&state->checks, prepare(translation, first + i))))
            return;
    const struct inline_check *checks = state->checks.items + stretch.first_check;
    labelling_emit_guard(translation->out, checks, stretch.count, &stretch.guard, &stretch.rest);
    translation_check(translation, vec_push(&state->stretches, stretch));
}

/* The one that holds the node, or NULL. */
static struct stretch *find_stretch(const struct state *state, const struct node *node)
{
    struct stretch *last =
        state->stretches.count ? &state->stretches.items[state->stretches.count - 1] : NULL;
    return last && node < last->nodes + last->count ? last : NULL;
}

static void check_instruction(struct translation *translation, const struct node *node)
{
    const struct state *state = translation->state;
    if (!find_stretch(state, node))
        begin_stretch(translation, node);
    struct stretch *stretch = find_stretch(state, node);
    if (!stretch)
        return;
    size_t index = node - stretch->nodes;
    if (stretch->rest >> index & 1)
        labelling_emit_rest(translation->out, &state->checks.items[stretch->first_check + index]);
    if (index + 1 < stretch->count)
        return;
    /* The detour comes here with the labels of after the instruction, so a signal has to wait. */
    codegen_point(translation->out, node->op.pc, POINT_PARTIAL);
    stretch->rejoin = translation->out->address;
}

static void on_instruction(struct translation *translation, const struct instruction *op)
{
    struct emitter *out = translation->out, *cold = translation->cold;
    struct label_site site;
    if (find_routine(translation, op->pc, &site))
        labelling_emit_routine(out, cold, site);
    check_instruction(translation, unit_find(&translation->unit, op->pc));
    if (op->insn.class == INSN_CALL || op->insn.class == INSN_INDIRECT_CALL)
        labelling_emit_call(out, hash_call(translation->unit.region, op->pc));
    else if (op->insn.class == INSN_RETURN)
        labelling_emit_return(out, cold, op->pc);
}

static void emit_detour(struct emitter *out, const struct stretch *stretch,
                        const struct inline_check *checks)
{
    labelling_emit_detour(out, &stretch->guard);
    for (size_t i = 0; i < stretch->count; i++) {
        const struct instruction *op = &stretch->nodes[i].op;
        if (i)
            codegen_point(out, op->pc, 0);
        labelling_emit_check(out, &checks[i]);
        codegen_point(out, op->pc, POINT_PARTIAL);
        if (i + 1 == stretch->count)
            codegen_link(codegen_jump(out), stretch->rejoin);
        else if (!instruction_does_nothing(op))
            codegen_copy(out, op);
    }
}

static void on_end(struct translation *translation)
{
    const struct state *state = translation->state;
    vec_each (stretch, &state->stretches)
        if (stretch->guard.count || stretch->rest)
            emit_detour(translation->out, stretch, state->checks.items + stretch->first_check);
}

const struct tool labels_tool = {.state_size = sizeof(struct state),
                                 .begin = begin,
                                 .finish = finish,
                                 .on_instruction = on_instruction,
                                 .on_end = on_end};
