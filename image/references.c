/* Shows the code of every set as if it had addresses relative to the pc. */
#include "image/code.h"
#include "image/elf.h"
#include "image/tracking.h"

static uint8_t thunk_register(const struct module *module, const struct insn *call)
{
    size_t available;
    const uint8_t *bytes = module->isa == ISA_X86_32 && call->class == INSN_CALL
                               ? module_code_at(module, call->target, &available)
                               : NULL;
    return bytes ? insn_find_pc_thunk(bytes, available) : OPERAND_UNKNOWN;
}

bool code_only_gets_pc(const struct module *module, uint64_t offset, const struct insn *insn)
{
    return module->isa == ISA_X86_32 && insn->class == INSN_CALL &&
           (insn->target == offset + insn->size || thunk_register(module, insn) != OPERAND_UNKNOWN);
}

/* As `lea` of the next instruction, or a push of that. */
static void hide_call(uint8_t number, struct instruction *op, struct operands *operands)
{
    struct operand into = operand_register(number);
    if (number == OPERAND_UNKNOWN)
        into = operand_memory(I386_STACK_POINTER, -(int64_t)sizeof(uint32_t));
    into.size = sizeof(uint32_t);
    into.use = USE_WRITTEN | (number == OPERAND_UNKNOWN ? USE_IMPLICIT | USE_STACK : 0);
    *operands = (struct operands){1,
                                  {into},
                                  .written = 1U << (number == OPERAND_UNKNOWN ? into.base : number),
                                  operand_sum(OPERAND_PC, OPERAND_ABSENT, op->insn.size),
                                  .amount = OPERAND_UNKNOWN};
    op->insn = (struct insn){.size = op->insn.size};
}

bool code_decode_plainly(const struct module *module, uint64_t offset, uint64_t base,
                         struct instruction *op, struct operands *operands)
{
    size_t available = 0;
    const uint8_t *bytes = module_code_at(module, offset, &available);
    if (!instruction_decode(module->isa, bytes, available, base + offset, op, operands))
        return false;
    struct insn insn = {(uint32_t)(op->insn.target - base), op->insn.size, op->insn.class};
    if (code_only_gets_pc(module, offset, &insn))
        hide_call(thunk_register(module, &insn), op, operands);
    return true;
}

/* For an operand that counts from a register. Gives `op` a reference if that is all it adds. */
static bool resolve_base(const struct module *module, uint64_t offset, struct instruction *op,
                         struct known_base *base)
{
    if (!(op->traits & (TRAIT_BASED_ACCESS | TRAIT_BASED_ADDRESS)) ||
        !tracking_find_base(module, offset, base))
        return false;
    if (base->is_alone) {
        op->traits |= op->traits & TRAIT_BASED_ACCESS ? TRAIT_ACCESS : TRAIT_ADDRESS;
        op->reference = (uint32_t)(base->offset + op->displacement);
    }
    return true;
}

bool code_examine_plainly(const struct module *module, uint64_t offset, struct instruction *op)
{
    size_t available;
    const uint8_t *bytes = module_code_at(module, offset, &available);
    if (!bytes ||
        !instruction_examine(module->isa, bytes, available, module->link_base + offset, op))
        return false;
    op->insn.target -= module->link_base;
    op->reference -= module->link_base;
    return true;
}

bool code_examine(const struct module *module, uint64_t offset, struct instruction *op)
{
    if (!code_examine_plainly(module, offset, op))
        return false;
    if (!(op->traits & (TRAIT_ACCESS | TRAIT_ADDRESS)))
        resolve_base(module, offset, op, &(struct known_base){0});
    return true;
}

bool code_describe(const struct module *module, uint64_t offset, uint64_t base,
                   struct instruction *op, struct operands *operands)
{
    if (!code_decode_plainly(module, offset, base, op, operands))
        return false;
    if (module->isa != ISA_X86_32)
        return true;
    struct known_base known = {-module->link_base, OPERAND_ABSENT, true};
    if (op->traits & (TRAIT_ACCESS | TRAIT_ADDRESS))
        op->reference -= module->link_base;
    else if (!resolve_base(module, offset, op, &known))
        return true;
    op->reference += base;
    for (struct operand *at = operands->items; at < operands->items + operands->count; at++) {
        if (at->kind != OPERAND_MEMORY || (at->use & USE_IMPLICIT))
            continue;
        at->index = at->base == known.number ? at->index : at->base;
        at->base = OPERAND_PC;
        at->constant = (int32_t)(known.offset + at->constant - offset);
        if (operands->calculation == CALCULATION_ADDRESS)
            operands->result = operand_sum(at->base, at->index, at->constant);
    }
    return true;
}

/* The entry code, and any function that needs it, adds the distance to the pc. */
static uint64_t search_for_got(const struct module *module, struct range offsets)
{
    for (uint64_t at = offsets.start; at < offsets.end; at++) {
        size_t available;
        const uint8_t *bytes = module_code_at(module, at, &available);
        struct insn call;
        struct instruction op;
        struct operands operands;
        if (*bytes != I386_CALL || !insn_classify(module->isa, bytes, available, at, &call) ||
            thunk_register(module, &call) == OPERAND_UNKNOWN ||
            !code_decode_plainly(module, at + call.size, 0, &op, &operands) ||
            operands.calculation != CALCULATION_ADD || operands.items[1].kind != OPERAND_CONSTANT)
            continue;
        return (uint32_t)(op.pc + operands.items[1].constant);
    }
    return 0;
}

uint64_t code_find_got(const struct module *module)
{
    uint64_t got = elf_dynamic_offset(module, DT_PLTGOT);
    vec_each (segment, &module->segments)
        got = got ?: search_for_got(module, module_segment_code(segment));
    return got ? module->link_base + got : 0;
}
