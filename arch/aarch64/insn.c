/* Arm ARM, "Branches, Exception Generating and System instructions". Any other word is taken as
 * valid, so that a new extension never stops a decode. */
#include <string.h>

#include "arch/insn_sets.h"

struct encoding {
    uint32_t mask, value;
    uint8_t class;
    uint8_t offset_shift, offset_bits; /* where a direct branch holds its distance, in words */
};

static const struct encoding encodings[] = {
    {0xfc000000, 0x14000000, INSN_JUMP, 0, 26},        /* b */
    {0xfc000000, 0x94000000, INSN_CALL, 0, 26},        /* bl */
    {0xff000000, 0x54000000, INSN_CONDITIONAL, 5, 19}, /* b.cond, bc.cond */
    {0x7e000000, 0x34000000, INSN_CONDITIONAL, 5, 19}, /* cbz, cbnz */
    {0x7e000000, 0x36000000, INSN_CONDITIONAL, 5, 14}, /* tbz, tbnz */
    {0x7ec00000, 0x74800000, INSN_OTHER},              /* conditions that cb<cc> lacks */
    {0x7e004000, 0x74000000, INSN_CONDITIONAL, 5, 9},  /* cb<cc>, cbb<cc> */
    {0xff00c000, 0x7400c000, INSN_CONDITIONAL, 5, 9},  /* cbh<cc> */
    {0xfffffc1f, 0xd61f0000, INSN_INDIRECT_JUMP},      /* br */
    {0xfffff81f, 0xd61f081f, INSN_INDIRECT_JUMP},      /* braaz, brabz */
    {0xfffff800, 0xd71f0800, INSN_INDIRECT_JUMP},      /* braa, brab */
    {0xfffffc1f, 0xd63f0000, INSN_INDIRECT_CALL},      /* blr */
    {0xfffff81f, 0xd63f081f, INSN_INDIRECT_CALL},      /* blraaz, blrabz */
    {0xfffff800, 0xd73f0800, INSN_INDIRECT_CALL},      /* blraa, blrab */
    {0xfffffc1f, 0xd65f0000, INSN_RETURN},             /* ret */
    {0xfffffbe0, 0xd65f0be0, INSN_RETURN},             /* retaa, retab, reta{a,b}sppcr */
    {0xffc0001f, 0x5500001f, INSN_RETURN},             /* reta{a,b}sppc */
    {0xffffffff, 0xd69f03e0, INSN_FAR},                /* eret */
    {0xfffffbff, 0xd69f0bff, INSN_FAR},                /* eretaa, eretab */
    {0xffffffff, 0xd6bf03e0, INSN_FAR},                /* drps */
    {0xffe0001f, 0xd4000001, INSN_FAR},                /* svc */
    {0xffe0001e, 0xd4000002, INSN_FAR},                /* hvc, smc */
    {0xffe0001f, 0xd4200000, INSN_STOP},               /* brk */
    {0xffe0001f, 0xd4400000, INSN_STOP},               /* hlt */
};

static uint64_t distance(uint32_t word, const struct encoding *encoding)
{
    uint64_t sign = 1ULL << (encoding->offset_bits - 1);
    uint64_t field = (word >> encoding->offset_shift) & (2 * sign - 1);
    return ((field ^ sign) - sign) * 4;
}

bool insn_classify_a64(const uint8_t *bytes, size_t available, uint64_t address, struct insn *insn)
{
    uint32_t word;
    if (available < sizeof word)
        return false;
    memcpy(&word, bytes, sizeof word);
    bool is_udf = word >> 16 == 0, in_branch_group = (word & 0x1c000000) == 0x14000000;
    *insn = (struct insn){.size = sizeof word, .class = is_udf ? INSN_STOP : INSN_OTHER};
    for (size_t i = 0; in_branch_group && i < COUNT_OF(encodings); i++) {
        if ((word & encodings[i].mask) != encodings[i].value)
            continue;
        insn->class = encodings[i].class;
        if (encodings[i].offset_bits)
            insn->target = address + distance(word, &encodings[i]);
        break;
    }
    return true;
}
