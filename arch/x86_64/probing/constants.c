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
static bool is_telling(const uint8_t *number)
{
    uint32_t value;
    memcpy(&value, number, sizeof value);
    return probing_is_telling(value, sizeof value) || probing_is_telling(-value, sizeof value);
}

static enum constant_role role_of_lea(const uint8_t *modrm)
{
    bool has_long_displacement = *modrm >> 6 == 2, has_sib = (*modrm & 7) == 4;
    if (is_relative(*modrm))
        return CONSTANT_LOADED;
    return has_long_displacement && is_telling(modrm + 1 + has_sib) ? CONSTANT_USED : CONSTANT_NONE;
}

static enum constant_role role_of(const uint8_t *opcode, bool is_wide)
{
    switch (forms[*opcode]) {
    case FORM_ACCUMULATOR:
        return is_telling(opcode + 1) ? CONSTANT_USED : CONSTANT_NONE;
    case FORM_GROUP_1:
        return opcode[1] >> 6 != 3 || is_telling(opcode + 2) ? CONSTANT_USED : CONSTANT_NONE;
    case FORM_MOVE_IMMEDIATE:
        return is_wide || is_telling(opcode + 1) ? CONSTANT_LOADED : CONSTANT_NONE;
    case FORM_MOVE_TO_OPERAND:
        return opcode[1] >> 6 == 3 && is_telling(opcode + 2) ? CONSTANT_LOADED : CONSTANT_NONE;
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

enum constant_role probing_constant_role(const struct code_window *code, uint64_t pc)
{
    if (!range_holds(code->addresses, pc))
        return CONSTANT_NONE;
    if (code->addresses.end - pc < INSN_MAX_SIZE)
        return CONSTANT_USED;
    const uint8_t *at = code->bytes + (pc - code->addresses.start);
    at += forms[*at] == FORM_PREFIX;
    bool is_wide = is_rex(*at) & (*at >> 3);
    at += is_rex(*at);
    return forms[*at] ? role_of(at, is_wide) : CONSTANT_NONE;
}
