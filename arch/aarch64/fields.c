/* Arm ARM, "A64 instruction set encoding". */
#include "arch/aarch64/fields.h"

enum {
    D = FIELD_D,
    N = FIELD_N,
    A = FIELD_A,
    M = FIELD_M,
    STACK_POINTER = 31,
    IS_VECTOR = 1 << 26,
    IS_LOAD = 1 << 22,
    OPTION_UNEXTENDED = 3,
};

struct encoding {
    uint32_t mask, value;
    struct a64_fields fields;
};

/* The first that matches counts. */
static const struct encoding encodings[] = {
    {0x1f000000, 0x10000000, {0, D}},         /* adr, adrp */
    {0x1f800000, 0x11000000, {N, D}},         /* add, sub with a constant */
    {0x1f800000, 0x12000000, {N, D}},         /* and, orr, eor with a constant */
    {0x7f800000, 0x72800000, {D, D}},         /* movk */
    {0x1f800000, 0x12800000, {0, D}},         /* movn, movz */
    {0x7f800000, 0x33000000, {N | D, D}},     /* bfm */
    {0x1f800000, 0x13000000, {N, D}},         /* sbfm, ubfm */
    {0x1e000000, 0x0a000000, {N | M, D}},     /* logic and sums of registers */
    {0x1fe00000, 0x1a800000, {N | M, D}},     /* csel and its like */
    {0x1fe00800, 0x1a400000, {N | M, 0}},     /* ccmp, ccmn */
    {0x1fe00800, 0x1a400800, {N, 0}},         /* the same with a constant */
    {0x1f000000, 0x1b000000, {N | M | A, D}}, /* products */
    {0x5fe00000, 0x1ac00000, {N | M, D}},     /* divisions, shifts, checksums */
    {0x5fffe000, 0x5ac00000, {N, D}},         /* rev, clz and their like */
    {0x1fe0fc00, 0x1a000000, {N | M, D}},     /* adc, sbc */
    {0x7fa00000, 0x13800000, {N | M, D}},     /* extr */

    {0x5f200000, 0x1e000000, {N | D, D, FIELDS_AT_MOST}}, /* to and from fixed point */
    {0x5f20fc00, 0x1e200000, {N | D, D, FIELDS_AT_MOST}}, /* to and from integers */
    {0x9fe08400, 0x0e000400, {N | D, D, FIELDS_AT_MOST}}, /* dup, ins, smov, umov */
    {0x0e000000, 0x0e000000, {0, 0}},                     /* all other SIMD and floating point */
    {0x1e000000, 0x04000000, {N | D | M, D, FIELDS_AT_MOST}}, /* SVE */

    {0xfffffd1f, 0xd503201f, {0, 0}},                 /* nop, yield, wfe, esb, csdb ... */
    {0xffffff1f, 0xd503231f, {0, 0}},                 /* signing x30, which is never taken away */
    {0xfffff01f, 0xd503201f, {0, 0, FIELDS_UNKNOWN}}, /* other hints, such as autia1716 */
    {0xffc00000, 0xd5000000, {D, D, FIELDS_AT_MOST}}, /* barriers, mrs, msr, dc, ic */
    {0xff000000, 0xd4000000, {0, 0}},                 /* svc, brk and their like */
    {0xffff0000, 0x00000000, {0, 0}},                 /* udf */
};

/* A load or store of the base architecture. */
struct transfer {
    struct operand access;
    struct a64_fields fields;
};

static struct transfer transfer_of(uint32_t word, unsigned size, bool is_load, unsigned data)
{
    struct transfer transfer = {operand_memory(a64_field(word, FIELD_N), 0), {N}};
    transfer.access.size = size;
    transfer.access.use = is_load ? USE_READ : USE_WRITTEN;
    if (!(word & IS_VECTOR))
        *(is_load ? &transfer.fields.written : &transfer.fields.read) |= data;
    return transfer;
}

static bool is_single(uint32_t word)
{
    bool is_other =
        !bit_field(word, 24, 1) && bit_field(word, 21, 1) && bit_field(word, 10, 2) != 2;
    return (word & 0x3a000000) == 0x38000000 && !is_other;
}

static struct transfer decode_single(uint32_t word)
{
    enum {
        POST_INDEX = 1,
        PRE_INDEX = 3
    };
    unsigned scale = word >> 30, operation = bit_field(word, 22, 2), mode = bit_field(word, 10, 2);
    bool is_vector = word & IS_VECTOR, is_prefetch = !is_vector && scale == 3 && operation == 2;
    if (is_vector && operation >= 2)
        scale = 4;
    struct transfer transfer =
        transfer_of(word, 1 << scale, is_vector ? operation & 1 : operation, is_prefetch ? 0 : D);
    struct operand *access = &transfer.access;
    if (is_prefetch)
        access->use |= USE_PARTIAL;
    if (bit_field(word, 24, 1)) {
        access->constant = bit_field(word, 10, 12) << scale;
    } else if (bit_field(word, 21, 1)) {
        unsigned option = bit_field(word, 13, 3), index = a64_field(word, FIELD_M);
        transfer.fields.read |= M;
        access->index = index == STACK_POINTER ? OPERAND_ABSENT : index;
        access->shift = bit_field(word, 12, 1) * scale;
        access->modifier = option % 4 == OPTION_UNEXTENDED ? 0 : MODIFIER_EXTEND + option;
    } else {
        access->constant = mode == POST_INDEX ? 0 : a64_signed_field(word, 12, 9);
        transfer.fields.written |= mode == POST_INDEX || mode == PRE_INDEX ? N : 0;
    }
    return transfer;
}

/* stgp also stores a tag, and scales its offset otherwise. */
static bool is_pair(uint32_t word)
{
    return (word & 0x3a000000) == 0x28000000 && word >> 30 != 3 &&
           (word & 0xfe400000) != 0x68000000;
}

static struct transfer decode_pair(uint32_t word)
{
    enum {
        POST_INDEX = 1
    };
    unsigned size = 4 << (word & IS_VECTOR ? word >> 30 : word >> 31),
             mode = bit_field(word, 23, 2);
    struct transfer transfer = transfer_of(word, 2 * size, word & IS_LOAD, D | A);
    transfer.access.constant = mode == POST_INDEX ? 0 : a64_signed_field(word, 15, 7) * size;
    transfer.fields.written |= mode % 2 ? N : 0;
    return transfer;
}

/* ld1 to ld4, and st1 to st4. */
static bool is_structure(uint32_t word)
{
    return (word & 0xbe000000) == 0x0c000000;
}

static unsigned structure_size(uint32_t word)
{
    static const uint8_t counts[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    if (!bit_field(word, 24, 1))
        return counts[bit_field(word, 12, 4)] * (8U << bit_field(word, 30, 1));
    unsigned count = (bit_field(word, 13, 1) << 1 | bit_field(word, 21, 1)) + 1;
    unsigned scale = bit_field(word, 14, 2), size = bit_field(word, 10, 2);
    return count << (scale == 3 ? size : scale + (scale == 2 && size == 1));
}

static struct transfer decode_structure(uint32_t word)
{
    struct transfer transfer = transfer_of(word, structure_size(word), word & IS_LOAD, 0);
    if (bit_field(word, 23, 1))
        transfer.fields = (struct a64_fields){N | M, N};
    /* Compilers load a whole vector with ldr; this is how searches for a byte are written. */
    if ((word & 0xbf40fc00) == 0x0c407000)
        transfer.access.use |= USE_SCANNED;
    return transfer;
}

static bool decode_transfer(uint32_t word, struct transfer *transfer)
{
    if (is_single(word))
        *transfer = decode_single(word);
    else if (is_pair(word))
        *transfer = decode_pair(word);
    else if (is_structure(word))
        *transfer = decode_structure(word);
    else
        return false;
    return true;
}

struct a64_fields a64_fields_of(uint32_t word)
{
    struct transfer transfer;
    if (decode_transfer(word, &transfer))
        return transfer.fields;
    for (size_t i = 0; i < COUNT_OF(encodings); i++)
        if ((word & encodings[i].mask) == encodings[i].value)
            return encodings[i].fields;
    return (struct a64_fields){FIELD_ALL, FIELD_ALL, FIELDS_UNKNOWN};
}

uint32_t a64_registers_in(uint32_t word, unsigned fields)
{
    uint32_t registers = 0;
    for (; fields; fields &= fields - 1)
        registers |= 1U << a64_field(word, fields & -fields);
    return registers;
}

uint32_t a64_registers_used(uint32_t word)
{
    const uint32_t even = 0x55555555, unnamed = 0x7ff << 8;
    struct a64_fields fields = a64_fields_of(word);
    uint32_t named = a64_registers_in(word, fields.read | fields.written);
    if ((word & 0xffe08c00) == 0xf8208000 && bit_field(word, 12, 3)) /* ld64b and st64b */
        return named | 0xffU << a64_field(word, FIELD_D);
    return fields.certainty == FIELDS_UNKNOWN ? named | (named & even) << 1 | unnamed : named;
}

/* Those that are exclusive, ordered or atomic. They take no offset. */
static bool find_atomic_access(uint32_t word, struct operand *access)
{
    *access = operand_memory(a64_field(word, FIELD_N), 0);
    access->size = 1 << (word >> 30);
    access->use = USE_READ | USE_WRITTEN;
    if ((word & 0x3f200c00) == 0x38200000) { /* ldadd, swp, ldapr and their like */
        if (bit_field(word, 12, 4) == 0xc)
            access->use = USE_READ;
        return bit_field(word, 12, 4) <= 8 || access->use == USE_READ;
    }
    bool is_double = (word & 0x3fa00000) == 0x08200000;
    if (is_double)
        access->size = 8 << bit_field(word, 30, 1);
    if (a64_is_exclusive(word) || !bit_field(word, 21, 1))
        access->use = word & IS_LOAD ? USE_READ : USE_WRITTEN;
    return (word & 0x3f000000) == 0x08000000;
}

static bool find_literal_access(uint32_t word, struct operand *access)
{
    unsigned kind = word >> 30;
    *access = operand_memory(OPERAND_PC, 4 * a64_signed_field(word, 5, 19));
    access->size = 4 << (word & IS_VECTOR ? kind : kind % 2);
    access->use = USE_READ;
    return kind != 3;
}

bool a64_find_access(uint32_t word, struct operand *access)
{
    struct transfer transfer;
    if (a64_is_literal_load(word))
        return find_literal_access(word, access);
    if (decode_transfer(word, &transfer))
        *access = transfer.access;
    else if (!find_atomic_access(word, access))
        return false;
    if (access->base == STACK_POINTER)
        access->use |= USE_STACK;
    return true;
}
