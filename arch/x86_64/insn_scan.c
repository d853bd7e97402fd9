/* Runs through 64-bit code with one look-up for each instruction. Its speed is set by the chain
 * from one instruction's start to the next, and no branch depends on the kind of instruction, which
 * a CPU could not predict. */
#include <string.h>

#include "arch/insn_sets.h"
#include "arch/x86_64/insn_parts.h"

/* What is to be noted, and where an instruction has its distance. */
struct shape {
    uint8_t class, traits;
    uint8_t from_end;
    uint8_t excess; /* the bits by which it is shorter than 32 */
};

enum {
    SHAPE_PLAIN,
    SHAPE_PLAIN_BY_SIB, /* four bytes longer if SIB.base is 5 */
    FIRST_NOTED_SHAPE,
    SHAPE_OTHER = 15,
};

static const struct shape shapes[SHAPE_OTHER] = {
    [FIRST_NOTED_SHAPE] = {INSN_CONDITIONAL, 0, 1, 24},
    {INSN_CONDITIONAL, 0, 4},
    {INSN_JUMP, 0, 1, 24},
    {INSN_JUMP, 0, 4},
    {INSN_CALL, 0, 4},
    {INSN_RETURN},
    {INSN_INDIRECT_CALL},
    {INSN_INDIRECT_JUMP},
    {INSN_OTHER, TRAIT_PADDING},
    {INSN_OTHER, TRAIT_ADDRESS, 4},
    {INSN_OTHER, TRAIT_ACCESS, 4},
    {INSN_OTHER, TRAIT_ACCESS, 5},
    {INSN_OTHER, TRAIT_ACCESS, 8},
};

/* By REX.W, opcode and the next byte: a shape in the high half, and the size from the opcode on in
 * the low one; 0 until it is needed. Threads that race to fill an entry write the same value. */
static uint8_t entries[2][X86_MAP_OTHER * 256];

static struct shape shape_of(const uint8_t *bytes, const struct x86_parts *parts)
{
    struct instruction op;
    x86_examine(ISA_X86_64, bytes, INSN_MAX_SIZE, 0, &op);
    struct shape shape = {op.insn.class, op.traits & ~(TRAIT_OPENER | TRAIT_CONSTANT)};
    if (insn_is_direct(&op.insn)) {
        shape.from_end = parts->immediate_size;
        shape.excess = 32 - 8 * parts->immediate_size;
    } else if (shape.traits & (TRAIT_ACCESS | TRAIT_ADDRESS)) {
        shape.from_end = parts->immediate_size + 4;
    }
    return shape;
}

static __attribute__((noinline)) uint8_t learn(const uint8_t *bytes, size_t opcode_at)
{
    struct x86_parts parts;
    if (!x86_parts_without_prefix(bytes, &parts))
        return SHAPE_OTHER << 4;
    struct shape shape = shape_of(bytes, &parts);
    unsigned index = 0, size = parts.insn.size - opcode_at;
    while (index < SHAPE_OTHER && memcmp(&shapes[index], &shape, sizeof shape) != 0)
        index++;
    if ((parts.modrm & 0xc7) != 0x04)
        return index << 4 | size;
    if (index != SHAPE_PLAIN)
        return SHAPE_OTHER << 4;
    return SHAPE_PLAIN_BY_SIB << 4 | (size - ((bytes[opcode_at + 2] & 7) == 5 ? 4 : 0));
}

static inline uint64_t word_at(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline struct insn_note note_of(const uint8_t *bytes, size_t at, size_t end,
                                       struct shape shape)
{
    uint32_t field;
    memcpy(&field, bytes + end - shape.from_end, sizeof field);
    return (struct insn_note){at, end - at, shape.class, shape.traits,
                              (int32_t)(field << shape.excess) >> shape.excess};
}

void x86_scan(const uint8_t *bytes, size_t available, size_t limit, struct insn_run *run)
{
    const size_t margin = INSN_MAX_SIZE + sizeof(uint32_t);
    size_t at = 0, count = 0;
    uint64_t starts = 0;
    limit = MIN(MIN(limit, INSN_MAX_RUN), available - MIN(available, margin));
    while (at < limit) {
        uint64_t word = word_at(bytes + at);
        size_t has_rex = (word & 0xf0) == 0x40, is_wide = (word & 0xf8) == 0x48;
        size_t is_escaped = ((uint8_t)word == 0x0f) | ((word & 0xfff0) == 0x0f40);
        size_t opcode_at = has_rex + is_escaped;
        word >>= 8 * opcode_at;
        uint8_t *known = &entries[is_wide][(is_escaped << 16) + __builtin_bswap16(word)];
        unsigned entry = __atomic_load_n(known, __ATOMIC_RELAXED);
        if (UNLIKELY(!entry))
            __atomic_store_n(known, entry = learn(bytes + at, opcode_at), __ATOMIC_RELAXED);
        unsigned shape = entry >> 4;
        size_t end = at + opcode_at + (entry & 15);
        if (UNLIKELY((shape == SHAPE_OTHER) |
                     ((shape == SHAPE_PLAIN_BY_SIB) & ((word >> 16 & 7) == 5)))) {
            if (shape == SHAPE_OTHER)
                break;
            end += 4;
        }
        starts |= 1ULL << at;
        run->notes[count] = note_of(bytes, at, end, shapes[shape]);
        count += shape >= FIRST_NOTED_SHAPE;
        at = end;
    }
    run->size = at;
    run->starts = starts;
    run->note_count = count;
}
