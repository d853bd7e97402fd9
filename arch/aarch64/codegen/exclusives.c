/* Load-exclusive and store-exclusive.
 *
 * A core may clear its monitor at any load or store, so a loop with a counter between the two could
 * go round for ever. And anything may come between them: branches, probes, the end of a unit, a
 * visit to the agent. So the pair becomes a compare-and-swap. The load notes its address and value
 * in the head. The store has a loop of its own, with no other access in it, and succeeds if memory
 * still has that value. It cannot tell if another thread has changed the value and changed it back.
 */
#include "arch/aarch64/codegen/emit.h"

enum {
    IS_PAIR = 1 << 21,
    IS_ORDERED = 1 << 15,
    CLREX_OPTIONS = 0xf << 8,
};

/* The registers of one store-exclusive. */
struct swap {
    struct emitter *out;
    uint64_t pc;
    uint32_t unavailable, borrowed;
    unsigned count; /* of values */
    unsigned expected[2];
};

static const unsigned found[] = {FIRST, SECOND};

static void forget_reservation(struct emitter *out)
{
    emit_store_head(out, ZERO, PARKED_FIELD(reserved_address));
}

/* The same access as a load into the scratch registers. */
static uint32_t as_load(uint32_t word, unsigned base)
{
    word = with_field(with_field(word | A64_LOADS, FIELD_M, ZERO), FIELD_N, base);
    return with_field(with_field(word, FIELD_D, FIRST), FIELD_A, word & IS_PAIR ? SECOND : ZERO);
}

static void copy_load(struct emitter *out, uint64_t pc, uint32_t word)
{
    /* A signal may send the thread back to the start, with the address noted but no value. The
     * load is then made again before any store. */
    emit_add(out, FIRST, emit_read_register(out, a64_field(word, FIELD_N), FIRST), 0);
    emit_store_head(out, FIRST, PARKED_FIELD(reserved_address));
    codegen_point(out, pc, POINT_PARTIAL);
    emit_word(out, as_load(word, FIRST));
    emit_word(out, A64_CLREX);
    emit_store_both(out, A64_HEAD, PARKED_FIELD(reserved_values));
    emit_write_register(out, a64_field(word, FIELD_D), FIRST);
    if (word & IS_PAIR)
        emit_write_register(out, a64_field(word, FIELD_A), SECOND);
}

static unsigned borrow(struct swap *swap)
{
    unsigned reg = __builtin_ctz(BORROWABLE_REGISTERS & ~swap->unavailable & ~swap->borrowed);
    swap->borrowed |= 1U << reg;
    emit_store_head(swap->out, reg, head_slot(reg));
    return reg;
}

static uint32_t supply(struct swap *swap, uint32_t word, enum a64_field field)
{
    unsigned reg = a64_field(word, field);
    return is_taken(reg) ? with_field(word, field, emit_read_register(swap->out, reg, borrow(swap)))
                         : word;
}

static void emit_access(const struct swap *swap, uint32_t word)
{
    emit_point(swap->out, swap->pc, POINT_PARTIAL, TAKEN_REGISTERS | swap->borrowed);
    emit_word(swap->out, word);
}

/* Leaves the status in FIRST. */
static void emit_swap(const struct swap *swap, uint32_t word)
{
    struct emitter *out = swap->out;
    unsigned base = a64_field(word, FIELD_N);
    emit_add(out, FIRST, base, 0);
    emit_load_head(out, SECOND, PARKED_FIELD(reserved_address));
    emit_combine(out, COMBINE_XOR, FIRST, FIRST, SECOND, 0);
    struct branch is_void = emit_near_if(out, IF_NOT_ZERO, FIRST);
    uint64_t again = out->address;
    /* It acquires, as an equal value may be from a later store than the program has seen. */
    emit_access(swap, as_load(word | IS_ORDERED, base));
    for (unsigned i = 0; i < swap->count; i++)
        emit_combine(out, COMBINE_XOR, found[i], found[i], swap->expected[i], 0);
    if (word & IS_PAIR)
        emit_combine(out, COMBINE_OR, FIRST, FIRST, SECOND, 0);
    struct branch has_changed = emit_near_if(out, IF_NOT_ZERO, FIRST);
    emit_access(swap, with_field(word, FIELD_M, FIRST));
    codegen_link(emit_near_if(out, IF_NOT_ZERO, FIRST), again);
    struct branch is_done = codegen_jump(out);
    codegen_link(is_void, out->address);
    codegen_link(has_changed, out->address);
    emit_word(out, A64_CLREX);
    emit_constant(out, FIRST, 1);
    codegen_link(is_done, out->address);
}

static void copy_store(struct emitter *out, uint64_t pc, uint32_t word)
{
    struct swap swap = {out, pc, a64_registers_in(word, FIELD_ALL),
                        .count = word & IS_PAIR ? 2 : 1};
    unsigned status = a64_field(word, FIELD_M);
    word = supply(&swap, supply(&swap, word, FIELD_N), FIELD_D);
    if (word & IS_PAIR)
        word = supply(&swap, word, FIELD_A);
    for (unsigned i = 0; i < swap.count; i++) {
        swap.expected[i] = borrow(&swap);
        emit_load_head(out, swap.expected[i], PARKED_FIELD(reserved_values) + i * sizeof(uint64_t));
    }
    emit_swap(&swap, word);
    forget_reservation(out);
    for (uint32_t left = swap.borrowed; left; left &= left - 1)
        emit_load_head(out, __builtin_ctz(left), head_slot(__builtin_ctz(left)));
    emit_write_register(out, status, FIRST);
}

bool exclusives_copy(struct emitter *out, const struct instruction *op)
{
    uint32_t word = word_of(op);
    if ((word | CLREX_OPTIONS) == A64_CLREX)
        forget_reservation(out);
    else if (!a64_is_exclusive(word))
        return false;
    else if (word & A64_LOADS)
        copy_load(out, op->pc, word);
    else
        copy_store(out, op->pc, word);
    return true;
}
