/* Tells from an instruction's first bytes whether it holds a constant of interest. */
#include <string.h>

#include "arch/probing.h"

enum form {
    FORM_OTHER,
    FORM_PREFIX,
    FORM_ACCUMULATOR, /* arithmetic with an immediate, and no ModRM */
    FORM_GROUP_1,
    FORM_ARITHMETIC, /* with ModRM, and no immediate */
    FORM_MOVE_IMMEDIATE,
    FORM_MOVE_TO_OPERAND,
    FORM_LEA,
    FORM_ESCAPE,
    FORM_VEX_2,
    FORM_VEX_3,
};

/* clang-format off */
static const uint8_t forms[256] = {
    [0x66] = FORM_PREFIX, [0xf2 ... 0xf3] = FORM_PREFIX,
    [0x05] = FORM_ACCUMULATOR, [0x2d] = FORM_ACCUMULATOR, [0x35] = FORM_ACCUMULATOR,
    [0x3d] = FORM_ACCUMULATOR, [0x81] = FORM_GROUP_1,
    [0x2b] = FORM_ARITHMETIC, [0x33] = FORM_ARITHMETIC, [0x39] = FORM_ARITHMETIC,
    [0x3b] = FORM_ARITHMETIC,
    [0xb8 ... 0xbf] = FORM_MOVE_IMMEDIATE, [0xc7] = FORM_MOVE_TO_OPERAND, [0x8d] = FORM_LEA,
    [0x0f] = FORM_ESCAPE, [0xc5] = FORM_VEX_2, [0xc4] = FORM_VEX_3,
};
/* clang-format on */

static bool is_rex(uint8_t byte)
{
    return byte >> 4 == 4;
}

static bool is_relative(uint8_t modrm)
{
    return (modrm & 0xc7) == 0x05;
}

/* It may be compared by adding its negative. */
static bool is_magic(const uint8_t *number)
{
    uint32_t value;
    memcpy(&value, number, sizeof value);
    return probing_is_magic(value, sizeof value) || probing_is_magic(-value, sizeof value);
}

static enum constant_role role_of_lea(const uint8_t *modrm)
{
    bool has_long_displacement = *modrm >> 6 == 2, has_sib = (*modrm & 7) == 4;
    if (is_relative(*modrm))
        return CONSTANT_LOADED;
    return has_long_displacement && is_magic(modrm + 1 + has_sib) ? CONSTANT_USED : CONSTANT_NONE;
}

static enum constant_role role_of(const uint8_t *opcode, bool is_wide)
{
    switch (forms[*opcode]) {
    case FORM_ACCUMULATOR:
        return is_magic(opcode + 1) ? CONSTANT_USED : CONSTANT_NONE;
    case FORM_GROUP_1:
        return opcode[1] >> 6 != 3 || is_magic(opcode + 2) ? CONSTANT_USED : CONSTANT_NONE;
    case FORM_MOVE_IMMEDIATE:
        return is_wide || is_magic(opcode + 1) ? CONSTANT_LOADED : CONSTANT_NONE;
    case FORM_MOVE_TO_OPERAND:
        return opcode[1] >> 6 == 3 && is_magic(opcode + 2) ? CONSTANT_LOADED : CONSTANT_NONE;
    case FORM_LEA:
        return role_of_lea(opcode + 1);
    case FORM_ARITHMETIC:
        return is_relative(opcode[1]) ? CONSTANT_USED : CONSTANT_NONE;
    case FORM_ESCAPE:
        return opcode[1] >> 4 != 8 && is_relative(opcode[2]) ? CONSTANT_USED : CONSTANT_NONE;
    case FORM_VEX_2:
        return is_relative(opcode[3]) ? CONSTANT_USED : CONSTANT_NONE;
    case FORM_VEX_3:
        return is_relative(opcode[4]) ? CONSTANT_USED : CONSTANT_NONE;
    default:
        return CONSTANT_NONE;
    }
}

/* Addresses count from the GOT, and arguments go to the stack. */
static enum constant_role role_in_32_bits(const uint8_t *opcode)
{
    const uint8_t push_immediate = 0x68, load = 0x8b, push = 0xff;
    bool is_far = opcode[1] >> 6 == 2;
    if (*opcode == push_immediate)
        return is_magic(opcode + 1) ? CONSTANT_LOADED : CONSTANT_NONE;
    if ((*opcode == load || *opcode == push) && (opcode[1] & 7) == 4 &&
        (is_far || (!(opcode[1] >> 6) && (opcode[2] & 7) == 5)))
        return CONSTANT_USED;
    if (forms[*opcode] == FORM_MOVE_TO_OPERAND || (forms[*opcode] == FORM_LEA && is_far))
        return CONSTANT_LOADED;
    if ((forms[*opcode] == FORM_ARITHMETIC && is_far) ||
        (forms[*opcode] == FORM_ESCAPE && opcode[1] >> 4 != 8 && opcode[2] >> 6 == 2))
        return CONSTANT_USED;
    return role_of(opcode, false);
}

/* No branch here depends on the instruction, which a CPU could not predict. */
static inline bool may_have_role(uint64_t bytes)
{
    enum {
        ALWAYS = 1,
        RELATIVE = 2,
        FAR = 4,
        REGISTER = 8,
        ESCAPED_RELATIVE = 16,
        LARGE = 32
    };
    static const uint8_t needs[] = {
        [FORM_PREFIX] = ALWAYS,        [FORM_ACCUMULATOR] = ALWAYS,
        [FORM_GROUP_1] = ALWAYS,       [FORM_ARITHMETIC] = RELATIVE,
        [FORM_MOVE_IMMEDIATE] = LARGE, [FORM_MOVE_TO_OPERAND] = REGISTER,
        [FORM_LEA] = RELATIVE | FAR,   [FORM_ESCAPE] = ESCAPED_RELATIVE,
        [FORM_VEX_2] = ALWAYS,         [FORM_VEX_3] = ALWAYS,
    };
    static const uint8_t by_mod[] = {ALWAYS, ALWAYS, ALWAYS | FAR, ALWAYS | REGISTER};
    bool is_wide = (bytes & 0xf8) == 0x48;
    bytes >>= 8 * is_rex(bytes);
    uint8_t modrm = bytes >> 8;
    unsigned has = by_mod[modrm >> 6] | RELATIVE * is_relative(modrm) |
                   ESCAPED_RELATIVE * is_relative(bytes >> 16) |
                   LARGE * (is_wide | ((uint32_t)(bytes >> 8) > UINT8_MAX));
    return needs[forms[(uint8_t)bytes]] & has;
}

uint64_t probing_screen_constants(const struct code_window *code, uint64_t pc, uint64_t starts)
{
    if (code->isa != ISA_X86_64 || !range_holds(code->addresses, pc) ||
        code->addresses.end - pc < 64 + sizeof(uint64_t))
        return starts;
    uint64_t kept = 0;
    for (const uint8_t *first = code->bytes + (pc - code->addresses.start); starts;
         starts &= starts - 1) {
        uint64_t bytes, at = __builtin_ctzll(starts);
        memcpy(&bytes, first + at, sizeof bytes);
        kept |= (uint64_t)may_have_role(bytes) << at;
    }
    return kept;
}

enum constant_role probing_constant_role(const struct code_window *code, uint64_t pc)
{
    if (!range_holds(code->addresses, pc))
        return CONSTANT_NONE;
    if (code->addresses.end - pc < INSN_MAX_SIZE)
        return CONSTANT_USED;
    const uint8_t *at = code->bytes + (pc - code->addresses.start);
    at += forms[*at] == FORM_PREFIX;
    if (code->isa == ISA_X86_32)
        return role_in_32_bits(at);
    bool is_wide = is_rex(*at) & (*at >> 3);
    at += is_rex(*at);
    return forms[*at] ? role_of(at, is_wide) : CONSTANT_NONE;
}
