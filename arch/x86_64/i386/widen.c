/* 64-bit code for 32-bit instructions. The program's registers stay where they are, with zeros in
 * their upper halves. Its stack holds just what it would natively, even below esp. */
#include "arch/x86_64/i386/widen.h"

#include <asm/hwcap2.h>
#include <string.h>
#include <sys/auxv.h>

#include "arch/x86_64/i386/widening.h"

/* The agent keeps the last two; the others hold nothing from one instruction to the next. */
enum {
    VALUE = X86_R8,
    OFFSET = X86_R9,
    TLS = X86_R10,
    PROGRAM_SP = X86_R12, /* during a call or a return */
    AGENT_SP = X86_R13,
    PROGRAM_FS = X86_R15,
};

enum {
    WORD = sizeof(uint32_t),
    REX_XB = 0x43,
    OPCODE_PUSH = 0x50,
    OPCODE_PUSH_WORD = 0x68,
    OPCODE_PUSH_BYTE = 0x6a,
    OPCODE_LOAD = 0x8b,
    MODRM_REG_MASK = 0x38,
    MOD_REGISTER = 3,
    RM_SIB = 4,
    RM_ABSOLUTE = 5,
    FAR_JUMP_SIZE = 7,
};

static void copy_register(struct emitter *out, int into, int from)
{
    emit_movzx(out, into, from, WORD);
}

static void move_stack_pointer(struct emitter *out, int distance)
{
    emit_lea(out, X86_RSP, memory_at(X86_RSP, distance), WORD);
}

/* What follows may fault, and nothing of the program's has changed yet. */
static void allow_fault(struct emitter *out, const struct instruction *op)
{
    codegen_point(out, op->pc, POINT_PARTIAL);
}

/* ---- 32-bit mode ---- */

void widen_change_to_64_bits(struct emitter *out)
{
    struct branch branch = emit_jmp_to_64_bits(out);
    codegen_link(branch, out->address);
}

static void run_in_32_bits(struct emitter *out, const struct instruction *op)
{
    static const uint8_t load_fs[] = {0x41, 0x8e, 0xe0 | (PROGRAM_FS & 7)};
    static const uint8_t store_fs[] = {0x41, 0x8c, 0xe0 | (PROGRAM_FS & 7)};
    static const uint8_t load_head[] = {0x41, 0x8e, 0xe0 | (VALUE & 7)};
    bool uses_fs = op->form.widening == WIDEN_USES_FS;
    if (uses_fs)
        emit_bytes(out, load_fs, sizeof load_fs);
    emit_change_to_32_bits(out);
    allow_fault(out, op);
    emit_bytes(out, op->bytes, op->insn.size);
    /* A trap comes after its instruction. */
    if (op->insn.class == INSN_FAR)
        codegen_point(out, instruction_next(op), 0);
    widen_change_to_64_bits(out);
    if (!uses_fs)
        return;
    emit_bytes(out, store_fs, sizeof store_fs);
    emit_constant(out, VALUE, SEGMENT_HEAD);
    emit_bytes(out, load_head, sizeof load_head);
}

/* The agent steps a thread to the next instruction while a signal waits. A program that steps
 * itself runs no translations. */
static void hide_trap_flag(struct emitter *out)
{
    static const uint8_t clear_bit_8_on_stack[] = {0x80, 0x64, 0x24, 0x01, 0xfe};
    codegen_save(out, SCRATCH_FLAGS);
    emit_bytes(out, clear_bit_8_on_stack, sizeof clear_bit_8_on_stack);
    codegen_restore(out, SCRATCH_FLAGS);
}

/* ---- Operands ---- */

static int32_t signed_at(const uint8_t *bytes, size_t size)
{
    int32_t value = 0;
    memcpy(&value, bytes, size);
    return size == 1 ? (int8_t)value : value;
}

/* Of a ModRM byte that names memory. Gives what follows the displacement. */
static const uint8_t *read_address(const uint8_t *at, struct memory *memory)
{
    unsigned mod = *at >> 6, base = *at++ & 7;
    *memory = memory_at(NO_REGISTER, 0);
    if (base == RM_SIB) {
        int index = *at >> 3 & 7;
        memory->index = index == RM_SIB ? NO_REGISTER : index;
        memory->scale = 1U << (*at >> 6);
        base = *at++ & 7;
    }
    bool has_base = mod || base != RM_ABSOLUTE;
    size_t size = has_base && mod < 2 ? mod : WORD;
    memory->base = has_base ? (int)base : NO_REGISTER;
    memory->displacement = signed_at(at, size);
    return at + size;
}

/* Where the CPU may not tell the base, the ABI has it in the first word. */
static struct memory add_tls(struct emitter *out, const struct instruction *op,
                             struct memory memory)
{
    static const uint8_t rdgsbase[] = {0xf3, 0x41, 0x0f, 0xae, 0xc8 | (TLS & 7)};
    emit_lea(out, OFFSET, memory, WORD);
    if (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) {
        emit_bytes(out, rdgsbase, sizeof rdgsbase);
    } else {
        allow_fault(out, op);
        emit_bytes(out, &(uint8_t){PREFIX_GS}, 1);
        emit_load(out, TLS, memory_at(NO_REGISTER, 0), WORD);
    }
    allow_fault(out, op);
    return memory_indexed(TLS, OFFSET, 1, 0);
}

static void load_operand(struct emitter *out, const struct instruction *op, int into)
{
    const uint8_t *modrm = op->bytes + op->form.modrm_offset;
    struct memory memory;
    if (*modrm >> 6 == MOD_REGISTER) {
        copy_register(out, into, *modrm & 7);
        return;
    }
    read_address(modrm, &memory);
    if (widening_prefixes(op).segment == PREFIX_GS)
        memory = add_tls(out, op, memory);
    emit_load(out, into, memory, WORD);
}

static void copy_with_tls(struct emitter *out, const struct instruction *op)
{
    const uint8_t *modrm = op->bytes + op->form.modrm_offset, *end = op->bytes + op->insn.size;
    const uint8_t *opcode = op->bytes + widening_prefixes(op).count;
    struct memory memory;
    const uint8_t *immediate = read_address(modrm, &memory);
    add_tls(out, op, memory);
    emit_bytes(out, &(uint8_t){PREFIX_ADDRESS_SIZE}, 1);
    for (const uint8_t *prefix = op->bytes; prefix < opcode; prefix++)
        emit_bytes(out, prefix, *prefix != PREFIX_FS && *prefix != PREFIX_GS);
    emit_bytes(out, &(uint8_t){REX_XB}, 1);
    emit_bytes(out, opcode, modrm - opcode);
    const uint8_t address[] = {(*modrm & MODRM_REG_MASK) | RM_SIB, (OFFSET & 7) << 3 | (TLS & 7)};
    emit_bytes(out, address, sizeof address);
    emit_bytes(out, immediate, end - immediate);
}

/* ---- Instructions ---- */

static void push(struct emitter *out, const struct instruction *op)
{
    const uint8_t *opcode = op->bytes + widening_prefixes(op).count;
    struct memory slot = memory_at(X86_RSP, -WORD);
    if ((*opcode & ~7) == OPCODE_PUSH) {
        emit_store(out, slot, *opcode & 7, WORD);
    } else if (*opcode == OPCODE_PUSH_WORD || *opcode == OPCODE_PUSH_BYTE) {
        emit_store_immediate(out, slot,
                             signed_at(opcode + 1, *opcode == OPCODE_PUSH_BYTE ? 1 : WORD), WORD);
    } else {
        load_operand(out, op, VALUE);
        allow_fault(out, op);
        emit_store(out, slot, VALUE, WORD);
    }
    move_stack_pointer(out, -WORD);
}

void widen_copy(struct emitter *out, const struct instruction *op)
{
    uint8_t bytes[WIDENED_CAPACITY];
    switch (op->form.widening) {
    case WIDEN_IN_PLACE:
        emit_bytes(out, bytes, widening_rewrite(op, bytes));
        break;
    case WIDEN_TLS:
        copy_with_tls(out, op);
        break;
    case WIDEN_PUSH:
        push(out, op);
        break;
    case WIDEN_POP:
        emit_load(out, op->bytes[op->insn.size - 1] & 7, memory_at(X86_RSP, 0), WORD);
        move_stack_pointer(out, WORD);
        break;
    case WIDEN_LEAVE:
        emit_load(out, VALUE, memory_at(X86_RBP, 0), WORD);
        emit_lea(out, X86_RSP, memory_at(X86_RBP, WORD), WORD);
        copy_register(out, X86_RBP, VALUE);
        break;
    case WIDEN_PUSH_FLAGS:
        run_in_32_bits(out, op);
        hide_trap_flag(out);
        break;
    case WIDEN_INVALID:
        codegen_invalid(out);
        break;
    default:
        run_in_32_bits(out, op);
    }
}

struct branch widen_loop(struct emitter *out, const struct instruction *op)
{
    const uint8_t bytes[] = {PREFIX_ADDRESS_SIZE, op->bytes[op->form.opcode_offset], FAR_JUMP_SIZE};
    if (!widening_prefixes(op).has_address_size)
        return emit_short_branch(out, bytes, sizeof bytes - 1);
    /* Only 32-bit mode can count in cx. */
    emit_change_to_32_bits(out);
    emit_bytes(out, bytes, sizeof bytes);
    struct branch not_taken = emit_jmp_to_64_bits(out);
    widen_change_to_64_bits(out);
    struct branch taken = codegen_jump(out);
    codegen_link(not_taken, out->address);
    return taken;
}

/* The branch becomes a load of its operand. */
static void load_target_in_32_bits(struct emitter *out, const struct instruction *op)
{
    uint8_t bytes[INSN_MAX_SIZE], modrm = op->form.modrm_offset;
    struct instruction load = *op;
    memcpy(bytes, op->bytes, op->insn.size);
    bytes[modrm - 1] = OPCODE_LOAD;
    bytes[modrm] = (bytes[modrm] & ~MODRM_REG_MASK) | FIRST << 3;
    load.bytes = bytes;
    run_in_32_bits(out, &load);
    copy_register(out, SECOND, FIRST);
}

void widen_load_target(struct emitter *out, const struct instruction *op)
{
    struct prefixes prefixes = widening_prefixes(op);
    allow_fault(out, op);
    if (prefixes.has_address_size || prefixes.segment == PREFIX_FS)
        load_target_in_32_bits(out, op);
    else
        load_operand(out, op, SECOND);
    if (prefixes.has_operand_size)
        emit_movzx(out, SECOND, SECOND, sizeof(uint16_t));
}

static int return_address_size(const struct instruction *op)
{
    return widening_prefixes(op).has_operand_size ? sizeof(uint16_t) : WORD;
}

static void push_return(struct emitter *out, const struct instruction *op, int new_sp)
{
    int size = return_address_size(op);
    emit_store_immediate(out, memory_at(X86_RSP, -size), (int32_t)instruction_next(op), size);
    emit_lea(out, new_sp, memory_at(X86_RSP, -size), WORD);
}

void widen_push_return(struct emitter *out, const struct instruction *op)
{
    push_return(out, op, X86_RSP);
}

struct branch widen_call(struct emitter *out, const struct instruction *op)
{
    push_return(out, op, PROGRAM_SP);
    copy_register(out, X86_RSP, AGENT_SP);
    return emit_call(out);
}

void widen_pop_return(struct emitter *out, const struct instruction *op, unsigned extra_bytes)
{
    unsigned size = return_address_size(op);
    emit_load(out, SECOND, memory_at(X86_RSP, 0), size);
    emit_lea(out, PROGRAM_SP, memory_at(X86_RSP, (int32_t)(size + extra_bytes)), WORD);
}

/* The table itself serves as the stack. */
void widen_return_by(struct emitter *out, struct memory slot)
{
    emit_movzx(out, FIRST, SECOND, sizeof(uint16_t));
    emit_lea(out, X86_RSP, slot, WORD);
    emit_ret(out, 0);
}

void widen_take_stack_back(struct emitter *out)
{
    copy_register(out, X86_RSP, PROGRAM_SP);
}
