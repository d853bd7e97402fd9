#include "forkserver/stack/frame.h"

#include <string.h>
#include <xxhash.h>

#include "arch/instruction.h"
#include "forkserver/stack/runtimes.h"
#include "image/code.h"
#include "image/sweep.h"
#include "image/symbols.h"

enum {
    MAX_STEPS = 4096 /* instructions that one question may look at */
};

struct frame frame_at(const struct space *space, uint64_t address)
{
    const struct placement *placement = space_find(space, address);
    if (!placement || !placement->module)
        return (struct frame){.address = address};
    struct frame frame = {address, placement->module, address - placement->base};
    /* Static programs hold their C library. */
    if (!placement->in_scope || frame.offset >= code_runtime_start(frame.module))
        return frame;
    const char *symbol = frame_symbol(&frame);
    enum runtime_part part = symbol ? runtimes_part_of(symbol) : RUNTIME_NONE;
    frame.in_scope = part != RUNTIME_CLOSED;
    frame.is_runtime = part == RUNTIME_OPEN;
    return frame;
}

struct range frame_function(const struct frame *frame)
{
    const struct sweep *sweep;
    const struct range *function = NULL;
    if (frame->module && sweep_get(frame->module, &sweep) >= 0)
        function = sweep_function_at(sweep, frame->offset);
    return function ? *function : (struct range){frame->offset, frame->offset + 1};
}

const char *frame_symbol(const struct frame *frame)
{
    const struct symbol *symbol = frame->module ? symbols_at(frame->module, frame->offset) : NULL;
    return symbol ? symbol->name : NULL;
}

static bool insn_at(const struct module *module, uint64_t offset, struct insn *insn)
{
    return module && code_decode(module, offset, insn);
}

bool frame_insn(const struct frame *frame, struct insn *insn)
{
    return insn_at(frame->module, frame->offset, insn);
}

static bool find_call(const struct frame *frame, enum insn_class class, struct insn *call)
{
    for (unsigned size = 1; size <= INSN_MAX_SIZE; size++)
        if (insn_at(frame->module, frame->offset + 1 - size, call) && call->size == size &&
            call->class == class)
            return true;
    return false;
}

bool frame_ends_call(const struct frame *frame, enum insn_class class)
{
    return find_call(frame, class, &(struct insn){0});
}

bool frame_call_operand(const struct frame *frame, uint64_t *address, bool *is_slot)
{
    struct insn call;
    uint64_t base = frame->address - frame->offset;
    *is_slot = !find_call(frame, INSN_CALL, &call);
    if (!*is_slot) {
        *address = base + call.target;
        return true;
    }
    for (unsigned size = 1; size <= INSN_MAX_SIZE && frame->module; size++) {
        struct instruction op;
        if (code_examine(frame->module, frame->offset + 1 - size, &op) && op.insn.size == size &&
            op.insn.class == INSN_INDIRECT_CALL && op.traits & TRAIT_ACCESS) {
            *address = base + op.reference;
            return true;
        }
    }
    return false;
}

bool frame_calls_runtime(const struct frame *frame)
{
    struct insn call;
    return find_call(frame, INSN_CALL, &call) && (symbols_import_at(frame->module, call.target) ||
                                                  call.target >= code_runtime_start(frame->module));
}

bool frame_function_returns(const struct frame *frame)
{
    struct range function = frame_function(frame);
    struct insn insn;
    uint64_t at = function.start;
    for (unsigned steps = 0; at < function.end; steps++, at += insn.size)
        if (steps == MAX_STEPS || !insn_at(frame->module, at, &insn) || insn.class == INSN_RETURN)
            return true;
    return false;
}

bool frame_callee_returns(const struct frame *frame)
{
    struct insn call;
    return find_call(frame, INSN_CALL, &call) &&
           frame_function_returns(&(struct frame){.module = frame->module, .offset = call.target});
}

bool frame_function_jumps_to(const struct frame *frame, struct range offsets)
{
    struct range function = frame_function(frame);
    struct insn insn;
    uint64_t at = function.start;
    for (unsigned steps = 0;
         at < function.end && steps < MAX_STEPS && insn_at(frame->module, at, &insn);
         steps++, at += insn.size)
        if ((insn.class == INSN_JUMP || insn.class == INSN_CONDITIONAL) &&
            range_holds(offsets, insn.target))
            return true;
    return false;
}

bool frame_loops_blindly(const struct frame *frame)
{
    uint64_t start = frame->offset + 1, at = start;
    struct insn insn;
    for (unsigned steps = 0; steps < MAX_STEPS && insn_at(frame->module, at, &insn); steps++) {
        if (insn.class != INSN_OTHER && insn.class != INSN_JUMP && insn.class != INSN_CALL &&
            insn.class != INSN_INDIRECT_CALL)
            return false;
        at = insn.class == INSN_JUMP ? insn.target : at + insn.size;
        if (at == start)
            return true;
    }
    return false;
}

uint64_t frame_shape(const struct frame *frame)
{
    struct range function = frame_function(frame);
    uint8_t classes[MAX_STEPS];
    size_t count = 0, place = 0;
    struct insn insn;
    for (uint64_t at = function.start;
         at < function.end && count < MAX_STEPS && insn_at(frame->module, at, &insn);
         at += insn.size) {
        place += at <= frame->offset;
        classes[count++] = insn.class;
    }
    return XXH3_64bits_withSeed(classes, count, place);
}
