/* The habits of 32-bit code: the pc comes from a call, and arguments go on the stack. */
#include <string.h>

#include "arch/insn_sets.h"
#include "arch/x86_64/insn_parts.h"

uint8_t insn_find_pc_thunk(const uint8_t *bytes, size_t available)
{
    /* mov REGISTER, [esp]; ret */
    bool is_thunk = available >= 4 && bytes[0] == 0x8b && (bytes[1] & 0xc7) == 0x04 &&
                    bytes[2] == 0x24 && bytes[3] == 0xc3;
    return is_thunk ? bytes[1] >> 3 : OPERAND_UNKNOWN;
}

struct stack_effect instruction_stack_effect(const struct instruction *op,
                                             const struct operands *operands)
{
    const struct operand *items = operands->items;
    if (insn_may_resume(&op->insn))
        return (struct stack_effect){.is_known = true};
    for (const struct operand *at = items; at < items + operands->count; at++) {
        if (at->kind != OPERAND_MEMORY || !(at->use & USE_STACK))
            continue;
        bool is_written = at->use & USE_WRITTEN, names_value = !(items->use & USE_IMPLICIT);
        if ((at->use & USE_IMPLICIT) && is_written)
            return (struct stack_effect){true, -at->size, true, .stores = true,
                                         .source = names_value ? items : NULL};
        if (at->use & USE_IMPLICIT)
            return (struct stack_effect){true, at->size, .pops = true};
        if (is_written && at->index == OPERAND_ABSENT)
            return (struct stack_effect){true, .stores = true, (int32_t)at->constant,
                                         operands->calculation == CALCULATION_COPY ? &items[1]
                                                                                   : NULL};
    }
    if (!(operands->written >> I386_STACK_POINTER & 1))
        return (struct stack_effect){.is_known = true};
    if (items[1].kind == OPERAND_CONSTANT && operands->calculation == CALCULATION_ADD)
        return (struct stack_effect){true, (int32_t)items[1].constant};
    if (items[1].kind == OPERAND_CONSTANT && operands->calculation == CALCULATION_SUBTRACT)
        return (struct stack_effect){true, (int32_t)-items[1].constant};
    if (operands->calculation == CALCULATION_ADDRESS && items[1].base == I386_STACK_POINTER &&
        items[1].index == OPERAND_ABSENT)
        return (struct stack_effect){true, (int32_t)items[1].constant};
    return (struct stack_effect){0};
}

/* [endbr32;] [mov ecx, index;] jmp [slot], or jmp [ebx + slot] in code that may lie anywhere. The
 * mov is the mold linker's. */
bool i386_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t got, uint64_t *slot)
{
    static const uint8_t endbr32[] = {0xf3, 0x0f, 0x1e, 0xfb};
    const uint8_t mov_ecx = 0xb9, jump = 0xff, absolute = 0x25, from_ebx = 0xa3;
    size_t at = 0;
    uint32_t number;
    if (available >= sizeof endbr32 && memcmp(bytes, endbr32, sizeof endbr32) == 0)
        at += sizeof endbr32;
    if (available > at && bytes[at] == mov_ecx)
        at += 1 + sizeof number;
    if (available < at + 2 + sizeof number || bytes[at] != jump)
        return false;
    memcpy(&number, bytes + at + 2, sizeof number);
    *slot = (uint32_t)(number + (bytes[at + 1] == from_ebx ? got : 0));
    return bytes[at + 1] == absolute || bytes[at + 1] == from_ebx;
}

/* Assemblers pad with a register that becomes itself: `mov esi, esi`, or `lea esi, [esi + 0]` in
 * one of its lengths. */
static bool is_padding(const uint8_t *bytes, const struct x86_parts *parts)
{
    static const uint8_t zeros[4];
    const uint8_t *end = bytes + parts->insn.size;
    unsigned mod = parts->modrm >> 6, target = parts->modrm >> 3 & 7, base = parts->modrm & 7;
    size_t size = mod == 1 ? 1 : sizeof zeros;
    if (parts->opcode == X86_OPCODE_MOVE)
        return mod == 3 && target == base;
    if (parts->opcode != X86_OPCODE_LEA || (mod != 1 && mod != 2) || parts->insn.size < size + 2)
        return false;
    const unsigned no_index = 4 << 3;
    return memcmp(end - size, zeros, size) == 0 &&
           (base == I386_STACK_POINTER ? *(end - size - 1) == (no_index | target) : base == target);
}

unsigned i386_examine(const struct x86_parts *parts, struct instruction *op)
{
    const uint8_t *bytes = op->bytes, *end = bytes + parts->insn.size - parts->immediate_size;
    const uint8_t fs = 0x64, gs = 0x65, short_address = 0x67;
    bool is_direct_move = (parts->opcode & ~3) == X86_OPCODE_MOVE_DIRECT;
    bool is_absolute = is_direct_move || (parts->modrm & 0xc7) == 0x05;
    if (is_padding(bytes, parts))
        return TRAIT_PADDING;
    bool has_no_base = (parts->modrm & 0xc7) == 0x04 && end - bytes > 5 &&
                       end[-6] == parts->modrm && (end[-5] & 7) == 5;
    if ((!is_absolute && !has_no_base && parts->modrm >> 6 != 2) || end - bytes < 5 ||
        *bytes == fs || *bytes == gs || *bytes == short_address)
        return 0;
    memcpy(&op->displacement, end - sizeof op->displacement, sizeof op->displacement);
    if (!is_absolute)
        return parts->opcode == X86_OPCODE_LEA ? TRAIT_BASED_ADDRESS : TRAIT_BASED_ACCESS;
    op->reference = (uint32_t)op->displacement;
    return (parts->opcode == X86_OPCODE_LEA ? TRAIT_ADDRESS : TRAIT_ACCESS) |
           (is_direct_move ? TRAIT_OPENER : 0);
}
