/* Copying instructions to another address, and giving them the registers that were taken.
 *
 * An instruction whose fields are known gets scratch registers in their place. Any other runs as it
 * is, with the program's values put back for that moment. */
#include "arch/aarch64/codegen/emit.h"

enum {
    SCRATCH_REGISTERS = 1 << FIRST | 1 << SECOND,
    TAG_SHIFT = 56,
    STAGE_COUNT = 3,
};

static void copy_address(struct emitter *out, uint64_t pc, uint32_t word)
{
    unsigned reg = a64_field(word, FIELD_D), through = is_taken(reg) ? SECOND : reg;
    if (reg == ZERO)
        return;
    emit_constant(out, through, a64_address(word, pc));
    emit_write_register(out, reg, through);
}

static void copy_literal_load(struct emitter *out, uint64_t pc, uint32_t word)
{
    struct operand access;
    if (!a64_find_access(word, &access)) {
        /* A prefetch is left out. With the bit of a vector it is no instruction. */
        if (word & A64_OF_VECTOR)
            codegen_invalid(out);
        return;
    }
    unsigned reg = a64_field(word, FIELD_D);
    bool is_kept_in_head = !(word & A64_OF_VECTOR) && is_taken(reg);
    emit_constant(out, SECOND, pc + access.constant);
    codegen_point(out, pc, POINT_PARTIAL);
    emit_word(out, a64_literal_load_through(word, is_kept_in_head ? SECOND : reg, SECOND));
    if (is_kept_in_head)
        emit_write_register(out, reg, SECOND);
}

/* madd, msub and their long forms, with a 64-bit result and something to add. */
static bool is_wide_accumulation(uint32_t word)
{
    unsigned kind = bit_field(word, 21, 3);
    return word >> 24 == 0x9b && (kind == 0 || kind % 4 == 1) && a64_field(word, FIELD_A) != ZERO;
}

static bool is_load_or_store(uint32_t word)
{
    return (word & 0x0a000000) == 0x08000000;
}

/* Erratum 835769 of the Cortex-A53: straight after an access, such a sum may come out wrong. The
 * compiler's nop against it is not copied, and an access of ours may come before it too. */
static void emit_apart(struct emitter *out, uint64_t pc, uint32_t word, uint32_t saved)
{
    if (is_wide_accumulation(word) && is_load_or_store(a64_word_at(out->cursor - A64_SIZE))) {
        emit_word(out, A64_NOP);
        emit_point(out, pc, POINT_PARTIAL, saved);
    }
    emit_word(out, word);
}

/* SECOND is preferred, as FIRST may hold the counter base. */
static unsigned stand_in(unsigned reg, uint32_t used)
{
    unsigned preferred = used >> SECOND & 1 ? SECOND : __builtin_ctz(used & TAKEN_REGISTERS);
    return reg == preferred ? SECOND : FIRST;
}

/* `used` lacks one of the taken registers at least. */
static void copy_renamed(struct emitter *out, uint64_t pc, uint32_t word, uint32_t used)
{
    struct a64_fields fields = a64_fields_of(word);
    uint32_t read = a64_registers_in(word, fields.read) & TAKEN_REGISTERS;
    uint32_t written = a64_registers_in(word, fields.written) & TAKEN_REGISTERS;
    for (unsigned left = fields.read | fields.written; left; left &= left - 1)
        if (is_taken(a64_field(word, left & -left)))
            word = with_field(word, left & -left, stand_in(a64_field(word, left & -left), used));
    for (; read; read &= read - 1) {
        emit_load_head(out, stand_in(__builtin_ctz(read), used), head_slot(__builtin_ctz(read)));
        codegen_point(out, pc, POINT_PARTIAL);
    }
    emit_apart(out, pc, word, TAKEN_REGISTERS);
    for (; written; written &= written - 1)
        emit_write_register(out, __builtin_ctz(written), stand_in(__builtin_ctz(written), used));
}

/* The three stages of a copy or fill (cpyp, cpym, cpye; setp, setm, sete) have to be neighbours: a
 * thread that changes cores between them is sent back by Linux to where the first should be. So
 * each becomes all three, and is entered at its own. Those that follow then find nothing left to
 * do. */
static void emit_stages(struct emitter *out, uint64_t pc, uint32_t word, uint32_t saved)
{
    unsigned shift = a64_stage_shift(word), own = bit_field(word, shift, 2);
    if (own)
        emit_word(out, a64_jump((own + 1) * A64_SIZE));
    for (unsigned stage = 0; stage < STAGE_COUNT; stage++) {
        emit_point(out, pc + ((int64_t)stage - own) * A64_SIZE, POINT_PARTIAL, saved);
        emit_word(out, (word & ~(3U << shift)) | stage << shift);
    }
}

/* While x28 is the program's, a register that the instruction cannot use holds the head. */
static void copy_unchanged(struct emitter *out, uint64_t pc, uint32_t word, uint32_t used)
{
    uint32_t saved = TAKEN_REGISTERS;
    unsigned head = A64_HEAD;
    if (used >> A64_HEAD & 1) {
        head = used & SCRATCH_REGISTERS ? __builtin_ctz(BORROWABLE_REGISTERS & ~used) : SECOND;
        if (!is_taken(head))
            emit_store_head(out, head, head_slot(head));
        emit_word(out, a64_move(head, A64_HEAD));
        emit_load(out, A64_HEAD, head, head_slot(A64_HEAD), 8);
        saved = SCRATCH_REGISTERS | 1U << head;
    }
    if (used & SCRATCH_REGISTERS) {
        emit_load_both(out, head, head_slot(FIRST));
        saved &= ~SCRATCH_REGISTERS;
    }
    if (a64_is_staged(word)) {
        emit_stages(out, pc, word, saved);
    } else {
        emit_point(out, pc, POINT_PARTIAL, saved);
        emit_apart(out, pc, word, saved);
    }
    if (used & SCRATCH_REGISTERS)
        emit_store_both(out, head, head_slot(FIRST));
    if (head == A64_HEAD)
        return;
    emit_store(out, A64_HEAD, head, head_slot(A64_HEAD), 8);
    emit_word(out, a64_move(A64_HEAD, head));
    if (!is_taken(head))
        emit_load_head(out, head, head_slot(head));
}

/* Its effect may depend on its address: it signs with that, or it stands among the branches and is
 * none that we know. */
static bool is_unmovable(const struct instruction *op)
{
    uint32_t word = word_of(op);
    bool is_among_branches = (word & 0x1c000000) == 0x14000000 && word >> 25 != A64_SVC >> 25;
    return (is_among_branches && op->insn.class == INSN_OTHER) ||
           (word & 0xffffdbff) == (A64_PACIASPPC & 0xffffdbff);
}

void codegen_copy(struct emitter *out, const struct instruction *op)
{
    uint32_t word = word_of(op), used = a64_registers_used(word);
    /* pacm makes the next signature depend on its address. Without any, all still agree. */
    if (word == A64_PACM || exclusives_copy(out, op))
        return;
    if (is_unmovable(op)) {
        /* Most likely it is no instruction on this CPU either, and raises its signal. */
        emit_word(out, word);
        sequence_refuse(out, op);
    } else if (a64_is_address(word)) {
        copy_address(out, op->pc, word);
    } else if (a64_is_literal_load(word)) {
        copy_literal_load(out, op->pc, word);
    } else if (!(used & TAKEN_REGISTERS)) {
        emit_apart(out, op->pc, word, TAKEN_REGISTERS);
    } else if (a64_fields_of(word).certainty == FIELDS_EXACT && (~used & TAKEN_REGISTERS)) {
        copy_renamed(out, op->pc, word, used);
    } else {
        copy_unchanged(out, op->pc, word, used);
    }
}

bool codegen_can_address(const struct operand *access)
{
    return access->base != OPERAND_UNKNOWN && access->index != OPERAND_UNKNOWN;
}

/* Without its tag. */
void codegen_load_address(struct emitter *out, uint64_t pc, const struct operand *access,
                          int32_t bias)
{
    const uint32_t add_extended = 0x8b200000;
    const int unextended = 3;
    if (access->base == OPERAND_PC) {
        emit_constant(out, SECOND, pc + access->constant + bias);
        return;
    }
    unsigned base = emit_read_register(out, access->base, SECOND);
    if (access->index != OPERAND_ABSENT) {
        unsigned index = emit_read_register(out, access->index, FIRST);
        unsigned option = access->modifier ? access->modifier - MODIFIER_EXTEND : unextended;
        emit_word(out, add_extended | index << 16 | option << 13 | access->shift << 10 | base << 5 |
                           SECOND);
        base = SECOND;
    }
    if (access->constant + bias || base == A64_SP) {
        emit_add(out, SECOND, base, access->constant + bias);
        base = SECOND;
    }
    emit_extract(out, SECOND, base, 0, TAG_SHIFT);
}
