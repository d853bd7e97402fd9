/* The entry point passes main() as the first argument of its call. libFuzzer's main() passes the
 * harness as the third argument of its only call, and returns. */
#include "forkserver/harness/stripped.h"

#include "image/code.h"
#include "image/elf.h"

enum {
    MOST_STEPS = 32, /* between two transfers of control */
    MAIN_ARGUMENT = 0,
    HARNESS_ARGUMENT = 2,
};

/* Straight code, up to its first transfer of control. */
struct stretch {
    struct instruction last;
    uint64_t argument; /* the offset that is passed then; or 0 */
};

/* Offsets, or 0. */
struct holdings {
    uint64_t registers[REGISTER_COUNT];
    uint64_t stack[HARNESS_ARGUMENT + 1]; /* of 32-bit x86 code, from the top */
};

/* 32-bit code takes it from the GOT. */
static uint64_t offset_loaded(const struct module *module, const struct instruction *op)
{
    uint64_t address;
    if (op->traits & TRAIT_ADDRESS)
        return op->reference - module->link_base;
    if ((op->traits & TRAIT_ACCESS) && module->isa == ISA_X86_32 &&
        elf_read(module, op->reference - module->link_base, sizeof(uint32_t), &address))
        return address - module->link_base;
    return op->traits & TRAIT_CONSTANT && module->link_base ? op->constant - module->link_base : 0;
}

static void follow_stack(struct holdings *holdings, struct stack_effect effect, uint64_t loaded)
{
    uint64_t *stack = holdings->stack;
    size_t slot = effect.place / sizeof(uint32_t);
    if (effect.pushes)
        memmove(stack + 1, stack, sizeof holdings->stack - sizeof *stack);
    if (effect.source && effect.source->kind == OPERAND_REGISTER)
        loaded = holdings->registers[effect.source->base];
    if (effect.stores && slot < COUNT_OF(holdings->stack))
        stack[slot] = loaded;
}

static bool follow(const struct module *module, uint64_t offset, unsigned argument,
                   struct stretch *stretch)
{
    struct instruction *op = &stretch->last;
    struct holdings holdings = {0};
    uint8_t holder = isa_argument_register(module->isa, argument);
    for (unsigned step = 0; step < MOST_STEPS; step++, offset += op->insn.size) {
        struct operands operands;
        if (!code_describe(module, offset, module->link_base, op, &operands))
            return false;
        stretch->argument =
            holder == OPERAND_UNKNOWN ? holdings.stack[argument] : holdings.registers[holder];
        if (op->insn.class != INSN_OTHER)
            return true;
        if (holder == OPERAND_UNKNOWN)
            follow_stack(&holdings, instruction_stack_effect(op, &operands),
                         offset_loaded(module, op));
        for (uint32_t left = operands.written; left; left &= left - 1)
            holdings.registers[__builtin_ctz(left)] = offset_loaded(module, op);
    }
    return false;
}

static bool passes_code(const struct module *module, const struct stretch *stretch)
{
    return insn_may_resume(&stretch->last.insn) && stretch->argument &&
           module_is_code(module, stretch->argument);
}

bool stripped_find_harness(const struct module *module, uint64_t *offset)
{
    struct stretch start, call, rest;
    if (!follow(module, module->entry, MAIN_ARGUMENT, &start) || !passes_code(module, &start) ||
        !follow(module, start.argument, HARNESS_ARGUMENT, &call) || !passes_code(module, &call))
        return false;
    *offset = call.argument;
    return follow(module, instruction_next(&call.last) - module->link_base, 0, &rest) &&
           rest.last.insn.class == INSN_RETURN;
}
