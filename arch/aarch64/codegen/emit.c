#include "arch/aarch64/codegen/emit.h"

#include <assert.h>
#include <string.h>

enum {
    PAGE_BITS = 12, /* of adrp, and of the constant of add */
    PAGE = 1 << PAGE_BITS,
    PAGE_DISTANCE_BITS = 21,
};

void emit_word(struct emitter *out, uint32_t word)
{
    out->overflowed |= out->end - out->cursor < A64_SIZE;
    if (UNLIKELY(out->overflowed))
        return;
    memcpy(out->cursor, &word, sizeof word);
    /* FIRST holds the base. Whatever changes it names it here, or else the store after that does.
     */
    if (a64_field(word, FIELD_D) == FIRST)
        out->counter_base = 0;
    out->cursor += A64_SIZE;
    out->address += A64_SIZE;
}

void emit_address(struct emitter *out, uint64_t value)
{
    emit_word(out, (uint32_t)value);
    emit_word(out, value >> 32);
}

void emit_point(struct emitter *out, uint64_t pc, uint32_t flags, uint32_t saved)
{
    emitter_add_point(out, pc, flags | point_flags_of_saved(saved));
}

void codegen_point(struct emitter *out, uint64_t pc, uint32_t flags)
{
    emit_point(out, pc, flags, TAKEN_REGISTERS);
}

void codegen_align(struct emitter *out, unsigned alignment)
{
    while (out->address % alignment && !out->overflowed)
        emit_word(out, A64_NOP);
}

uint64_t codegen_literal(struct emitter *cold, uint64_t value)
{
    codegen_align(cold, sizeof value);
    uint64_t address = cold->address;
    emit_address(cold, value);
    return address;
}

void codegen_invalid(struct emitter *out)
{
    emit_word(out, A64_UDF);
}

static uint32_t encode_store(unsigned reg, unsigned base, size_t offset, unsigned size)
{
    assert(offset % size == 0 && offset / size < PAGE);
    return 0x39000000 | (uint32_t)__builtin_ctz(size) << 30 | offset / size << 10 | base << 5 | reg;
}

void emit_load(struct emitter *out, unsigned into, unsigned base, size_t offset, unsigned size)
{
    emit_word(out, encode_store(into, base, offset, size) | A64_LOADS);
}

void emit_store(struct emitter *out, unsigned from, unsigned base, size_t offset, unsigned size)
{
    emit_word(out, encode_store(from, base, offset, size));
}

static uint32_t encode_store_both(unsigned base, size_t offset)
{
    assert(offset / 8 < 64);
    return 0xa9000000 | offset / 8 << 15 | SECOND << 10 | base << 5 | FIRST;
}

void emit_load_both(struct emitter *out, unsigned base, size_t offset)
{
    emit_word(out, encode_store_both(base, offset) | A64_LOADS);
}

void emit_store_both(struct emitter *out, unsigned base, size_t offset)
{
    emit_word(out, encode_store_both(base, offset));
}

unsigned emit_read_register(struct emitter *out, unsigned reg, unsigned through)
{
    if (!is_taken(reg))
        return reg;
    emit_load_head(out, through, head_slot(reg));
    return through;
}

void emit_write_register(struct emitter *out, unsigned reg, unsigned from)
{
    if (is_taken(reg))
        emit_store_head(out, from, head_slot(reg));
    else if (reg != from && reg != ZERO)
        emit_word(out, a64_move(reg, from));
}

static bool fits(int64_t value, unsigned bits)
{
    return value >= -(1LL << (bits - 1)) && value < 1LL << (bits - 1);
}

static int64_t pages_between(uint64_t from, uint64_t to)
{
    return (int64_t)((to >> PAGE_BITS) - (from >> PAGE_BITS));
}

bool codegen_reaches(struct range area, struct range addresses)
{
    return fits(pages_between(area.end, addresses.start), PAGE_DISTANCE_BITS) &&
           fits(pages_between(area.start, addresses.end), PAGE_DISTANCE_BITS);
}

/* Erratum 843419 of the Cortex-A53: after an adrp in the last two words of a page, a load or store
 * may go to a wrong address. The linker has seen to the original, which lies elsewhere. */
static bool is_safe_for_adrp(uint64_t address)
{
    return address % PAGE < PAGE - 2 * A64_SIZE;
}

void emit_constant(struct emitter *out, unsigned into, uint64_t value)
{
    unsigned parts = 0;
    for (unsigned part = 0; part < 4; part++)
        parts += (uint16_t)(value >> 16 * part) != 0;
    int64_t pages = pages_between(out->address, value);
    if (parts > 1U + (value % PAGE != 0) && fits(pages, PAGE_DISTANCE_BITS) &&
        is_safe_for_adrp(out->address)) {
        emit_word(out, 0x90000000 | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 | into);
        emit_add(out, into, into, (int64_t)(value % PAGE));
        return;
    }
    unsigned first = value ? __builtin_ctzll(value) / 16 : 0;
    for (unsigned part = first; part < 4; part++)
        if (part == first || (uint16_t)(value >> 16 * part))
            emit_word(out, a64_move_part(into, value, part, part != first));
}

void emit_add(struct emitter *out, unsigned into, unsigned from, int64_t value)
{
    const uint32_t operation = value < 0 ? 0xd1000000 : 0x91000000, in_pages = 1 << 22;
    uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (; left >= PAGE; from = into) {
        uint64_t pages = MIN(left / PAGE, PAGE - 1);
        emit_word(out, operation | in_pages | pages << 10 | from << 5 | into);
        left -= pages * PAGE;
    }
    if (left || from != into)
        emit_word(out, operation | left << 10 | from << 5 | into);
}

void emit_extract(struct emitter *out, unsigned into, unsigned from, unsigned lowest,
                  unsigned width)
{
    emit_word(out, 0xd3400000 | lowest << 16 | (lowest + width - 1) << 10 | from << 5 | into);
}

void emit_insert(struct emitter *out, unsigned into, unsigned from, unsigned lowest, unsigned width)
{
    emit_word(out, 0xb3400000 | -lowest % 64 << 16 | (width - 1) << 10 | from << 5 | into);
}

void emit_combine(struct emitter *out, enum combination how, unsigned into, unsigned left,
                  unsigned right, unsigned shift)
{
    emit_word(out, 0x80000000 | how << 24 | right << 16 | shift << 10 | left << 5 | into);
}

void emit_or_not(struct emitter *out, unsigned into, unsigned left, unsigned right)
{
    emit_word(out, 0xaa200000 | right << 16 | left << 5 | into);
}

struct branch emit_branch(struct emitter *out, uint32_t word)
{
    struct branch branch = {out->cursor, out->address};
    emit_word(out, word);
    return out->overflowed ? (struct branch){0} : branch;
}

struct branch codegen_jump(struct emitter *out)
{
    return emit_branch(out, a64_jump(0));
}

static uint32_t encode_test(enum test test, unsigned reg)
{
    const uint32_t cbz = 0xb4000000, tbz_of_sign = 0xb6f80000;
    return (test >= IF_NOT_NEGATIVE ? tbz_of_sign : cbz) | (test % 2 ? A64_OPPOSITE_TEST : 0) | reg;
}

struct branch emit_near_if(struct emitter *out, enum test test, unsigned reg)
{
    return emit_branch(out, encode_test(test, reg));
}

struct branch emit_far_if(struct emitter *out, enum test test, unsigned reg)
{
    emit_word(out, a64_retarget(encode_test(test, reg) ^ A64_OPPOSITE_TEST, 2));
    return codegen_jump(out);
}

/* Only b and bl are linked a second time, and the architecture lets them change as they run. */
void codegen_link(struct branch branch, uint64_t destination)
{
    if (!branch.field)
        return;
    uint32_t *code = (uint32_t *)branch.field;
    struct a64_distance field = a64_distance_field(*code);
    int64_t distance = (int64_t)(destination - branch.origin) / A64_SIZE;
    uint32_t mask = ((1U << field.width) - 1) << field.lowest;
    assert(fits(distance, field.width));
    __atomic_store_n(code, (*code & ~mask) | ((uint32_t)distance << field.lowest & mask),
                     __ATOMIC_RELEASE);
}
