/* How GCC and Clang dispatch a switch statement:
 *
 *     cmp index, last; ja default; then one of
 *         jmp [table + 8 * index]
 *         mov target, [table + 8 * index]; jmp target
 *         lea base, [rip + table]; movsxd target, [base + 4 * index]; add target, base; jmp target
 */
#include "arch/insn_sets.h"
#include "arch/x86_64/zydis.h"

enum {
    MAX_CHECK_DISTANCE = 24, /* instructions from the bounds check to the jump */
};

/* A position on a path, and the instruction there. */
struct cursor {
    const struct insn_step *path;
    size_t length, next;
    struct x86_insn at;
};

static bool step_back(struct cursor *cursor)
{
    if (cursor->next == cursor->length)
        return false;
    const struct insn_step *step = &cursor->path[cursor->next++];
    return x86_decode_bytes(step->bytes, step->size, &cursor->at);
}

static bool is_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
}

/* Moves to the instruction that last wrote any part of a 64-bit register. */
static bool back_to_setter(struct cursor *cursor, ZydisRegister wanted)
{
    while (step_back(cursor)) {
        for (size_t i = 0; i < cursor->at.info.operand_count; i++) {
            const ZydisDecodedOperand *operand = &cursor->at.operands[i];
            if (is_register(operand) && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
                x86_whole_register(operand->reg.value) == wanted)
                return true;
        }
    }
    return false;
}

static bool read_absolute_table(const ZydisDecodedOperand *operand, struct jump_table *table)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base != ZYDIS_REGISTER_NONE ||
        operand->mem.scale != 8)
        return false;
    table->address = operand->mem.disp.value;
    table->entry_size = 8;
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

static bool find_entries(struct cursor cursor, struct jump_table *table)
{
    const ZydisDecodedOperand *first = &cursor.at.operands[0], *second = &cursor.at.operands[1];
    if (!is_register(first))
        return read_absolute_table(first, table);
    if (!back_to_setter(&cursor, first->reg.value))
        return false;
    if (cursor.at.info.mnemonic == ZYDIS_MNEMONIC_MOV)
        return read_absolute_table(second, table);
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

bool x86_find_jump_table(const struct insn_step *path, size_t length, struct jump_table *table)
{
    struct cursor cursor = {path, length};
    *table = (struct jump_table){0};
    if (!step_back(&cursor) || !find_entries(cursor, table))
        return false;
    table->count = find_case_count(cursor);
    return table->count;
}
