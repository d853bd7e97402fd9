/* Which general registers an A64 instruction uses, and what memory. This goes by the classes of the
 * encoding, so that it also has an answer for instructions that are newer than any table. */
#pragma once

#include "abi/operand.h"
#include "arch/bit_field.h"

/* The places of a register's number. */
enum a64_field {
    FIELD_D = 1, /* Rd or Rt */
    FIELD_N = 2,
    FIELD_A = 4, /* Ra or Rt2 */
    FIELD_M = 8, /* Rm or Rs */
    FIELD_ALL = 15,
};

enum a64_certainty {
    FIELDS_EXACT,   /* these are its general registers, so they can be renamed */
    FIELDS_AT_MOST, /* they may also be vector registers, or constants */
    FIELDS_UNKNOWN, /* each may also start a pair; and it may use x8 to x18 without naming them */
};

struct a64_fields {
    uint8_t read, written; /* enum a64_field */
    uint8_t certainty;     /* enum a64_certainty */
};

static inline uint32_t a64_word_at(const uint8_t *bytes)
{
    uint32_t word;
    __builtin_memcpy(&word, bytes, sizeof word);
    return word;
}

static inline unsigned a64_field_shift(enum a64_field field)
{
    return field == FIELD_M ? 16 : 5 * __builtin_ctz(field);
}

static inline unsigned a64_field(uint32_t word, enum a64_field field)
{
    return bit_field(word, a64_field_shift(field), 5);
}

static inline int64_t a64_signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int32_t)(word << (32 - lowest - width)) >> (32 - width);
}

/* adr or adrp. */
static inline bool a64_is_address(uint32_t word)
{
    return (word & 0x1f000000) == 0x10000000;
}

/* What that computes. */
static inline uint64_t a64_address(uint32_t word, uint64_t pc)
{
    const uint64_t page = 4096;
    uint64_t distance = a64_signed_field(word, 5, 19) * 4 + bit_field(word, 29, 2);
    return word >> 31 ? ALIGN_DOWN(pc, page) + distance * page : pc + distance;
}

static inline bool a64_is_literal_load(uint32_t word)
{
    return (word & 0x3b000000) == 0x18000000;
}

/* A load-exclusive or a store-exclusive, of one register or two, privileged or not. */
static inline bool a64_is_exclusive(uint32_t word)
{
    return (word & 0x3fa00000) == 0x08000000 || (word & 0xbfa00000) == 0x88200000 ||
           (word & 0xbfa00000) == 0x89000000;
}

/* Where an instruction of FEAT_MOPS has the two bits of its stage; a fill has them lower. */
static inline unsigned a64_stage_shift(uint32_t word)
{
    return bit_field(word, 22, 2) == 3 ? 14 : 22;
}

static inline bool a64_is_staged(uint32_t word)
{
    return (word & 0xfb200c00) == 0x19000400 && bit_field(word, a64_stage_shift(word), 2) != 3;
}

/* For any instruction but a branch. */
struct a64_fields a64_fields_of(uint32_t word);
/* A bit for each register that the fields name; 31 is the stack pointer or zero. */
uint32_t a64_registers_in(uint32_t word, unsigned fields);
/* The same for all that the instruction may use. */
uint32_t a64_registers_used(uint32_t word);

/* What a load or store accesses. False for other instructions, and for those whose size is not a
 * constant. An index of 32 bits has MODIFIER_EXTEND, and the stack pointer is 31. */
bool a64_find_access(uint32_t word, struct operand *access);

/* An operand's modifier: what is done to a register, with `shift` as the amount. */
enum {
    MODIFIER_LSL,
    MODIFIER_LSR,
    MODIFIER_ASR,
    MODIFIER_ROR,
    MODIFIER_ADDRESS,    /* without its signature */
    MODIFIER_EXTEND = 8, /* plus the instruction's `option` */
    MODIFIER_KINDS = 15,
    MODIFIER_NEGATED = 16,
};
