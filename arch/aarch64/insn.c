/* Arm ARM, "Branches, Exception Generating and System instructions". Any other word is taken as
 * valid, so that a new extension never stops a decode. */
#include "arch/aarch64/fields.h"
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

static bool is_in_branch_group(uint32_t word)
{
    return (word & 0x1c000000) == 0x14000000;
}

bool a64_classify(const uint8_t *bytes, size_t available, uint64_t address, struct insn *insn)
{
    if (available < sizeof(uint32_t))
        return false;
    uint32_t word = a64_word_at(bytes);
    bool is_udf = word >> 16 == 0;
    *insn = (struct insn){.size = sizeof word, .class = is_udf ? INSN_STOP : INSN_OTHER};
    for (size_t i = 0; is_in_branch_group(word) && i < COUNT_OF(encodings); i++) {
        if ((word & encodings[i].mask) != encodings[i].value)
            continue;
        insn->class = encodings[i].class;
        if (encodings[i].offset_bits)
            insn->target = address + 4 * a64_signed_field(word, encodings[i].offset_shift,
                                                          encodings[i].offset_bits);
        break;
    }
    return true;
}

static bool is_adr(uint32_t word)
{
    return (word & 0x9f000000) == 0x10000000;
}

static bool is_adrp(uint32_t word)
{
    return (word & 0x9f000000) == 0x90000000;
}

static bool is_add_immediate(uint32_t word)
{
    return (word & 0xffc00000) == 0x91000000;
}

static unsigned rd(uint32_t word)
{
    return bit_field(word, 0, 5);
}

static unsigned rn(uint32_t word)
{
    return bit_field(word, 5, 5);
}

static unsigned rm(uint32_t word)
{
    return bit_field(word, 16, 5);
}

/* Compilers schedule the add that completes an adrp a few instructions after it. */
static bool find_low_bits(const uint8_t *bytes, size_t available, uint32_t *low)
{
    for (size_t at = 4; at + 4 <= MIN(available, 32); at += 4) {
        uint32_t word = a64_word_at(bytes + at);
        *low = bit_field(word, 10, 12);
        if (rn(word) == rd(a64_word_at(bytes)))
            return is_add_immediate(word);
    }
    return false;
}

bool a64_examine(const uint8_t *bytes, size_t available, uint64_t address, struct instruction *op)
{
    *op = (struct instruction){address, bytes, .isa = ISA_A64};
    if (address % 4 || !a64_classify(bytes, available, address, &op->insn))
        return false;
    uint32_t word = a64_word_at(bytes), group = bit_field(word, 25, 4), low;
    bool is_nop = word == 0xd503201f, is_unallocated = group < 2 || group == 3;
    op->traits = is_nop ? TRAIT_PADDING : TRAIT_OPENER;
    if (is_unallocated)
        op->traits = TRAIT_ODD;
    if (a64_is_literal_load(word)) {
        op->reference = address + 4 * a64_signed_field(word, 5, 19);
        op->traits |= TRAIT_ACCESS;
    } else if (is_adr(word)) {
        op->reference = a64_address(word, address);
        op->traits |= TRAIT_ADDRESS;
    } else if (is_adrp(word) && find_low_bits(bytes, available, &low)) {
        op->reference = a64_address(word, address) + low;
        op->traits |= TRAIT_ADDRESS;
    }
    return true;
}

bool a64_follow_pages(const struct instruction *op, struct insn_pages *pages,
                      struct insn_half *half)
{
    enum {
        FIRST_PRESERVED = 19,
        KNOWN = 1, /* marks a page, since a small program has data in page 0 */
    };
    uint32_t word = a64_word_at(op->bytes);
    bool is_access = (word & 0x3b000000) == 0x39000000; /* ldr and str, with an unsigned offset */
    bool is_vector = bit_field(word, 26, 1);
    uint64_t page = is_access || is_add_immediate(word) ? pages->pages[rn(word)] : 0;
    unsigned scale = is_vector && bit_field(word, 23, 1) ? 4 : bit_field(word, 30, 2);
    *half = (struct insn_half){
        page ? page - KNOWN + ((uint64_t)bit_field(word, 10, 12) << (is_access ? scale : 0)) : 0,
        !is_access};
    /* A load of a pair is left out, as an epilogue in the middle of a function makes one. */
    bool computes = bit_field(word, 26, 3) == 4 || bit_field(word, 25, 3) == 5;
    bool loads = (word & 0x3e000000) == 0x38000000 && bit_field(word, 22, 2) &&
                 !(rn(word) == 31 && !is_access);
    bool copies = (word & 0xffe0ffe0) == 0xaa0003e0;
    if (is_adrp(word))
        pages->pages[rd(word)] = a64_address(word, op->pc) + KNOWN;
    else if (computes || loads)
        pages->pages[rd(word)] = copies ? pages->pages[bit_field(word, 16, 5)] : 0;
    for (unsigned i = 0; i < FIRST_PRESERVED && insn_may_resume(&op->insn); i++)
        pages->pages[i] = 0;
    return page || is_adrp(word);
}

/* The step after `from` that last set a register, or `length`. A store counts too, which at worst
 * hides a table. */
static size_t find_setter(const struct insn_step *path, size_t length, size_t from, unsigned number)
{
    while (++from < length) {
        uint32_t word = a64_word_at(path[from].bytes);
        if (rd(word) == number && !is_in_branch_group(word))
            return from;
    }
    return length;
}

/* The value of a register at step `from`, if adr, or adrp and add, made it. */
static bool find_address(const struct insn_step *path, size_t length, size_t from, unsigned number,
                         uint64_t *address)
{
    size_t at = find_setter(path, length, from, number);
    uint32_t word = at < length ? a64_word_at(path[at].bytes) : 0, low = 0;
    if (is_add_immediate(word)) {
        low = bit_field(word, 10, 12);
        at = find_setter(path, length, at, rn(word));
        word = at < length ? a64_word_at(path[at].bytes) : 0;
    }
    if (!is_adr(word) && !is_adrp(word))
        return false;
    *address = a64_address(word, path[at].address) + low;
    return true;
}

/* The number of cases that the last "cmp; b.hi" or "cmp; b.ls" lets through, or 0. */
static uint64_t find_case_count(const struct insn_step *path, size_t length)
{
    bool is_checked = false;
    for (size_t i = 1; i < MIN(length, 24); i++) {
        uint32_t word = a64_word_at(path[i].bytes);
        is_checked |= (word & 0xff00001e) == 0x54000008;
        if ((word & 0x7fc0001f) == 0x7100001f)
            return is_checked ? bit_field(word, 10, 12) + 1 : 0;
    }
    return 0;
}

/* ldrb, ldrh or ldr entry, [table, index]; adr base; add target, base, entry, extend #2; br. */
bool a64_find_jump_table(const struct insn_step *path, size_t length, struct jump_table *table)
{
    size_t sum = find_setter(path, length, 0, rn(a64_word_at(path[0].bytes)));
    uint32_t add = sum < length ? a64_word_at(path[sum].bytes) : 0;
    bool is_extended = (add & 0xffe00000) == 0x8b200000;
    if (!is_extended && (add & 0xffe0e000) != 0x8b000000)
        return false;
    size_t fetch = find_setter(path, length, sum, rm(add));
    uint32_t load = fetch < length ? a64_word_at(path[fetch].bytes) : 0;
    if ((load & 0x3f200c00) != 0x38200800)
        return false;
    *table = (struct jump_table){
        .count = find_case_count(path, length),
        .entry_size = 1 << bit_field(load, 30, 2),
        .shift = bit_field(add, 10, 3),
        .is_signed = bit_field(load, 23, 1) || (is_extended && bit_field(add, 15, 1)),
    };
    return table->count && find_address(path, length, sum, rn(add), &table->base) &&
           find_address(path, length, fetch, rn(load), &table->address);
}

/* [bti c;] adrp x16, page; ldr x17, [x16, low]; ... */
bool a64_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address, uint64_t *slot)
{
    if (available < 16)
        return false;
    size_t at = a64_word_at(bytes) == 0xd503245f ? 4 : 0;
    uint32_t page = a64_word_at(bytes + at), load = a64_word_at(bytes + at + 4);
    *slot = a64_address(page, address + at) + 8 * bit_field(load, 10, 12);
    return is_adrp(page) && rd(page) == 16 && (load & 0xffc003ff) == 0xf9400211;
}
