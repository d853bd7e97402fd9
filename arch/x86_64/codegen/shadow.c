/* The heap checker's inline check: is this access within the block of its granule? */
#include "arch/x86_64/codegen/emit.h"

enum {
    BOUNDS_SHIFT = 4,
};

_Static_assert(sizeof(struct heap_bounds) == 1 << BOUNDS_SHIFT, "the shadow is indexed by shift");

struct branch codegen_report_access(struct emitter *cold, uint64_t pc, struct heap_access access)
{
    emit_store(cold, THREAD_FIELD(spare[1]), SECOND, 8);
    emit_store_immediate(cold, THREAD_FIELD(site), (int32_t)(union heap_access_word){access}.word,
                         4);
    return sequence_exit(cold, EXIT_BAD_ACCESS, pc);
}

/* Goes to `failure` unless the access lies within the bounds that FIRST points to. The second
 * compare is signed, as the end of a freed block is 0. */
static void emit_compares(struct emitter *out, struct heap_access access, uint64_t failure)
{
    emit_arithmetic_memory(out, ARITHMETIC_CMP, SECOND, memory_at(FIRST, 0));
    codegen_link(emit_jcc(out, CONDITION_BELOW), failure);
    emit_load(out, FIRST, memory_at(FIRST, offsetof(struct heap_bounds, end)), 8);
    for (unsigned i = 0; access.repeat == HEAP_REPEATED && i < access.size; i++)
        emit_arithmetic_memory(out, ARITHMETIC_SUB, FIRST, THREAD_FIELD(cpu.registers[X86_RCX]));
    if (access.repeat != HEAP_REPEATED)
        emit_lea(out, FIRST, memory_at(FIRST, 2 * access.margin - access.size), 8);
    emit_compare(out, SECOND, FIRST);
    codegen_link(emit_jcc(out, CONDITION_GREATER), failure);
}

void codegen_check_bounds(struct emitter *out, const struct heap_control *heap, uint64_t literal,
                          struct heap_access access, uint64_t failure)
{
    emit_move(out, FIRST, SECOND);
    emit_shift(out, SHIFT_RIGHT, FIRST, heap->granule_shift);
    emit_arithmetic(out, ARITHMETIC_SUB, FIRST, (int32_t)(heap->arena >> heap->granule_shift));
    emit_arithmetic(out, ARITHMETIC_CMP, FIRST, (int32_t)(heap->arena_size >> heap->granule_shift));
    struct branch outside = emit_jcc(out, CONDITION_NOT_BELOW);
    emit_shift(out, SHIFT_LEFT, FIRST, BOUNDS_SHIFT);
    codegen_link(emit_add_relative(out, FIRST), literal);
    emit_compares(out, access, failure);
    codegen_link(outside, out->address);
}
