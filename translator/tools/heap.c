/* Which accesses are checked against the heap checker's shadow, and how strictly.
 *
 * In scope, each is exact to the byte. Other code, and the C library's in any case, gets what guard
 * pages would give it: it must stay out of freed blocks, and near live ones. Its string routines
 * read more than they use, and are checked by name instead.
 *
 * An aligned vector load or a vector compare of bytes need only overlap its block, because
 * correct code scans strings that way. Gathers, accesses under an AVX-512 mask, and those
 * through the stack pointer, the program counter or fs are not checked. */
#include <string.h>

#include "translator/tool.h"

enum {
    LARGEST_SCALAR = 8,
    LARGEST_ACCESS = 64,
};

/* Where the code of each area finds the shadow's address; 0 until emitted. */
struct literals {
    uint64_t shadow[AREA_COUNT];
};

static bool begin(struct translation *translation)
{
    const struct module *module = translation->unit.region->module;
    const struct heap_control *heap = translation->config->heap;
    return heap && heap->arena_size && !(module && strcmp(module->name, HEAP_LIBRARY) == 0);
}

static uint64_t shadow_literal(struct translation *translation)
{
    const struct translator_config *config = translation->config;
    struct literals *literals = translation->state;
    uint64_t *literal = &literals->shadow[translation->area - config->cache->areas];
    if (!*literal)
        *literal = codegen_literal(translation->cold, config->heap->shadow);
    return *literal;
}

/* Globals, thread-local data and the stack frame are never on the heap, or are all of one block. */
static bool is_checkable(const struct operand *operand)
{
    bool is_global =
        operand->base == OPERAND_PC ||
        (operand->base == OPERAND_ABSENT && (operand->index == OPERAND_ABSENT || operand->shift));
    return !is_global && !(operand->use & (USE_STACK | USE_PARTIAL)) &&
           codegen_can_address(operand) && operand->size && operand->size <= LARGEST_ACCESS;
}

static struct heap_access describe(const struct instruction *op, const struct operand *operand)
{
    struct heap_access access = {.size = operand->size,
                                 .margin = operand->use & USE_SCANNED ? operand->size - 1 : 0,
                                 .writes = !!(operand->use & USE_WRITTEN),
                                 .element_size = operand->element_size};
    if (operand->use & (USE_REPEATED | USE_SEARCHED))
        access.repeat = operand->use & USE_REPEATED ? HEAP_REPEATED : HEAP_SEARCHING;
    if (operand->element_size) {
        struct instruction again;
        struct operands operands;
        instruction_decode(op->isa, op->bytes, op->insn.size, op->pc, &again, &operands);
        access.mask = operands.items[1].base;
    }
    return access;
}

static void on_access(struct translation *translation, const struct instruction *op,
                      const struct operand *operand)
{
    if (!is_checkable(operand))
        return;
    struct emitter *out = translation->out, *cold = translation->cold;
    struct heap_access access = describe(op, operand);
    uint64_t literal = shadow_literal(translation);
    if (!translation->unit.in_scope || range_holds(translation->config->heap->libc, op->pc)) {
        if (access.size > LARGEST_SCALAR || access.repeat)
            return;
        access.margin = HEAP_MAX_MARGIN;
    }
    unsigned registers = tool_borrow(translation, op->pc, SCRATCH_BOTH);
    codegen_load_address(out, op->pc, operand, access.margin);
    unsigned flags = tool_borrow(translation, op->pc, SCRATCH_FLAGS);
    codegen_check_bounds(out, translation->config->heap, literal, access, cold->address);
    codegen_restore(out, registers | flags);

    /* The agent may excuse the access, and come back. */
    codegen_restore(cold, flags);
    codegen_link(codegen_report_access(cold, op->pc, access), out->address);
}

const struct tool heap_tool = {
    .state_size = sizeof(struct literals), .begin = begin, .on_access = on_access};
