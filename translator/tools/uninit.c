/* --uninit: the code that keeps the marks. All code takes part, in scope or not, as any of it may
 * write a byte or copy one. */
#include <string.h>

#include "arch/marking.h"
#include "image/elf.h"
#include "translator/label_routines.h"
#include "translator/tool.h"

enum {
    LOOK_BACK = 8, /* instructions, for where a new stack pointer comes from */
    BOUNDED_TEXT = MODEL_TEXT | MODEL_BOUNDED,
};

static const struct known_routine routines[] = {
    {"strlen", UNINIT_MEASURE, MODEL_TEXT},
    {"strrchr", UNINIT_MEASURE, MODEL_TEXT},
    {"strnlen", UNINIT_MEASURE, BOUNDED_TEXT},
    {"strcpy", UNINIT_COPY, MODEL_TEXT},
    {"stpcpy", UNINIT_COPY, MODEL_TEXT},
    {"__strcpy_chk", UNINIT_COPY, MODEL_TEXT},
    {"__stpcpy_chk", UNINIT_COPY, MODEL_TEXT},
    {"strncpy", UNINIT_COPY, BOUNDED_TEXT},
    {"stpncpy", UNINIT_COPY, BOUNDED_TEXT},
    {"strlcpy", UNINIT_COPY, MODEL_TEXT},
    {"strcat", UNINIT_APPEND, MODEL_TEXT},
    {"strncat", UNINIT_APPEND, BOUNDED_TEXT},
    {"strchr", UNINIT_FIND, MODEL_TEXT},
    {"strchrnul", UNINIT_FIND, MODEL_TEXT},
    {"rawmemchr", UNINIT_FIND},
    {"memchr", UNINIT_FIND, MODEL_BOUNDED},
    {"memrchr", UNINIT_FIND, MODEL_BOUNDED | MODEL_BACKWARDS},
    {"strcmp", UNINIT_COMPARE, MODEL_TEXT},
    {"strncmp", UNINIT_COMPARE, BOUNDED_TEXT},
    {"strcasecmp", UNINIT_COMPARE, MODEL_TEXT | MODEL_FOLDS_CASE},
    {"strcasecmp_l", UNINIT_COMPARE, MODEL_TEXT | MODEL_FOLDS_CASE},
    {"strncasecmp", UNINIT_COMPARE, BOUNDED_TEXT | MODEL_FOLDS_CASE},
    {"strncasecmp_l", UNINIT_COMPARE, BOUNDED_TEXT | MODEL_FOLDS_CASE},
    {"memcmp", UNINIT_COMPARE, MODEL_BOUNDED},
    {"bcmp", UNINIT_COMPARE, MODEL_BOUNDED},
    {"__memcmpeq", UNINIT_COMPARE, MODEL_BOUNDED},
    {"strspn", UNINIT_SPAN},
    {"strcspn", UNINIT_SPAN, MODEL_COMPLEMENT},
    {"strpbrk", UNINIT_SPAN, MODEL_COMPLEMENT},
    {"strstr", UNINIT_SEARCH},
    {"strcasestr", UNINIT_TRUSTED},
    {"memccpy", UNINIT_TRUSTED},
    {"malloc", UNINIT_ARGUMENTS, 1},
    {"calloc", UNINIT_ARGUMENTS, 2},
    {"realloc", UNINIT_ARGUMENTS, 2},
    {"free", UNINIT_ARGUMENTS, 1},
    {"_Znwm", UNINIT_ARGUMENTS, 1},
    {"_Znam", UNINIT_ARGUMENTS, 1},
    {"_ZdlPv", UNINIT_ARGUMENTS, 1},
    {"_ZdaPv", UNINIT_ARGUMENTS, 1},
    {"_ZdlPvm", UNINIT_ARGUMENTS, 1},
    {HEAP_NEW_BLOCK_SYMBOL, UNINIT_NEW_BLOCK},
};

struct state {
    struct label_routines routines;
    /* Of the unit under way. */
    bool is_trusted, has_calls;
    bool uses_red_zone;      /* so far */
    uint64_t checked_branch; /* by the instruction before it */
};

static bool is_call(const struct instruction *op)
{
    return op->insn.class == INSN_CALL || op->insn.class == INSN_INDIRECT_CALL;
}

static bool begin(struct translation *translation)
{
    struct state *state = translation->state;
    const struct module *module = translation->unit.region->module;
    if (!translation->config->keeps_marks)
        return false;
    *state = (struct state){state->routines, module && strcmp(module->name, HEAP_LIBRARY) == 0};
    if (module)
        translation_check(translation, label_routines_search_for(&state->routines, module, routines,
                                                                 COUNT_OF(routines)));
    return true;
}

static void finish(void *untyped)
{
    struct state *state = untyped;
    label_routines_finish(&state->routines);
}

static bool only_falls_into(const struct unit *unit, const struct node *node)
{
    return node > unit->nodes.items && node < unit->nodes.items + unit->nodes.count &&
           node->is_fallen_into && !node->is_label && instruction_next(&node[-1].op) == node->op.pc;
}

static struct stack_use find_stack_use(const struct unit *unit, const struct node *node)
{
    const struct instruction *before[LOOK_BACK];
    size_t count = 0;
    for (; count < LOOK_BACK && only_falls_into(unit, node - count); count++)
        before[count] = &(node - count - 1)->op;
    return marking_stack_use(&node->op, before, count);
}

/* A function that calls none keeps data below its stack pointer, in the red zone. That is marked
 * when it is first needed, and what the frame grows by afterwards lies below it. Code that only
 * steps over the red zone must leave it as it is, too. */
static void mark_frame(struct translation *translation, const struct node *node, bool keeps_flags)
{
    struct state *state = translation->state;
    struct stack_use use = find_stack_use(&translation->unit, node);
    struct uninit_frame frame = {{node->op.pc, .kind = UNINIT_SITE_FRAME},
                                 use.growth,
                                 .size_register = use.size_register,
                                 .has_end = use.has_end};
    if (use.needs_red_zone || (use.sets_frame_pointer && !state->has_calls)) {
        frame.size = CPU_RED_ZONE;
        frame.is_red_zone = state->uses_red_zone = true;
    } else if (use.growth) {
        bool steps_over = use.growth == CPU_RED_ZONE && !state->has_calls;
        frame.skipped = state->uses_red_zone || steps_over ? CPU_RED_ZONE : 0;
    }
    if (frame.size || use.size_register != OPERAND_ABSENT)
        marking_emit_frame(translation->out, translation->cold, frame, keeps_flags);
}

static void check(struct translation *translation, const struct node *node, bool keeps_flags)
{
    struct state *state = translation->state;
    const struct unit *unit = &translation->unit;
    const struct instruction *op = &node->op;
    struct marking_request request = {op, {keeps_flags, true}, state->is_trusted};
    if (op->insn.class == INSN_OTHER) {
        request.flags.after = unit_flags_are_live(unit, instruction_next(op), ARITHMETIC_FLAGS);
        if (only_falls_into(unit, node + 1) && node[1].op.insn.class == INSN_CONDITIONAL)
            request.branch = &node[1].op;
    }
    if (marking_emit_check(translation->out, translation->cold, &request))
        state->checked_branch = instruction_next(op);
}

static void on_instruction(struct translation *translation, const struct instruction *op)
{
    struct state *state = translation->state;
    const struct unit *unit = &translation->unit;
    const struct node *node = unit_find(unit, op->pc);
    if (node == unit->nodes.items)
        vec_each (each, &unit->nodes)
            state->has_calls |= is_call(&each->op);
    if (node->is_invalid)
        return;
    struct label_site site = {op->pc, .kind = UNINIT_SITE_ROUTINE};
    if (label_routines_find(&state->routines, unit->region->module, op->pc - unit->region->base,
                            &site))
        marking_emit_routine(translation->out, translation->cold, site);
    bool keeps_flags = unit_flags_are_live(unit, op->pc, ARITHMETIC_FLAGS);
    /* Go clears its variables, and its runtime looks at the rest of a frame when it moves a stack.
     */
    bool is_go = unit->region->module && unit->region->module->private->is_go;
    if (op->insn.class == INSN_OTHER && instruction_has_values(op) && !is_go)
        mark_frame(translation, node, keeps_flags);
    if (instruction_has_values(op) && op->pc != state->checked_branch)
        check(translation, node, keeps_flags);
    if (is_call(op))
        marking_emit_call(translation->out, keeps_flags);
    else if (op->insn.class == INSN_RETURN)
        marking_emit_return(translation->out);
}

const struct tool uninit_tool = {.state_size = sizeof(struct state),
                                 .begin = begin,
                                 .finish = finish,
                                 .on_instruction = on_instruction};
