#include "probes/clobbers.h"

#include "image/sweep.h"

enum {
    MAX_FUNCTIONS = 64
};

struct search {
    const struct module *module;
    const struct sweep *sweep;
    struct clobbers *clobbers;
    const struct range *functions[MAX_FUNCTIONS];
    size_t count;
};

static bool add_function(struct search *search, uint64_t offset)
{
    const struct range *function = sweep_function_at(search->sweep, offset);
    for (size_t i = 0; i < search->count; i++)
        if (search->functions[i] == function)
            return true;
    size_t available;
    const uint8_t *bytes = module_code_at(search->module, offset, &available);
    if (!function || !bytes || search->count == MAX_FUNCTIONS ||
        insn_find_stub_slot(search->module->isa, bytes, available, offset, 0, &(uint64_t){0}))
        return false;
    search->functions[search->count++] = function;
    return true;
}

static bool add_instruction(struct search *search, uint64_t offset)
{
    struct clobbers *clobbers = search->clobbers;
    struct instruction op;
    struct operands operands;
    size_t available;
    const uint8_t *bytes = module_code_at(search->module, offset, &available);
    if (!bytes ||
        !instruction_decode(search->module->isa, bytes, available, offset, &op, &operands) ||
        op.insn.class == INSN_INDIRECT_CALL)
        return false;
    /* A switch, or else a tail call. */
    clobbers->has_unknown_result |=
        op.insn.class == INSN_INDIRECT_JUMP || op.insn.class == INSN_FAR;
    clobbers->general |= operands.written;
    for (const struct operand *operand = operands.items; operand < operands.items + operands.count;
         operand++) {
        if (!(operand->use & USE_WRITTEN))
            continue;
        if (operand->kind == OPERAND_VECTOR)
            clobbers->vectors |= 1U << operand->base % REGISTER_COUNT;
        clobbers->writes_others |= operand->kind == OPERAND_NONE;
    }
    return !insn_is_direct(&op.insn) || add_function(search, op.insn.target);
}

bool clobbers_find(const struct module *module, uint64_t offset, struct clobbers *clobbers)
{
    struct search search = {module, .clobbers = clobbers};
    *clobbers = (struct clobbers){0};
    if (sweep_get(module, &search.sweep) < 0 || !add_function(&search, offset))
        return false;
    for (size_t i = 0; i < search.count; i++)
        for (uint64_t at = search.functions[i]->start; at < search.functions[i]->end; at++)
            if (sweep_is_instruction(search.sweep, at) && !add_instruction(&search, at))
                return false;
    return true;
}
