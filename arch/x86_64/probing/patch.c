/* A jump takes five bytes, and `syscall` has two. Mostly a `mov eax, NUMBER` comes before it, whose
 * place will do. Otherwise the jump runs on into the next instruction, and the stub is placed so
 * that the byte of the distance which falls on that instruction's start is an int3. */
#include <string.h>

#include "arch/patching.h"
#include "arch/x86_64/codegen/emit.h"
#include "arch/x86_64/segments.h"

enum {
    JUMP_SIZE = 5
};

bool patching_needs_room(void)
{
    return true;
}

static bool decode(const struct code_window *code, uint64_t pc, struct instruction *op)
{
    return range_holds(code->addresses, pc) &&
           instruction_decode(code->isa, code->bytes + (pc - code->addresses.start),
                              code->addresses.end - pc, pc, op, NULL);
}

static bool is_movable(const struct instruction *op)
{
    return op->insn.class == INSN_OTHER &&
           (op->form.operation == OPERATION_OTHER || op->form.operation == OPERATION_NOP);
}

static bool replace_previous(struct emitter *out, const struct call_site *site, struct patch *patch)
{
    struct instruction op;
    *patch = (struct patch){site->previous};
    if (!decode(&site->code, site->previous, &op) || !is_movable(&op) ||
        instruction_next(&op) != site->pc ||
        !probing_make_jump(out->isa, op.pc, op.insn.size, out->address, &patch->jump))
        return false;
    codegen_point(out, op.pc, 0);
    codegen_copy(out, &op);
    codegen_point(out, site->pc, 0);
    codegen_exit(out, EXIT_SYSCALL, site->pc);
    return true;
}

/* What has to be left out before the stub, for that byte of the distance to be an int3. */
static uint64_t gap_before(uint64_t distance, unsigned byte)
{
    uint64_t unit = 1ULL << 8 * byte, wanted = *host_breakpoint() * unit;
    return (uint8_t)(distance / unit) == *host_breakpoint() ? 0 : (wanted - distance) % (unit << 8);
}

static bool cover_next(struct emitter *out, const struct call_site *site, struct patch *patch)
{
    struct instruction op;
    if (!decode(&site->code, site->pc + CPU_SYSCALL_SIZE, &op) || !is_movable(&op))
        return false;
    /* A prefix moves the lowest byte there, which keeps the stubs close together. */
    size_t room = CPU_SYSCALL_SIZE + op.insn.size, prefix = room > JUMP_SIZE;
    uint64_t jump = site->pc + prefix, gap = gap_before(out->address - jump - JUMP_SIZE, !prefix);
    *patch = (struct patch){site->pc, .covered = op.pc};
    if (gap > (size_t)(out->end - out->cursor) ||
        !probing_make_jump(out->isa, jump, room - prefix, out->address + gap, &patch->jump))
        return false;
    memmove(patch->jump.bytes + prefix, patch->jump.bytes, JUMP_SIZE);
    memset(patch->jump.bytes, PREFIX_DS, prefix);
    patch->jump.size += prefix;
    out->cursor += gap;
    out->address += gap;
    codegen_point(out, site->pc, 0);
    codegen_callout(out, EXIT_SYSCALL, site->pc, 0);
    patch->covered_copy = out->address;
    codegen_point(out, op.pc, 0);
    codegen_copy(out, &op);
    codegen_point(out, instruction_next(&op), 0);
    emit_jmp_absolute(out, instruction_next(&op));
    return true;
}

bool patching_emit(struct emitter *out, const struct call_site *site, struct patch *patch)
{
    struct instruction op;
    return decode(&site->code, site->pc, &op) && op.form.operation == OPERATION_SYSCALL &&
           op.insn.size == CPU_SYSCALL_SIZE &&
           (replace_previous(out, site, patch) || cover_next(out, site, patch));
}
