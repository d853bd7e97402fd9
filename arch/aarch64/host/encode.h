/* The A64 instructions that hwcov writes, and takes apart to move them. */
#pragma once

#include "arch/aarch64/fields.h"
#include "host_cpu.h"

enum {
    A64_SIZE = 4,
    A64_LOADS = 1 << 22,         /* makes a load of a store */
    A64_OPPOSITE_TEST = 1 << 24, /* makes cbnz of cbz, and tbnz of tbz */
    A64_OF_VECTOR = 1 << 26,     /* in a load or store */
};

#define A64_SVC 0xd4000001U
#define A64_BRK 0xd4200000U
#define A64_RET 0xd65f03c0U
#define A64_BTI_C 0xd503245fU
#define A64_BL 0x94000000U
#define A64_NOP 0xd503201fU
#define A64_UDF 0x00000000U
#define A64_CLREX 0xd5033f5fU
#define A64_PACM 0xd50324ffU
#define A64_PACIASPPC 0xdac1a3feU

/* movz, or with `keeps` movk, of the `part`-th 16 bits of `value`. */
static inline uint32_t a64_move_part(unsigned into, uint64_t value, unsigned part, bool keeps)
{
    return (keeps ? 0xf2800000 : 0xd2800000) | part << 21 | (uint16_t)(value >> 16 * part) << 5 |
           into;
}

static inline bool a64_jump_reaches(int64_t distance)
{
    return distance >= -(int64_t)CPU_JUMP_REACH && distance < (int64_t)CPU_JUMP_REACH;
}

static inline uint32_t a64_jump(int64_t distance)
{
    return 0x14000000 | ((uint32_t)(distance / A64_SIZE) & 0x03ffffff);
}

static inline bool a64_is_jump_or_call(uint32_t word)
{
    return (word & 0x7c000000) == 0x14000000;
}

static inline bool a64_is_flag_branch(uint32_t word)
{
    return (word & 0xff000000) == 0x54000000;
}

/* cbz or cbnz. */
static inline bool a64_is_zero_branch(uint32_t word)
{
    return (word & 0x7e000000) == 0x34000000;
}

/* tbz or tbnz. */
static inline bool a64_is_bit_branch(uint32_t word)
{
    return (word & 0x7e000000) == 0x36000000;
}

/* Where a direct branch holds its distance, in instructions. */
struct a64_distance {
    unsigned lowest, width;
};

static inline struct a64_distance a64_distance_field(uint32_t word)
{
    if (a64_is_jump_or_call(word))
        return (struct a64_distance){0, 26};
    return (struct a64_distance){5, a64_is_bit_branch(word) ? 14 : 19};
}

/* Any conditional branch, made to go so many instructions ahead. */
static inline uint32_t a64_retarget(uint32_t word, uint32_t ahead)
{
    return (word & ~(a64_is_bit_branch(word) ? 0x0007ffe0U : 0x00ffffe0U)) | ahead << 5;
}

static inline uint32_t a64_move(unsigned into, unsigned from)
{
    return 0xaa0003e0 | from << 16 | into;
}

static inline uint32_t a64_address_ahead(unsigned into, uint32_t ahead)
{
    return 0x10000000 | ahead << 5 | into;
}

/* Of 32 bits. */
static inline uint32_t a64_reverse_bytes(unsigned into, unsigned from)
{
    return 0x5ac00800 | from << 5 | into;
}

/* A return to the address in a register, which BTI lets land anywhere. */
static inline uint32_t a64_return_to(unsigned reg)
{
    return 0xd65f0000 | reg << 5;
}

/* BTI lets these land on any function, if the register is x16. */
static inline uint32_t a64_jump_to(unsigned reg)
{
    return 0xd61f0000 | reg << 5;
}

static inline uint32_t a64_call_to(unsigned reg)
{
    return 0xd63f0000 | reg << 5;
}

/* paciasp or pacibsp. */
static inline bool a64_signs_return(uint32_t word)
{
    return (word & ~0x40U) == 0xd503233f;
}

/* bti, paciasp or pacibsp: where BTI lets a call land. */
static inline bool a64_is_landing(uint32_t word)
{
    return (word & ~0xc0U) == 0xd503241f || a64_signs_return(word);
}

static inline uint32_t a64_load(unsigned into, unsigned base)
{
    return 0xf9400000 | base << 5 | into;
}

static inline uint32_t a64_store(unsigned from, unsigned base)
{
    return 0xf9000000 | base << 5 | from;
}

static inline uint32_t a64_load_literal(unsigned into, uint32_t ahead)
{
    return 0x58000000 | ahead << 5 | into;
}

/* The same load as a literal one that is no prefetch, but from the address in `base`. */
static inline uint32_t a64_literal_load_through(uint32_t word, unsigned into, unsigned base)
{
    /* w, x and signed w; s, d and q. */
    static const uint32_t loads[2][3] = {{0xb9400000, 0xf9400000, 0xb9800000},
                                         {0xbd400000, 0xfd400000, 0x3dc00000}};
    return loads[!!(word & A64_OF_VECTOR)][word >> 30] | base << 5 | into;
}

static inline uint32_t a64_load_byte(unsigned into, unsigned base)
{
    return 0x39400000 | base << 5 | into;
}

static inline uint32_t a64_branch_unless_zero(unsigned reg, uint32_t ahead)
{
    return 0x35000000 | ahead << 5 | reg;
}

/* These move sp by 32, past the frame pointer that Go keeps just below it. */
static inline uint32_t a64_push(unsigned reg)
{
    return 0xf81e0fe0 | reg;
}

static inline uint32_t a64_pop(unsigned reg)
{
    return 0xf84207e0 | reg;
}

/* Moves sp down by `size`, and stores both there. */
static inline uint32_t a64_push_pair(unsigned first, unsigned second, unsigned size)
{
    return 0xa98003e0 | (-size / 8 & 0x7f) << 15 | second << 10 | first;
}
