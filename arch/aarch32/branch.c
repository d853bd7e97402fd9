#include "arch/aarch32/branch.h"

#include "arch/bit_field.h"

static uint32_t sign_extend(uint32_t value, unsigned width)
{
    uint32_t sign = 1U << (width - 1);
    return (value ^ sign) - sign;
}

uint32_t a32_branch_target(uint32_t word, uint32_t address)
{
    bool is_blx = bit_field(word, 28, 4) == 0xf;
    uint32_t half_word = is_blx ? bit_field(word, 24, 1) << 1 : 0;
    return address + 8 + sign_extend(bit_field(word, 0, 24) << 2 | half_word, 26);
}

static uint32_t narrow_distance(uint32_t word)
{
    if (bit_field(word, 12, 4) == 0xd) /* b<c> */
        return sign_extend(bit_field(word, 0, 8) << 1, 9);
    if (bit_field(word, 12, 4) == 0xe) /* b */
        return sign_extend(bit_field(word, 0, 11) << 1, 12);
    return bit_field(word, 9, 1) << 6 | bit_field(word, 3, 5) << 1; /* cbz, cbnz */
}

uint32_t t32_branch_target(uint32_t word, uint32_t address)
{
    uint32_t pc = address + 4;
    if (t32_insn_size(word) == 2)
        return pc + narrow_distance(word);
    uint32_t sign = bit_field(word, 10, 1), j1 = bit_field(word, 29, 1),
             j2 = bit_field(word, 27, 1);
    uint32_t low = bit_field(word, 16, 11) << 1;
    bool links = bit_field(word, 30, 1), stays_t32 = bit_field(word, 28, 1);
    if (!links && !stays_t32) /* b<c>.w */
        return pc + sign_extend(
                        sign << 20 | j2 << 19 | j1 << 18 | bit_field(word, 0, 6) << 12 | low, 21);
    uint32_t high = sign << 2 | (j1 == sign) << 1 | (j2 == sign);
    return (stays_t32 ? pc : ALIGN_DOWN(pc, 4)) +
           sign_extend(high << 22 | bit_field(word, 0, 10) << 12 | low, 25);
}

unsigned t32_insn_size(uint32_t word)
{
    return bit_field(word, 11, 5) >= 0x1d ? 4 : 2;
}

unsigned t32_it_length(uint32_t word)
{
    uint32_t mask = bit_field(word, 0, 4);
    return bit_field(word, 8, 8) == 0xbf && mask ? 4 - __builtin_ctz(mask) : 0;
}
