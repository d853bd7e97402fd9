/* Code that stands in for one instruction of native code. It needs no thread block, but for a
 * system call and for data that is out of reach. */
#include <string.h>

#include "arch/probing.h"
#include "arch/x86_64/codegen/emit.h"

enum {
    MODRM_REG_MASK = 0x38,
    MODRM_PUSH = 6 << 3,
    JUMP_SIZE = 5,
};

static void store_address(struct emitter *out, int32_t stack_offset, uint64_t address)
{
    emit_store_immediate(out, memory_at(X86_RSP, stack_offset), (int32_t)address, 4);
    if (!emit_is_32_bit(out))
        emit_store_immediate(out, memory_at(X86_RSP, stack_offset + 4), (int32_t)(address >> 32),
                             4);
}

/* An indirect branch and a push differ in three bits, and read their operand alike. */
static void push_destination(struct emitter *out, const struct instruction *op)
{
    uint8_t bytes[INSN_MAX_SIZE];
    memcpy(bytes, op->bytes, op->insn.size);
    bytes[op->form.modrm_offset] = (bytes[op->form.modrm_offset] & ~MODRM_REG_MASK) | MODRM_PUSH;
    struct instruction push = *op;
    push.bytes = bytes;
    codegen_copy(out, &push);
}

static void step_call(struct emitter *out, const struct instruction *op)
{
    emit_push_memory(out, memory_at(X86_RSP, -emit_word_size(out)));
    store_address(out, 0, instruction_next(op));
    emit_jmp_absolute(out, op->insn.target);
}

static void step_indirect_call(struct emitter *out, const struct instruction *op)
{
    push_destination(out, op);
    codegen_point(out, op->pc, POINT_PARTIAL);
    emit_push_memory(out, memory_at(X86_RSP, 0));
    store_address(out, emit_word_size(out), instruction_next(op));
    emit_ret(out, 0);
}

/* A copy of a slot's address would need a register, which a jump could not give back. */
static void step_jump_by_slot(struct emitter *out, const struct instruction *op)
{
    emit_lea(out, X86_RSP, memory_at(X86_RSP, -CPU_RED_ZONE), 8);
    codegen_point(out, op->pc, POINT_PARTIAL);
    push_destination(out, op);
    emit_ret(out, CPU_RED_ZONE);
}

static void step_conditional(struct emitter *out, const struct instruction *op)
{
    struct branch taken = codegen_conditional(out, op);
    emit_jmp_absolute(out, instruction_next(op));
    codegen_link(taken, out->address);
    emit_jmp_absolute(out, op->insn.target);
}

bool probing_emit_step(struct emitter *out, const struct code_window *code, uint64_t pc,
                       UNUSED bool is_traced)
{
    struct instruction op;
    if (!range_holds(code->addresses, pc) ||
        !instruction_decode(code->isa, code->bytes + (pc - code->addresses.start),
                            code->addresses.end - pc, pc, &op, NULL))
        return false;
    /* The probe has run, so a signal waits until the instruction has too. */
    codegen_point(out, op.pc, POINT_PARTIAL);
    if (op.form.operation == OPERATION_SYSCALL) {
        /* A copy would leave its own address in rcx. */
        codegen_exit(out, EXIT_SYSCALL, pc);
    } else if (op.insn.class == INSN_CONDITIONAL) {
        step_conditional(out, &op);
    } else if (op.insn.class == INSN_JUMP) {
        emit_jmp_absolute(out, op.insn.target);
    } else if (op.insn.class == INSN_CALL) {
        step_call(out, &op);
    } else if (op.insn.class == INSN_INDIRECT_CALL) {
        step_indirect_call(out, &op);
    } else if (op.insn.class == INSN_INDIRECT_JUMP && op.form.relative_offset) {
        step_jump_by_slot(out, &op);
    } else {
        codegen_copy(out, &op);
        emit_jmp_absolute(out, instruction_next(&op));
    }
    return true;
}

void probing_emit_callout(struct emitter *out, uint64_t pc, uint32_t site, uint64_t gate)
{
    codegen_point(out, pc, 0);
    codegen_save(out, SCRATCH_FIRST);
    emit_constant(out, FIRST, gate);
    emit_load(out, FIRST, memory_at(FIRST, 0), 1);
    struct branch closed = emit_jmp_later_unless_rcx_zero(out);
    codegen_restore(out, SCRATCH_FIRST);
    codegen_callout(out, EXIT_PROBE, pc, site);
    codegen_link(closed, out->address);
    codegen_restore(out, SCRATCH_FIRST);
}

void codegen_probe(struct emitter *out, uint64_t pc, uint32_t site, uint64_t gate)
{
    probing_emit_callout(out, pc, site, gate);
}

bool probing_make_jump(enum isa isa, uint64_t pc, size_t room, uint64_t destination,
                       struct host_code *jump)
{
    bool reaches = isa == ISA_X86_32 || fits_32_bits((int64_t)(destination - pc - JUMP_SIZE));
    if (room < JUMP_SIZE || !reaches)
        return false;
    /* At an aligned address, so that it gets no padding. */
    struct emitter out = {jump->bytes, jump->bytes + sizeof jump->bytes};
    codegen_link(codegen_jump(&out), destination - pc);
    jump->size = JUMP_SIZE;
    return true;
}

bool probing_make_entry_jump(const struct code_window *code, uint64_t pc, uint64_t destination,
                             struct host_code *jump)
{
    return probing_make_jump(code->isa, pc, JUMP_SIZE, destination, jump);
}

bool probing_emit_original(struct emitter *out, const struct code_window *code, uint64_t pc,
                           uint64_t end, bool is_traced)
{
    struct instruction op;
    while (instruction_decode(code->isa, code->bytes + (pc - code->addresses.start),
                              code->addresses.end - pc, pc, &op, NULL) &&
           instruction_next(&op) < end) {
        codegen_point(out, pc, POINT_PARTIAL);
        codegen_copy(out, &op);
        pc = instruction_next(&op);
    }
    return probing_emit_step(out, code, pc, is_traced);
}
