/* The entry point passes main() as the first argument of its call. libFuzzer's main() passes the
 * harness as the third argument of its only call, and returns. */
#include "forkserver/harness/stripped.h"

#include "image/discovery.h"

enum {
    MOST_STEPS = 32, /* between two transfers of control */
    MAIN_ARGUMENT = 0,
    HARNESS_ARGUMENT = 2,
};

/* Straight code, up to its first transfer of control. */
struct stretch {
    struct instruction last;
    uint64_t argument; /* the offset that is in the register then; or 0 */
};

static uint64_t offset_loaded(const struct module *module, const struct instruction *op)
{
    if (op->traits & TRAIT_ADDRESS)
        return op->reference - module->link_base;
    return op->traits & TRAIT_CONSTANT && module->link_base ? op->constant - module->link_base : 0;
}

static bool follow(const struct module *module, uint64_t offset, unsigned argument,
                   struct stretch *stretch)
{
    struct instruction *op = &stretch->last;
    uint32_t wanted = 1U << isa_argument_register(module->isa, argument);
    stretch->argument = 0;
    for (unsigned step = 0; step < MOST_STEPS; step++, offset += op->insn.size) {
        struct operands operands;
        size_t available;
        const uint8_t *bytes = module_code_at(module, offset, &available);
        if (!bytes || !instruction_decode(module->isa, bytes, available, module->link_base + offset,
                                          op, &operands))
            return false;
        if (op->insn.class != INSN_OTHER)
            return true;
        if (operands.written & wanted)
            stretch->argument = offset_loaded(module, op);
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
