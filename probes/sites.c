/* A site, which is a place that compares, is one of these:
 *
 * - cmp, sub or xor of 2, 4 or 8 bytes that feeds a branch, a setcc or a cmov, or the add or lea of
 *   a range check; on AArch64 their like, but none between a load-exclusive and its store;
 * - a scalar compare of floats, a test of 128-bit integers, or a memcmp that the compiler inlined;
 * - a call of memcmp, strcmp, strstr or their relatives, which is logged with the right length;
 * - any other call, unless it only copies, prints or allocates. If its first two arguments point
 *   to readable memory, 32 bytes of each are logged, or of the characters of a std::string. */
#include "probes/sites.h"

#include <xxhash.h>

#include "base/table.h"
#include "image/code.h"
#include "image/debug_file.h"
#include "image/elf.h"
#include "image/sweep.h"
#include "image/symbols.h"
#include "image/tracking.h"
#include "probes/routines.h"

enum {
    HISTORY = 16
};

struct step {
    uint64_t offset;
    bool is_decoded; /* the rest is worked out when it is first needed */
    struct instruction op;
    struct operands operands;
};

struct site_walk {
    const struct module *module;
    const struct sweep *sweep;
    struct code_window code; /* in offsets */
    struct table callees;    /* from an offset to its routine */
    /* The instructions that lead straight to this one, in a ring. */
    struct step history[HISTORY];
    size_t history_count;
    struct instruction previous;
};

struct code_window module_code_window(const struct module *module, uint64_t offset, uint64_t base)
{
    vec_each (segment, &module->segments) {
        struct range code = module_segment_code(segment);
        size_t size;
        const uint8_t *bytes =
            range_holds(code, offset) ? module_bytes_at(module, code.start, &size) : NULL;
        if (bytes)
            return (struct code_window){
                bytes, {base + code.start, base + code.start + size}, module->isa};
    }
    return (struct code_window){0};
}

/* Takes `wanted`, a register or a place on the stack, back to before the step. False if it is lost
 * there. It may become a constant. */
static bool trace_back(const struct step *step, struct operand *wanted, uint64_t *value)
{
    const struct operand *result = &step->operands.result;
    if (wanted->kind == OPERAND_MEMORY) {
        struct stack_effect effect = instruction_stack_effect(&step->op, &step->operands);
        bool is_stored = effect.stores && effect.place == wanted->constant;
        wanted->constant += effect.change;
        if (!is_stored || !effect.source)
            return effect.is_known && !is_stored;
        *wanted = *effect.source;
        *value = wanted->kind == OPERAND_CONSTANT ? (uint32_t)wanted->constant : 0;
        return wanted->kind == OPERAND_CONSTANT || wanted->kind == OPERAND_REGISTER;
    }
    if (!(step->operands.written >> wanted->base & 1))
        return true;
    if (result->kind == OPERAND_NONE || step->operands.items[0].base != wanted->base)
        return false;
    *value += result->constant + (result->base == OPERAND_PC ? step->op.pc : 0);
    bool is_constant = result->kind == OPERAND_CONSTANT || result->base == OPERAND_PC;
    *wanted = is_constant ? operand_constant(0) : operand_register(result->base);
    return result->kind == OPERAND_CONSTANT ||
           ((is_constant || result->base < REGISTER_COUNT) && result->index == OPERAND_ABSENT);
}

bool site_find_constant(const struct site *site, const struct operand *operand, uint64_t *value)
{
    struct site_walk *walk = site->walk;
    struct operand wanted = *operand;
    bool is_argument = site->probe.kind == PROBE_POINTERS && wanted.kind == OPERAND_MEMORY;
    *value = wanted.kind == OPERAND_CONSTANT ? wanted.constant : 0;
    if (wanted.kind != OPERAND_REGISTER && !is_argument)
        return wanted.kind == OPERAND_CONSTANT;
    for (size_t back = 1; back <= MIN(walk->history_count, HISTORY); back++) {
        struct step *step = &walk->history[(walk->history_count - back) % HISTORY];
        if (!step->is_decoded)
            code_describe(walk->module, step->offset, walk->module->link_base, &step->op,
                          &step->operands);
        step->is_decoded = true;
        if (!trace_back(step, &wanted, value))
            return false;
        if (wanted.kind == OPERAND_CONSTANT)
            return true;
    }
    return false;
}

static bool find_instruction(const struct site_walk *walk, struct site *site)
{
    static const enum probe_kind kinds[] = {
        [COMPARISON_INTEGER] = PROBE_NUMBERS,
        [COMPARISON_FLOAT] = PROBE_NUMBERS,
        [COMPARISON_VECTOR] = PROBE_VECTORS,
        [COMPARISON_MEMORY] = PROBE_POINTERS,
    };
    struct comparison found;
    if (!probing_find_comparison(&walk->code, site->offset, &found))
        return false;
    site->is_likely = true;
    site->probe = (struct probe_site){
        .kind = kinds[found.kind],
        .size = found.size,
        .relation = found.relation,
        .traits = (found.kind == COMPARISON_FLOAT ? PROBE_IS_FLOAT : 0) |
                  (found.is_piece ? PROBE_IS_PIECE : 0),
        .operands = {found.operands[0], found.operands[1], found.operands[2]},
    };
    return true;
}

/* `offset` is that of a function, its PLT entry or its GOT slot. */
static const struct routine *find_callee(struct site_walk *walk, uint64_t offset)
{
    const uint64_t *known = table_find(&walk->callees, offset, 0);
    if (known)
        return (const struct routine *)*known;
    const char *name = symbols_import_at(walk->module, offset);
    const struct symbol *symbol = name ? NULL : symbols_at(walk->module, offset);
    const struct routine *routine =
        routine_find(symbol && symbol->offset == offset ? symbol->name : name);
    /* Without room, it is only looked up again. */
    table_set(&walk->callees, offset, 0, (uintptr_t)routine);
    return routine;
}

/* A PLT entry is left out: its callers are sites, each with a row of its own. */
static bool is_tail_call(const struct site_walk *walk, uint64_t offset,
                         const struct instruction *op)
{
    if (op->insn.class == INSN_INDIRECT_JUMP)
        return (op->traits & TRAIT_ACCESS) && symbols_import_at(walk->module, op->reference) &&
               walk->history_count && walk->previous.insn.class == INSN_OTHER &&
               !(walk->previous.traits & (TRAIT_PADDING | TRAIT_OPENER));
    const struct range *own = sweep_function_at(walk->sweep, offset);
    if (own && range_holds(*own, op->insn.target))
        return false;
    const struct range *other = sweep_function_at(walk->sweep, op->insn.target);
    return (other && other->start == op->insn.target) ||
           symbols_import_at(walk->module, op->insn.target);
}

/* As the call or jump is about to be made. */
static struct operand argument(const struct site_walk *walk, const struct instruction *op,
                               unsigned number)
{
    const struct module *module = walk->module;
    if (number == NO_ARGUMENT)
        return (struct operand){0};
    if (module->isa != ISA_X86_32)
        return operand_register(isa_argument_register(module->isa, number));
    struct calling_convention convention = {0};
    if (insn_is_direct(&op->insn) && !symbols_import_at(module, op->insn.target))
        convention = tracking_find_convention(module, op->insn.target);
    if (number < convention.register_count)
        return operand_register(convention.registers[number]);
    int64_t words = number - convention.register_count + !insn_may_resume(&op->insn);
    return operand_memory(I386_STACK_POINTER, words * isa_word_size(module->isa));
}

static bool find_call(struct site_walk *walk, const struct instruction *op, struct site *site)
{
    bool returns = op->insn.class == INSN_CALL || op->insn.class == INSN_INDIRECT_CALL;
    if (returns ? code_only_gets_pc(walk->module, site->offset, &op->insn)
                : !is_tail_call(walk, site->offset, op))
        return false;
    const struct routine *routine;
    if (insn_is_direct(&op->insn))
        routine = find_callee(walk, op->insn.target);
    else
        routine = op->traits & TRAIT_ACCESS ? find_callee(walk, op->reference) : routine_find(NULL);
    if (!routine)
        return false;
    site->is_likely = *routine->name ||
                      (returns && probing_tests_result(&walk->code, site->offset + op->insn.size));
    site->probe = (struct probe_site){
        .kind = PROBE_POINTERS,
        .traits = routine->traits,
        .operands = {argument(walk, op, 0), argument(walk, op, routine->second),
                     argument(walk, op, routine->length)},
    };
    return true;
}

static bool find_site(struct site_walk *walk, const struct instruction *op, struct site *site)
{
    switch (op->insn.class) {
    case INSN_OTHER:
        return find_instruction(walk, site);
    case INSN_JUMP:
    case INSN_CALL:
    case INSN_INDIRECT_JUMP:
    case INSN_INDIRECT_CALL:
        return find_call(walk, op, site);
    default:
        return false;
    }
}

static int walk_range(struct site_walk *walk, struct range offsets, site_visitor visit,
                      void *context)
{
    int result = 0;
    walk->history_count = 0;
    for (uint64_t offset = offsets.start; result == 0 && offset < offsets.end;) {
        struct instruction op;
        if (!sweep_is_instruction(walk->sweep, offset) ||
            !code_examine(walk->module, offset, &op)) {
            walk->history_count = 0;
            offset++;
            continue;
        }
        if (!range_holds(walk->code.addresses, offset)) {
            walk->code = module_code_window(walk->module, offset, 0);
            walk->history_count = 0;
        }
        struct site site = {.offset = offset, .walk = walk};
        if (walk->code.bytes && find_site(walk, &op, &site))
            result = visit(context, &site);
        struct step *step = &walk->history[walk->history_count++ % HISTORY];
        step->offset = offset;
        step->is_decoded = false;
        if (op.insn.class > INSN_CONDITIONAL)
            walk->history_count = 0;
        walk->previous = op;
        offset += op.insn.size;
    }
    return result;
}

int sites_each(const struct module *module, const range_list *scope, site_visitor visit,
               void *context)
{
    if (!scope->count || !host_runs(module->isa))
        return 0;
    struct site_walk walk = {module};
    int result = sweep_get(module, &walk.sweep);
    vec_each (offsets, scope)
        if (result == 0)
            result = walk_range(&walk, *offsets, visit, context);
    table_finish(&walk.callees);
    return result;
}

/* Symbols name the compare routines, and are not among the loaded bytes. */
uint64_t sites_hash(const struct module *module, const range_list *scope, uint64_t seed)
{
    struct debug_file debug;
    pthread_mutex_lock(&module->private->lock);
    debug_file_init(&debug, module);
    pthread_mutex_unlock(&module->private->lock);
    const uint64_t facts[] = {module_content_hash(module), module->size, debug.view.size};
    debug_file_finish(&debug);
    seed = XXH3_64bits_withSeed(facts, sizeof facts, seed);
    return XXH3_64bits_withSeed(scope->items, scope->count * sizeof *scope->items, seed);
}
