/* --stack and --globals, for instructions in scope. image/objects/ says how each address comes
 * about, and that decides what the access has to keep to:
 *
 *     anchored   the variable that it was made from
 *     running    the object of the first access of its loop
 *     any other  it must stay off the marked guards of frames */
#include <string.h>

#include "arch/frames.h"
#include "arch/host.h"
#include "base/search.h"
#include "image/dynamic.h"
#include "image/objects/objects.h"
#include "translator/tool.h"

enum {
    LARGEST_ACCESS = 64,
};

struct state {
    uint64_t marks[AREA_COUNT]; /* where the code of each area finds their address, or 0 */
    const struct module *module;
    const struct function_facts *facts; /* the last that were used, in that module */
    bool has_string_routines;           /* which read whole vectors, whatever follows the string */
    bool may_unwind;                    /* it may have an unwinder linked in */
    bool scans_stacks;                  /* as a garbage collector does, word by word */
};

/* The state of one check. */
struct check {
    struct translation *translation;
    const struct layout_control *control;
    const struct access_site *site;
    union object_access access;
    struct branch doubts[LAYOUT_MODULES + 1]; /* in cold code, on the way to the agent */
    size_t doubt_count;
};

static bool begin(struct translation *translation)
{
    const struct module *module = translation->unit.region->module;
    struct state *state = translation->state;
    if (!translation->config->objects || !translation->config->heap || !module ||
        !translation->unit.in_scope || translation->unit.is_mutable ||
        strcmp(module->name, HEAP_LIBRARY) == 0)
        return false;
    if (state->module != module) {
        state->module = module;
        state->facts = NULL;
        state->has_string_routines =
            translation->config->heap->is_static || dynamic_exports(module, "memchr");
        state->may_unwind = state->has_string_routines ||
                            dynamic_imports(module, "dl_iterate_phdr") ||
                            dynamic_imports(module, "_dl_find_object");
        state->scans_stacks = dynamic_imports(module, "pthread_getattr_np") ||
                              dynamic_imports(module, "__libc_stack_end");
    }
    return true;
}

static const struct function_facts *facts_at(struct translation *translation, uint64_t offset)
{
    struct state *state = translation->state;
    if (!state->facts || !range_holds(state->facts->offsets, offset))
        translation_check(translation,
                          objects_of_function(translation->config->objects, state->module, offset,
                                              true, &state->facts));
    return state->facts;
}

static uint64_t marks_literal(struct translation *translation)
{
    const struct translator_config *config = translation->config;
    struct state *state = translation->state;
    uint64_t *literal = &state->marks[translation->area - config->cache->areas];
    if (!*literal)
        *literal = codegen_literal(translation->cold, config->heap->layouts.marks);
    return *literal;
}

static const struct frame_convention *convention_of(const struct translation *translation)
{
    return frame_convention_of(translation->unit.region->module->isa);
}

static void mark_guards(struct translation *translation, const struct function_facts *facts,
                        uint64_t pc, bool set)
{
    uint64_t literal = marks_literal(translation);
    int32_t cfa = convention_of(translation)->entry_offset;
    unsigned saved = tool_borrow(translation, pc, SCRATCH_FIRST | SCRATCH_FLAGS);
    if (facts->guard.start)
        codegen_mark(
            translation->out, literal, cfa + (int32_t)facts->guard.start,
            (facts->guard.end - facts->guard.start) / convention_of(translation)->word_size, set);
    if (facts->canary)
        codegen_mark(translation->out, literal, cfa + facts->canary, 1, set);
    codegen_restore(translation->out, saved);
}

static void on_instruction(struct translation *translation, const struct instruction *op)
{
    uint64_t offset = op->pc - translation->unit.region->base;
    const struct function_facts *facts = facts_at(translation, offset);
    if (!facts)
        return;
    for (size_t i = vec_partition(&facts->events, event, event->offset < offset);
         i < facts->events.count && facts->events.items[i].offset == offset; i++) {
        const struct code_event *event = &facts->events.items[i];
        if (event->kind == EVENT_NEW_RUN)
            codegen_end_run(translation->out, event->run);
        else if (translation->config->heap->layouts.checks_stack)
            mark_guards(translation, facts, op->pc, event->kind == EVENT_ENTER);
    }
}

/* Of an instruction with two, the one that is written comes first. */
static const struct access_site *find_site(const struct function_facts *facts, uint64_t offset,
                                           const struct operand *operand)
{
    size_t i = vec_partition(&facts->sites, site, site->offset < offset);
    if (i == facts->sites.count || facts->sites.items[i].offset != offset)
        return NULL;
    bool is_second = i + 1 < facts->sites.count && facts->sites.items[i + 1].offset == offset &&
                     !(operand->use & USE_WRITTEN);
    return &facts->sites.items[i + is_second];
}

static void doubt_within(struct check *check, struct span span)
{
    check->doubts[check->doubt_count++] = codegen_if_within(check->translation->cold, span, true);
}

static void doubt_on_the_stack(struct check *check)
{
    doubt_within(check, (struct span){convention_of(check->translation)->stack_pointer,
                                      -STACK_RED_ZONE, STACK_REACH});
}

/* Keeps the heap's accesses from the agent. */
static void doubt_if_known(struct check *check)
{
    const struct layout_control *control = check->control;
    if (control->checks_stack)
        doubt_on_the_stack(check);
    for (const struct range *at = control->globals; at < control->globals + control->module_count;
         at++)
        doubt_within(check, (struct span){OPERAND_ABSENT, (int64_t)at->start,
                                          MIN(at->end - at->start, INT32_MAX)});
}

static struct span span_of(const struct check *check, struct extent extent, unsigned less)
{
    uint8_t base = check->site->base;
    int64_t shift = base == OPERAND_ABSENT ? (int64_t)check->translation->unit.region->base : 0;
    return (struct span){base, extent.start + shift, extent.end - extent.start - less};
}

/* Emits the test, and the cold code up to where it has found no reason for doubt. */
static void emit_test(struct check *check, uint64_t literal)
{
    struct emitter *out = check->translation->out, *cold = check->translation->cold;
    const struct access_site *site = check->site;
    unsigned overhang = check->access.may_overhang ? 0 : check->access.size - 1;
    uint64_t start = cold->address;
    switch (check->access.check) {
    case CHECK_FAILED:
        codegen_link(codegen_if_within(out, span_of(check, site->variable, overhang), false),
                     start);
        codegen_note_left(cold, span_of(check, site->variable, 0));
        doubt_within(check, span_of(check, site->forbidden, 0));
        break;
    case CHECK_RUN:
        codegen_link(codegen_if_off_run(out, site->run), start);
        doubt_if_known(check);
        codegen_free_run(cold, site->run);
        break;
    case CHECK_WHOLE:
        codegen_link(codegen_jump(out), start);
        doubt_if_known(check);
        break;
    default:
        codegen_link(codegen_if_marked(out, literal), start);
        doubt_on_the_stack(check);
    }
}

/* False if the access goes unchecked. */
static bool choose_check(struct check *check, const struct operand *operand)
{
    const struct state *state = check->translation->state;
    const struct access_site *site = check->site;
    union object_access *access = &check->access;
    bool writes = operand->use & USE_WRITTEN;
    int word = convention_of(check->translation)->word_size;
    access->size = operand->size;
    access->writes = writes;
    access->run = site->run;
    /* Compilers widen loads, and programs read strings by words. */
    access->may_overhang = !writes && operand->size >= word && !(operand->use & USE_REPEATED);
    if (!writes && operand->size > word && state->has_string_routines)
        return false;
    bool checks_anchor = site->base == OPERAND_ABSENT ? check->translation->config->checks_globals
                                                      : check->control->checks_stack;
    if (site->kind == ADDRESS_ANCHORED) {
        access->check = CHECK_FAILED;
        return checks_anchor;
    }
    if (!writes && operand->size >= word && state->scans_stacks)
        return false;
    if (operand->use & USE_REPEATED)
        access->check = CHECK_WHOLE;
    else if (site->kind == ADDRESS_RUNNING)
        access->check = CHECK_RUN;
    if (access->check != CHECK_MARKED)
        return true;
    /* Unwinders come by words, and by no index. Walkers of frame pointers only read. */
    bool may_be_unwinding =
        operand->size >= word && (state->may_unwind ? site->kind != ADDRESS_INDEXED
                                                    : site->kind == ADDRESS_POINTER && !writes);
    return check->control->checks_stack && !may_be_unwinding;
}

static void on_access(struct translation *translation, const struct instruction *op,
                      const struct operand *operand)
{
    const struct heap_control *heap = translation->config->heap;
    uint64_t offset = op->pc - translation->unit.region->base;
    const struct function_facts *facts = facts_at(translation, offset);
    struct check check = {translation, &heap->layouts,
                          facts ? find_site(facts, offset, operand) : NULL};
    bool is_libc = range_holds(heap->libc, op->pc) && heap->libc.start > op->pc - offset;
    if (!check.site || is_libc || !codegen_can_address(operand) || !operand->size ||
        operand->size > LARGEST_ACCESS || operand->element_size ||
        (operand->use & (USE_PARTIAL | USE_SCANNED | USE_SEARCHED)) ||
        ((operand->use & USE_STACK) && operand->index == OPERAND_ABSENT) ||
        !choose_check(&check, operand))
        return;
    struct emitter *out = translation->out, *cold = translation->cold;
    /* A mark is looked for at the last byte. */
    bool is_marked = check.access.check == CHECK_MARKED;
    uint64_t literal = is_marked ? marks_literal(translation) : 0;
    unsigned registers = tool_borrow(translation, op->pc, SCRATCH_BOTH);
    codegen_load_address(out, op->pc, operand,
                         is_marked && !check.access.may_overhang ? operand->size - 1 : 0);
    unsigned flags = tool_borrow(translation, op->pc, SCRATCH_FLAGS);
    emit_test(&check, literal);
    codegen_link(codegen_jump(cold), out->address);
    codegen_restore(out, registers | flags);

    for (size_t i = 0; i < check.doubt_count; i++)
        codegen_link(check.doubts[i], cold->address);
    codegen_restore(cold, flags);
    codegen_link(codegen_report_object(cold, op->pc, check.access), out->address);
}

const struct tool objects_tool = {.state_size = sizeof(struct state),
                                  .begin = begin,
                                  .on_instruction = on_instruction,
                                  .on_access = on_access};
