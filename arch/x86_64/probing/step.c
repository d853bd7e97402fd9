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
    emit_store_immediate(out, memory_at(X86_RSP, stack_offset + 4), (int32_t)(address >> 32), 4);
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
    emit_push_memory(out, memory_at(X86_RSP, -8));
    store_address(out, 0, instruction_next(op));
    emit_jmp_absolute(out, op->insn.target);
}

static void step_indirect_call(struct emitter *out, const struct instruction *op)
{
    push_destination(out, op);
    codegen_point(out, op->pc, POINT_PARTIAL);
    emit_push_memory(out, memory_at(X86_RSP, 0));
    store_address(out, 8, instruction_next(op));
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
        !instruction_decode(host_isa(), code->bytes + (pc - code->addresses.start),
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

bool probing_make_jump(uint64_t pc, size_t room, uint64_t destination, struct host_code *jump)
{
    if (room < JUMP_SIZE || !fits_32_bits((int64_t)(destination - pc - JUMP_SIZE)))
        return false;
    /* At an aligned address, so that it gets no padding. */
    struct emitter out = {jump->bytes, jump->bytes + sizeof jump->bytes};
    codegen_link(codegen_jump(&out), destination - pc);
    jump->size = JUMP_SIZE;
    return true;
}

bool probing_make_entry_jump(UNUSED const struct code_window *code, uint64_t pc,
                             uint64_t destination, struct host_code *jump)
{
    return probing_make_jump(pc, JUMP_SIZE, destination, jump);
}

bool probing_emit_original(struct emitter *out, const struct code_window *code, uint64_t pc,
                           uint64_t end, bool is_traced)
{
    struct instruction op;
    while (instruction_decode(host_isa(), code->bytes + (pc - code->addresses.start),
                              code->addresses.end - pc, pc, &op, NULL) &&
           instruction_next(&op) < end) {
        codegen_point(out, pc, POINT_PARTIAL);
        codegen_copy(out, &op);
        pc = instruction_next(&op);
    }
    return probing_emit_step(out, code, pc, is_traced);
}

void probing_emit_far_jump(struct emitter *out, uint64_t destination)
{
    emit_jmp_absolute(out, destination);
}

/* No call takes an argument in r11, or preserves it. */
void probing_emit_slot_jump(struct emitter *out, uint64_t slot)
{
    emit_constant(out, X86_R11, slot);
    emit_jmp_memory(out, memory_at(X86_R11, 0));
}

void probing_emit_return(struct emitter *out, uint64_t value)
{
    emit_constant(out, X86_RAX, value);
    emit_ret(out, 0);
}

void probing_emit_resolver(struct emitter *out, uint64_t original, uint64_t slot, uint64_t value)
{
    static const uint8_t call_rax[] = {0xff, 0xd0};
    emit_lea(out, X86_RSP, memory_at(X86_RSP, -CPU_ENTRY_MISALIGNMENT), 8);
    emit_constant(out, X86_RAX, original);
    emit_bytes(out, call_rax, sizeof call_rax);
    emit_lea(out, X86_RSP, memory_at(X86_RSP, CPU_ENTRY_MISALIGNMENT), 8);
    emit_constant(out, X86_RCX, slot);
    emit_store(out, memory_at(X86_RCX, 0), X86_RAX, 8);
    probing_emit_return(out, value);
}

enum {
    VECTOR_COUNT = 16,
    GENERAL_AREA = 8 * X86_REGISTER_COUNT,
    OPCODE_LOAD_VECTOR = 0x10,
    OPCODE_STORE_VECTOR = 0x11,
};

/* To or from their places below rbp. */
static void move_registers(struct emitter *out, uint32_t general, uint32_t vectors, bool saves)
{
    for (int reg = 0; reg < X86_REGISTER_COUNT; reg++) {
        struct memory place = memory_at(X86_RBP, -8 * (reg + 1));
        if ((general >> reg & 1) && saves)
            emit_store(out, place, reg, 8);
        else if (general >> reg & 1)
            emit_load(out, reg, place, 8);
    }
    for (int reg = 0; reg < VECTOR_COUNT; reg++) {
        int32_t displacement = -GENERAL_AREA - 16 * (reg + 1);
        const uint8_t movups[] = {0x40 | reg >> 3 << 2, 0x0f,
                                  saves ? OPCODE_STORE_VECTOR : OPCODE_LOAD_VECTOR,
                                  0x80 | (reg & 7) << 3 | X86_RBP};
        if (!(vectors >> reg & 1))
            continue;
        emit_bytes(out, movups, sizeof movups);
        emit_bytes(out, &displacement, sizeof displacement);
    }
}

/* Such a caller need not have aligned the stack either. */
void probing_emit_guarded_call(struct emitter *out, uint64_t destination, struct clobbers clobbers)
{
    static const uint8_t push_rbp[] = {0x55}, align_rsp[] = {0x48, 0x83, 0xe4, 0xf0},
                         call_r11[] = {0x41, 0xff, 0xd3}, leave[] = {0xc9};
    uint32_t general = ~clobbers.general & ~isa_preserved_registers(ISA_X86_64) & ~(1U << X86_RSP);
    uint32_t vectors = ~clobbers.vectors;
    if (clobbers.has_unknown_result) {
        general &= ~(1U << X86_RAX | 1U << X86_RDX);
        vectors &= ~3U;
    }
    emit_bytes(out, push_rbp, sizeof push_rbp);
    emit_move(out, X86_RBP, X86_RSP);
    emit_lea(out, X86_RSP,
             memory_at(X86_RSP, -GENERAL_AREA - 16 * VECTOR_COUNT - 8 * PROBING_STACK_ARGUMENTS),
             8);
    emit_bytes(out, align_rsp, sizeof align_rsp);
    move_registers(out, general, vectors, true);
    for (int word = 0; word < PROBING_STACK_ARGUMENTS; word++) {
        emit_load(out, X86_R11, memory_at(X86_RBP, 16 + 8 * word), 8);
        emit_store(out, memory_at(X86_RSP, 8 * word), X86_R11, 8);
    }
    emit_constant(out, X86_R11, destination);
    emit_bytes(out, call_r11, sizeof call_r11);
    move_registers(out, general, vectors, false);
    emit_bytes(out, leave, sizeof leave);
    emit_ret(out, 0);
}
