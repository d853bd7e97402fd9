/* How GCC and Clang dispatch a switch statement:
 *
 *     cmp index, last; ja default; then one of
 *         jmp [table + 8 * index]
 *         mov target, [table + 8 * index]; jmp target
 *         lea base, [rip + table]; movsxd target, [base + 4 * index]; add target, base; jmp target
 *
 * In 32-bit code the entries of the first two have 4 bytes, and the third is one of
 *         mov target, [got + 4 * index + table]; add target, got; jmp target
 *         add got, [got + 4 * index + table]; jmp got
 */
#include "arch/insn_sets.h"
#include "arch/x86_64/zydis.h"

enum {
    MAX_CHECK_DISTANCE = 24, /* instructions from the bounds check to the jump */
};

/* A position on a path, and the instruction there. */
struct cursor {
    enum isa isa;
    const struct insn_step *path;
    size_t length, next;
    struct x86_insn at;
};

static bool step_back(struct cursor *cursor)
{
    if (cursor->next == cursor->length)
        return false;
    const struct insn_step *step = &cursor->path[cursor->next++];
    return x86_decode_bytes(cursor->isa, step->bytes, step->size, &cursor->at);
}

static bool is_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
}

/* Moves to the instruction that last wrote any part of a register. */
static bool back_to_setter(struct cursor *cursor, ZydisRegister wanted)
{
    while (step_back(cursor)) {
        for (size_t i = 0; i < cursor->at.info.operand_count; i++) {
            const ZydisDecodedOperand *operand = &cursor->at.operands[i];
            if (is_register(operand) && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
                x86_whole_register(operand->reg.value) == x86_whole_register(wanted))
                return true;
        }
    }
    return false;
}

static bool read_absolute_table(enum isa isa, const ZydisDecodedOperand *operand,
                                struct jump_table *table)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base != ZYDIS_REGISTER_NONE ||
        operand->mem.scale != isa_word_size(isa))
        return false;
    table->address = operand->mem.disp.value;
    table->entry_size = isa_word_size(isa);
    return true;
}

static bool read_relative_table(struct cursor cursor, ZydisRegister base, struct jump_table *table)
{
    if (!back_to_setter(&cursor, base) || cursor.at.info.mnemonic != ZYDIS_MNEMONIC_LEA ||
        cursor.at.operands[1].mem.base != ZYDIS_REGISTER_RIP)
        return false;
    const struct insn_step *step = &cursor.path[cursor.next - 1];
    table->address = table->base =
        step->address + step->size + cursor.at.operands[1].mem.disp.value;
    table->entry_size = 4;
    table->is_signed = true;
    return true;
}

static bool read_table_from_got(const ZydisDecodedOperand *operand, uint64_t got,
                                struct jump_table *table)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index == ZYDIS_REGISTER_NONE ||
        operand->mem.base == ZYDIS_REGISTER_NONE || !got)
        return false;
    *table =
        (struct jump_table){got + operand->mem.disp.value, got, .entry_size = 4, .is_signed = true};
    return true;
}

static bool loads_from_got(struct cursor cursor, ZydisRegister entry, uint64_t got,
                           struct jump_table *table)
{
    return back_to_setter(&cursor, entry) && cursor.at.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           read_table_from_got(&cursor.at.operands[1], got, table);
}

/* The cursor is at the addition. */
static bool read_narrow_table(const struct cursor *cursor, uint64_t got, struct jump_table *table)
{
    const ZydisDecodedOperand *first = &cursor->at.operands[0], *second = &cursor->at.operands[1];
    return read_table_from_got(second, got, table) ||
           loads_from_got(*cursor, first->reg.value, got, table) ||
           (is_register(second) && loads_from_got(*cursor, second->reg.value, got, table));
}

/* Unoptimized 32-bit code: shl entry, 2; add entry, table; mov target, [entry]. */
static bool read_added_table(struct cursor cursor, struct jump_table *table)
{
    const ZydisDecodedOperand *second = &cursor.at.operands[1];
    if (cursor.isa != ISA_X86_32 || second->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        second->mem.disp.value || !back_to_setter(&cursor, second->mem.base) ||
        cursor.at.info.mnemonic != ZYDIS_MNEMONIC_ADD ||
        second->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return false;
    *table = (struct jump_table){(uint32_t)second->imm.value.u, .entry_size = 4};
    return true;
}

static bool find_entries(struct cursor cursor, uint64_t got, struct jump_table *table)
{
    const ZydisDecodedOperand *first = &cursor.at.operands[0], *second = &cursor.at.operands[1];
    if (!is_register(first))
        return read_absolute_table(cursor.isa, first, table);
    if (!back_to_setter(&cursor, first->reg.value))
        return false;
    if (cursor.at.info.mnemonic == ZYDIS_MNEMONIC_MOV)
        return read_absolute_table(cursor.isa, second, table) || read_added_table(cursor, table);
    if (cursor.at.info.mnemonic == ZYDIS_MNEMONIC_ADD && cursor.isa == ISA_X86_32)
        return read_narrow_table(&cursor, got, table);
    return cursor.at.info.mnemonic == ZYDIS_MNEMONIC_ADD && is_register(second) &&
           (read_relative_table(cursor, second->reg.value, table) ||
            read_relative_table(cursor, first->reg.value, table));
}

/* The number of cases that the nearest unsigned comparison or mask lets through, or 0. */
static uint64_t find_case_count(struct cursor cursor)
{
    bool is_checked = false, is_inclusive = false;
    while (cursor.next < MAX_CHECK_DISTANCE && step_back(&cursor)) {
        ZydisMnemonic name = cursor.at.info.mnemonic;
        if (!is_checked && cursor.at.info.meta.category == ZYDIS_CATEGORY_COND_BR) {
            is_inclusive = name == ZYDIS_MNEMONIC_JNBE || name == ZYDIS_MNEMONIC_JBE;
            is_checked = is_inclusive || name == ZYDIS_MNEMONIC_JNB || name == ZYDIS_MNEMONIC_JB;
        }
        if (cursor.at.info.operand_count_visible != 2 ||
            cursor.at.operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            continue;
        uint64_t bound = cursor.at.operands[1].imm.value.u;
        if (cursor.at.operands[0].size == 8)
            bound = (uint8_t)bound;
        if (is_checked && (name == ZYDIS_MNEMONIC_CMP || name == ZYDIS_MNEMONIC_SUB))
            return bound + is_inclusive;
        if (!is_checked && name == ZYDIS_MNEMONIC_AND && bound < 64 && !(bound & (bound + 1)))
            return bound + 1;
    }
    return 0;
}

bool x86_find_jump_table(enum isa isa, const struct insn_step *path, size_t length, uint64_t got,
                         struct jump_table *table)
{
    struct cursor cursor = {isa, path, length};
    *table = (struct jump_table){0};
    if (!step_back(&cursor) || !find_entries(cursor, got, table))
        return false;
    table->count = find_case_count(cursor);
    return table->count;
}
