#include "arch/aarch32/branch.h"

static uint32_t bits(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static uint32_t sign_extend(uint32_t value, unsigned width)
{
    uint32_t sign = 1U << (width - 1);
    return (value ^ sign) - sign;
}

uint32_t a32_branch_target(uint32_t word, uint32_t address)
{
    bool is_blx = bits(word, 28, 4) == 0xf;
    uint32_t half_word = is_blx ? bits(word, 24, 1) << 1 : 0;
    return address + 8 + sign_extend(bits(word, 0, 24) << 2 | half_word, 26);
}

static uint32_t narrow_distance(uint32_t word)
{
    if (bits(word, 12, 4) == 0xd) /* b<c> */
        return sign_extend(bits(word, 0, 8) << 1, 9);
    if (bits(word, 12, 4) == 0xe) /* b */
        return sign_extend(bits(word, 0, 11) << 1, 12);
    return bits(word, 9, 1) << 6 | bits(word, 3, 5) << 1; /* cbz, cbnz */
}

uint32_t t32_branch_target(uint32_t word, uint32_t address)
{
    uint32_t pc = address + 4;
    if (t32_insn_size(word) == 2)
        return pc + narrow_distance(word);
    uint32_t sign = bits(word, 10, 1), j1 = bits(word, 29, 1), j2 = bits(word, 27, 1);
    uint32_t low = bits(word, 16, 11) << 1;
    bool links = bits(word, 30, 1), stays_t32 = bits(word, 28, 1);
    if (!links && !stays_t32) /* b<c>.w */
        return pc +
               sign_extend(sign << 20 | j2 << 19 | j1 << 18 | bits(word, 0, 6) << 12 | low, 21);
    uint32_t high = sign << 2 | (j1 == sign) << 1 | (j2 == sign);
    return (stays_t32 ? pc : ALIGN_DOWN(pc, 4)) +
           sign_extend(high << 22 | bits(word, 0, 10) << 12 | low, 25);
}

unsigned t32_insn_size(uint32_t word)
{
    return bits(word, 11, 5) >= 0x1d ? 4 : 2;
}

unsigned t32_it_length(uint32_t word)
{
    uint32_t mask = bits(word, 0, 4);
    return bits(word, 8, 8) == 0xbf && mask ? 4 - __builtin_ctz(mask) : 0;
}
