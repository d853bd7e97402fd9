#include "arch/x86_64/i386/widening.h"

#include <string.h>

enum {
    OPCODE_INC = 0x40, /* and dec follows; in 64-bit mode these are REX */
    OPCODE_POP = 0x58,
    OPCODE_LOAD_ABSOLUTE = 0xa0,
    OPCODE_LOAD_BYTE = 0x8a,
    OPCODE_GROUP5 = 0xff,
    MODRM_REGISTER = 0xc0,
    MODRM_ABSOLUTE = 0x05, /* in 64-bit mode, relative to rip */
    MODRM_SIB = 0x04,
    SIB_ABSOLUTE = 0x25,
    MODRM_ADDRESS_MASK = 0xc7,
};

struct prefixes widening_prefixes(const struct instruction *op)
{
    static const uint8_t segments[] = {0x26, 0x2e, 0x36, 0x3e, PREFIX_FS, PREFIX_GS};
    static const uint8_t others[] = {PREFIX_OPERAND_SIZE, PREFIX_ADDRESS_SIZE, 0xf0, 0xf2, 0xf3};
    for (struct prefixes found = {0};; found.count++) {
        uint8_t byte = op->bytes[found.count];
        if (memchr(segments, byte, sizeof segments))
            found.segment = byte;
        else if (!memchr(others, byte, sizeof others))
            return found;
        found.has_operand_size |= byte == PREFIX_OPERAND_SIZE;
        found.has_address_size |= byte == PREFIX_ADDRESS_SIZE;
    }
}

/* An address is cut to 32 bits by a prefix. Only a constant one behind gs goes without, as it is
 * then a signed distance. */
size_t widening_rewrite(const struct instruction *op, uint8_t into[WIDENED_CAPACITY])
{
    struct prefixes prefixes = widening_prefixes(op);
    const uint8_t *from = op->bytes, opcode = from[prefixes.count];
    size_t modrm = op->form.modrm_offset, kept = prefixes.count, replaced = 1;
    bool is_tls = prefixes.segment == PREFIX_GS;
    uint8_t middle[3], *to = into;
    size_t middle_size = 0;
    if ((opcode & ~0xf) == OPCODE_INC) {
        middle[middle_size++] = OPCODE_GROUP5;
        middle[middle_size++] = MODRM_REGISTER | (opcode - OPCODE_INC);
    } else if ((opcode & ~3) == OPCODE_LOAD_ABSOLUTE && is_tls) {
        /* Bit 1 tells a store, and bit 0 a whole word. */
        middle[middle_size++] = OPCODE_LOAD_BYTE ^ (opcode & 3);
        middle[middle_size++] = MODRM_SIB;
        middle[middle_size++] = SIB_ABSOLUTE;
    } else if (modrm && (from[modrm] & MODRM_ADDRESS_MASK) == MODRM_ABSOLUTE) {
        kept = modrm;
        middle[middle_size++] = from[modrm] - MODRM_ABSOLUTE + MODRM_SIB;
        middle[middle_size++] = SIB_ABSOLUTE;
    } else {
        replaced = 0;
    }
    if (op->form.accesses_memory && !is_tls)
        *to++ = PREFIX_ADDRESS_SIZE;
    to = mempcpy(to, from, kept);
    to = mempcpy(to, middle, middle_size);
    to = mempcpy(to, from + kept + replaced, op->insn.size - kept - replaced);
    return to - into;
}

static bool has_base(ZydisRegister segment)
{
    return segment == ZYDIS_REGISTER_FS || segment == ZYDIS_REGISTER_GS;
}

/* In 64-bit mode, a later prefix does not override fs or gs. */
static bool is_same_operand(const ZydisDecodedOperand *narrow, const ZydisDecodedOperand *wide)
{
    if (narrow->type != wide->type)
        return false;
    if (narrow->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return narrow->mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
               (narrow->mem.base == wide->mem.base && narrow->mem.index == wide->mem.index &&
                narrow->size == wide->size &&
                (narrow->mem.segment == wide->mem.segment || !has_base(wide->mem.segment)));
    if (narrow->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return true;
    ZydisRegisterClass class = ZydisRegisterGetClass(narrow->reg.value);
    return narrow->reg.value == wide->reg.value || class == ZYDIS_REGCLASS_FLAGS ||
           class == ZYDIS_REGCLASS_IP;
}

/* Many encodings are invalid in 64-bit mode, or have bits that only it heeds. The decoder knows
 * them all, so it is asked what the rewritten bytes mean. */
static bool rewrites_well(const struct instruction *op, const struct x86_insn *narrow)
{
    uint8_t bytes[WIDENED_CAPACITY];
    size_t size = widening_rewrite(op, bytes);
    struct x86_insn wide;
    if (!x86_decode_bytes(ISA_X86_64, bytes, size, &wide) || wide.info.length != size ||
        wide.info.mnemonic != narrow->info.mnemonic ||
        wide.info.operand_count != narrow->info.operand_count)
        return false;
    for (unsigned i = 0; i < narrow->info.operand_count; i++)
        if (!is_same_operand(&narrow->operands[i], &wide.operands[i]))
            return false;
    return true;
}

/* What the operands of an instruction are, as far as that matters here. */
struct uses {
    bool fs, segment_register, high_byte, tls_registers, writes_code_segment;
};

static struct uses find_uses(const struct x86_insn *insn)
{
    struct uses uses = {0};
    for (const ZydisDecodedOperand *at = insn->operands;
         at < insn->operands + insn->info.operand_count; at++) {
        if (at->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            uses.fs |= at->reg.value == ZYDIS_REGISTER_FS;
            uses.segment_register |= ZydisRegisterGetClass(at->reg.value) == ZYDIS_REGCLASS_SEGMENT;
            uses.high_byte |=
                at->reg.value >= ZYDIS_REGISTER_AH && at->reg.value <= ZYDIS_REGISTER_BH;
        } else if (at->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            uses.fs |= at->mem.segment == ZYDIS_REGISTER_FS;
            uses.tls_registers |=
                at->mem.segment == ZYDIS_REGISTER_GS && (at->mem.base || at->mem.index);
            uses.writes_code_segment |= at->mem.segment == ZYDIS_REGISTER_CS &&
                                        (at->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
        }
    }
    return uses;
}

static enum widening choose_for_stack(const ZydisDecodedInstruction *info)
{
    const uint8_t pop_esp = OPCODE_POP + 4;
    if (info->operand_width != 32)
        return WIDEN_NEVER;
    if (info->mnemonic == ZYDIS_MNEMONIC_POP)
        return (info->opcode & ~7) == OPCODE_POP && info->opcode != pop_esp ? WIDEN_POP
                                                                            : WIDEN_NEVER;
    return info->mnemonic == ZYDIS_MNEMONIC_PUSH ? WIDEN_PUSH : WIDEN_LEAVE;
}

/* A REX prefix has to fit, and the operand has to stay what it is with other registers. */
static bool takes_other_address(const struct x86_insn *insn, struct uses uses)
{
    const ZydisDecodedInstruction *info = &insn->info;
    ZydisInstructionCategory category = info->meta.category;
    return info->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && !uses.high_byte &&
           (info->attributes & ZYDIS_ATTRIB_HAS_MODRM) && info->raw.modrm.mod != 3 &&
           (category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_BINARY ||
            category == ZYDIS_CATEGORY_LOGICAL) &&
           info->raw.prefix_count <= 2;
}

enum widening widening_choose(const struct instruction *op, const struct x86_insn *insn)
{
    const ZydisDecodedInstruction *info = &insn->info;
    struct uses uses = find_uses(insn);
    if (uses.fs)
        return WIDEN_USES_FS;
    if (info->mnemonic == ZYDIS_MNEMONIC_SYSCALL || info->mnemonic == ZYDIS_MNEMONIC_SYSENTER)
        return WIDEN_INVALID;
    if (uses.segment_register || uses.writes_code_segment || info->address_width != 32)
        return WIDEN_NEVER;
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_PUSHF:
    case ZYDIS_MNEMONIC_PUSHFD:
        return WIDEN_PUSH_FLAGS;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_LEAVE:
        return choose_for_stack(info);
    /* In 64-bit mode these would write eight more vector registers. */
    case ZYDIS_MNEMONIC_FXSAVE:
    case ZYDIS_MNEMONIC_XSAVE:
    case ZYDIS_MNEMONIC_XSAVEC:
    case ZYDIS_MNEMONIC_XSAVEOPT:
        return WIDEN_NEVER;
    default:
        if (op->insn.class != INSN_OTHER && op->insn.class != INSN_STOP)
            return WIDEN_NEVER;
        if (uses.tls_registers)
            return takes_other_address(insn, uses) ? WIDEN_TLS : WIDEN_NEVER;
        return rewrites_well(op, insn) ? WIDEN_IN_PLACE : WIDEN_NEVER;
    }
}
