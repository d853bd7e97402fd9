#include "forkserver/teardown/flow.h"

#include <string.h>

#include "arch/instruction.h"
#include "base/text.h"
#include "image/code.h"
#include "image/sweep.h"
#include "image/symbols.h"

enum {
    MAX_STEPS = 1024 /* instructions that may follow a call */
};

struct walk {
    const struct module *module;
    const struct table *weights;
    uint64_t reached[MAX_STEPS];
    size_t count;
};

uint64_t flow_call_site(const struct frame *frame)
{
    struct insn insn;
    uint64_t at = frame_function(frame).start;
    for (; at <= frame->offset && code_decode(frame->module, at, &insn); at += insn.size)
        if (at + insn.size == frame->offset + 1)
            return insn.class == INSN_CALL || insn.class == INSN_INDIRECT_CALL ? at : 0;
    return 0;
}

static bool decode(const struct module *module, uint64_t offset, struct instruction *op,
                   struct operands *operands)
{
    return code_describe(module, offset, 0, op, operands);
}

bool flow_is_only_caller(const struct frame *frame, const struct frame *callee)
{
    const struct module *module = frame->module;
    const struct sweep *sweep;
    struct insn insn;
    uint64_t site = flow_call_site(frame), entry = frame_function(callee).start;
    if (callee->module != module || !site || !code_decode(module, site, &insn) ||
        insn.target != entry || sweep_get(module, &sweep) < 0)
        return false;
    for (uint64_t at = sweep->code.start; at < sweep->code.end; at++)
        if (at != site && sweep_is_instruction(sweep, at) && code_decode(module, at, &insn) &&
            insn.target == entry)
            return false;
    return true;
}

bool flow_only_passes_on(const struct frame *frame)
{
    struct instruction op;
    struct operands operands;
    uint8_t holder = isa_argument_register(frame->module->isa, 0);
    uint32_t argument = holder == OPERAND_UNKNOWN ? 0 : 1U << holder;
    uint64_t site = flow_call_site(frame);
    for (uint64_t at = frame_function(frame).start; at < site; at = instruction_next(&op))
        if (!decode(frame->module, at, &op, &operands) || op.insn.class != INSN_OTHER ||
            operands.written & argument)
            return false;
    return site != 0;
}

/* These need not have freed anything in the rehearsal. */
static bool is_harmless(const char *callee)
{
    static const char *const names[] = {
        "free",   "close", "fclose",           "fflush",
        "ferror", "exit",  "__stack_chk_fail", "__stack_chk_fail_local"};
    for (size_t i = 0; callee && i < COUNT_OF(names); i++)
        if (strcmp(callee, names[i]) == 0)
            return true;
    /* The forms of C++'s delete. */
    return callee && (text_starts_with(callee, "_ZdlPv") || text_starts_with(callee, "_ZdaPv"));
}

/* Teardown handles pointers, and a parser bytes. */
static bool reads_byte(const struct operands *operands)
{
    for (size_t i = 0; i < operands->count; i++) {
        const struct operand *operand = &operands->items[i];
        if (operand->kind == OPERAND_MEMORY && operand->use & USE_READ && operand->size == 1)
            return true;
    }
    return false;
}

/* Of a direct call, the callee's own instructions. Those of an import are just a jump. */
static bool callee_reads_byte(const struct module *module, const struct insn *call)
{
    struct instruction op;
    struct operands operands;
    if (call->class != INSN_CALL || is_harmless(code_callee_name(module, call->target)))
        return false;
    struct range body = frame_function(&(struct frame){.module = module, .offset = call->target});
    for (uint64_t at = call->target; at < body.end; at = instruction_next(&op))
        if (!decode(module, at, &op, &operands) || reads_byte(&operands))
            return true;
    return false;
}

static bool reach(struct walk *walk, uint64_t offset)
{
    for (size_t i = 0; i < walk->count; i++)
        if (walk->reached[i] == offset)
            return true;
    if (walk->count == MAX_STEPS)
        return false;
    walk->reached[walk->count++] = offset;
    return true;
}

static bool step_over_call(struct walk *walk, const struct instruction *op)
{
    const uint64_t *weight = table_find(walk->weights, instruction_next(op), 0);
    bool is_direct = op->insn.class == INSN_CALL;
    const char *callee = is_direct ? code_callee_name(walk->module, op->insn.target)
                                   : symbols_import_at(walk->module, op->reference);
    bool frees = weight && (int64_t)*weight > 0;
    if (!(frees || is_harmless(callee)) || callee_reads_byte(walk->module, &op->insn))
        return false;
    return code_callee_exits(walk->module, is_direct ? op->insn.target : op->reference) ||
           reach(walk, instruction_next(op));
}

/* False if the instruction may be real work. A tail call is walked like any other jump. */
static bool step(struct walk *walk, uint64_t offset)
{
    struct instruction op;
    struct operands operands;
    if (!decode(walk->module, offset, &op, &operands) || reads_byte(&operands))
        return false;
    switch (op.insn.class) {
    case INSN_OTHER:
        return reach(walk, instruction_next(&op));
    case INSN_CONDITIONAL:
        return reach(walk, instruction_next(&op)) && reach(walk, op.insn.target);
    case INSN_JUMP:
        return is_harmless(code_callee_name(walk->module, op.insn.target)) ||
               reach(walk, op.insn.target);
    case INSN_CALL:
    case INSN_INDIRECT_CALL:
        return step_over_call(walk, &op);
    default:
        return op.insn.class == INSN_RETURN;
    }
}

bool flow_callee_may_parse(const struct module *module, uint64_t site)
{
    struct insn call;
    return !code_decode(module, site, &call) || callee_reads_byte(module, &call);
}

bool flow_only_cleans_up(const struct frame *frame, const struct table *weights)
{
    uint64_t site = flow_call_site(frame);
    struct walk walk = {frame->module, weights, {frame->offset + 1}, 1};
    if (!site)
        return false;
    for (size_t i = 0; i < walk.count; i++)
        if (walk.reached[i] == site || !step(&walk, walk.reached[i]))
            return false;
    return true;
}
