/* Functions that the program calls in place of its own. They are the program's kind of code even
 * among translations, and are translated like any other. */
#include "arch/probing.h"
#include "arch/x86_64/codegen/emit.h"

enum {
    STACK_ALIGNMENT = 16,
    VECTOR_COUNT = 16,
    VECTOR_SIZE = 16,
    GENERAL_AREA = 8 * X86_REGISTER_COUNT,
    REX_R = 0x44,
    OPCODE_LOAD_VECTOR = 0x10,
    OPCODE_STORE_VECTOR = 0x11,
};

static struct emitter begin_function(const struct emitter *out)
{
    struct emitter native = *out;
    native.is_native = true;
    return native;
}

static void end_function(struct emitter *out, struct emitter *native)
{
    native->is_native = out->is_native;
    *out = *native;
}

/* No 64-bit call takes an argument in r11, or preserves it. */
static struct memory reach_slot(struct emitter *out, uint64_t slot)
{
    if (emit_is_32_bit(out))
        return memory_at(NO_REGISTER, (int32_t)slot);
    emit_constant(out, X86_R11, slot);
    return memory_at(X86_R11, 0);
}

static void emit_far_call(struct emitter *out, uint64_t destination)
{
    static const uint8_t call_r11[] = {0x41, 0xff, 0xd3};
    if (emit_is_32_bit(out)) {
        codegen_link(emit_call(out), destination);
        return;
    }
    emit_constant(out, X86_R11, destination);
    emit_bytes(out, call_r11, sizeof call_r11);
}

void probing_emit_far_jump(struct emitter *out, uint64_t destination)
{
    struct emitter code = begin_function(out);
    emit_jmp_absolute(&code, destination);
    end_function(out, &code);
}

void probing_emit_slot_jump(struct emitter *out, uint64_t slot)
{
    struct emitter code = begin_function(out);
    emit_jmp_memory(&code, reach_slot(&code, slot));
    end_function(out, &code);
}

void probing_emit_return(struct emitter *out, uint64_t value)
{
    struct emitter code = begin_function(out);
    if (emit_is_32_bit(&code)) {
        /* A result of 64 bits has its upper half in edx. */
        emit_constant(&code, X86_RDX, value >> 32);
        value = (uint32_t)value;
    }
    emit_constant(&code, X86_RAX, value);
    emit_ret(&code, 0);
    end_function(out, &code);
}

void probing_emit_resolver(struct emitter *out, uint64_t original, uint64_t slot, uint64_t value)
{
    struct emitter code = begin_function(out);
    int padding = STACK_ALIGNMENT - emit_word_size(&code);
    emit_lea(&code, X86_RSP, memory_at(X86_RSP, -padding), 8);
    emit_far_call(&code, original);
    emit_lea(&code, X86_RSP, memory_at(X86_RSP, padding), 8);
    emit_store(&code, reach_slot(&code, slot), X86_RAX, 8);
    probing_emit_return(&code, value);
    end_function(out, &code);
}

/* To or from their places below rbp. */
static void move_registers(struct emitter *out, uint32_t general, uint32_t vectors, bool saves)
{
    int count = emit_is_32_bit(out) ? X86_R8 : X86_REGISTER_COUNT;
    for (int reg = 0; reg < count; reg++) {
        struct memory place = memory_at(X86_RBP, -8 * (reg + 1));
        if ((general >> reg & 1) && saves)
            emit_store(out, place, reg, 8);
        else if (general >> reg & 1)
            emit_load(out, reg, place, 8);
    }
    for (int reg = 0; reg < count; reg++) {
        int32_t displacement = -GENERAL_AREA - VECTOR_SIZE * (reg + 1);
        const uint8_t movups[] = {0x0f, saves ? OPCODE_STORE_VECTOR : OPCODE_LOAD_VECTOR,
                                  0x80 | (reg & 7) << 3 | X86_RBP};
        if (!(vectors >> reg & 1))
            continue;
        emit_bytes(out, &(uint8_t){REX_R}, reg >= X86_R8);
        emit_bytes(out, movups, sizeof movups);
        emit_bytes(out, &displacement, sizeof displacement);
    }
}

/* Such a caller need not have aligned the stack either. */
void probing_emit_guarded_call(struct emitter *out, uint64_t destination, struct clobbers clobbers)
{
    static const uint8_t push_rbp[] = {0x55}, leave[] = {0xc9};
    struct emitter code = begin_function(out);
    uint32_t general = ~clobbers.general & ~isa_preserved_registers(code.isa) & ~(1U << X86_RSP);
    uint32_t vectors = ~clobbers.vectors;
    if (clobbers.has_unknown_result) {
        general &= ~(1U << X86_RAX | 1U << X86_RDX);
        vectors &= ~3U;
    }
    emit_bytes(&code, push_rbp, sizeof push_rbp);
    emit_move(&code, X86_RBP, X86_RSP);
    emit_lea(&code, X86_RSP, memory_at(X86_RSP, -GENERAL_AREA - VECTOR_SIZE * VECTOR_COUNT), 8);
    emit_arithmetic(&code, ARITHMETIC_AND, X86_RSP, -STACK_ALIGNMENT);
    move_registers(&code, general, vectors, true);
    for (int word = PROBING_STACK_ARGUMENTS; word > 0; word--)
        emit_push_memory(&code, memory_at(X86_RBP, emit_word_size(&code) * (word + 1)));
    emit_far_call(&code, destination);
    move_registers(&code, general, vectors, false);
    emit_bytes(&code, leave, sizeof leave);
    emit_ret(&code, 0);
    end_function(out, &code);
}
