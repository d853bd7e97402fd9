/* The inline checks of the heap checker, --stack and --globals. They compare by the signs of
 * differences, which leaves the flags alone. The address waits in spare[1] while SECOND is in use.
 */
#include "arch/aarch64/codegen/emit.h"

enum {
    WORD_SHIFT = 3,
};

static void put_address_aside(struct emitter *out)
{
    emit_store_head(out, SECOND, HEAD_FIELD(spare[1]));
}

static void take_address_back(struct emitter *out)
{
    emit_load_head(out, SECOND, HEAD_FIELD(spare[1]));
}

/* Makes `into` negative unless 0 <= FIRST < SECOND. */
static void emit_outside(struct emitter *out, unsigned into)
{
    emit_combine(out, COMBINE_SUB, SECOND, FIRST, SECOND, 0);
    emit_or_not(out, into, FIRST, SECOND);
}

static void load_literal(struct emitter *out, unsigned into, uint64_t literal)
{
    const uint64_t page = 4096;
    emit_constant(out, into, ALIGN_DOWN(literal, page));
    emit_load(out, into, into, literal % page, 8);
}

void codegen_check_bounds(struct emitter *out, const struct heap_control *heap, uint64_t literal,
                          struct heap_access access, uint64_t failure)
{
    put_address_aside(out);
    emit_constant(out, FIRST, heap->arena);
    emit_combine(out, COMBINE_SUB, FIRST, SECOND, FIRST, 0);
    emit_constant(out, SECOND, heap->arena_size);
    emit_outside(out, SECOND);
    struct branch outside = emit_near_if(out, IF_NEGATIVE, SECOND);
    emit_extract(out, FIRST, FIRST, heap->granule_shift, 64 - heap->granule_shift);
    load_literal(out, SECOND, literal);
    emit_combine(out, COMBINE_ADD, FIRST, SECOND, FIRST, __builtin_ctz(sizeof(struct heap_bounds)));
    emit_load_both(out, FIRST, offsetof(struct heap_bounds, start));
    emit_store_head(out, SECOND, HEAD_FIELD(spare[0]));
    take_address_back(out);
    emit_combine(out, COMBINE_SUB, FIRST, SECOND, FIRST, 0);
    struct branch is_before = emit_near_if(out, IF_NEGATIVE, FIRST);
    /* The end of a freed block is 0. */
    emit_load_head(out, FIRST, HEAD_FIELD(spare[0]));
    emit_add(out, FIRST, FIRST, 2 * access.margin - access.size);
    emit_combine(out, COMBINE_SUB, FIRST, FIRST, SECOND, 0);
    codegen_link(is_before, out->address);
    codegen_link(emit_far_if(out, IF_NEGATIVE, FIRST), failure);
    codegen_link(outside, out->address);
}

struct branch codegen_report_access(struct emitter *cold, uint64_t pc, struct heap_access access)
{
    put_address_aside(cold);
    return sequence_visit(cold, EXIT_BAD_ACCESS, pc, (union heap_access_word){access}.word);
}

/* From an address to that of its mark, in FIRST. */
static void emit_mark_address(struct emitter *out, unsigned address, uint64_t literal)
{
    emit_extract(out, FIRST, address, WORD_SHIFT, GUARD_MARK_BITS);
    load_literal(out, SECOND, literal);
    emit_combine(out, COMBINE_ADD, FIRST, FIRST, SECOND, 0);
}

void codegen_mark(struct emitter *out, uint64_t literal, int32_t offset, unsigned count, bool set)
{
    emit_add(out, FIRST, A64_SP, offset);
    emit_mark_address(out, FIRST, literal);
    if (set)
        emit_constant(out, SECOND, 1);
    for (unsigned i = 0; i < count; i++)
        emit_store(out, set ? SECOND : ZERO, FIRST, i, 1);
}

struct branch codegen_if_marked(struct emitter *out, uint64_t literal)
{
    put_address_aside(out);
    emit_mark_address(out, SECOND, literal);
    emit_load(out, FIRST, FIRST, 0, 1);
    take_address_back(out);
    return emit_far_if(out, IF_NOT_ZERO, FIRST);
}

#define RUN_FIELD(run, field) \
    (HEAD_FIELD(runs) + (run) * sizeof(struct run_bounds) + offsetof(struct run_bounds, field))

void codegen_end_run(struct emitter *out, unsigned run)
{
    emit_store_head(out, ZERO, RUN_FIELD(run, limit));
}

void codegen_free_run(struct emitter *out, unsigned run)
{
    emit_store_head(out, ZERO, RUN_FIELD(run, start));
    emit_or_not(out, FIRST, ZERO, ZERO);
    emit_store_head(out, FIRST, RUN_FIELD(run, limit));
}

struct branch codegen_if_off_run(struct emitter *out, unsigned run)
{
    put_address_aside(out);
    emit_load_head(out, FIRST, RUN_FIELD(run, start));
    emit_combine(out, COMBINE_SUB, FIRST, SECOND, FIRST, 0);
    emit_load_head(out, SECOND, RUN_FIELD(run, limit));
    emit_extract(out, SECOND, SECOND, 0, 63);
    emit_outside(out, FIRST);
    take_address_back(out);
    return emit_far_if(out, IF_NEGATIVE, FIRST);
}

static void emit_span_start(struct emitter *out, struct span span)
{
    if (span.base == OPERAND_ABSENT)
        emit_constant(out, FIRST, span.start);
    else
        emit_add(out, FIRST, span.base, span.start);
}

struct branch codegen_if_within(struct emitter *out, struct span span, bool is_within)
{
    put_address_aside(out);
    emit_span_start(out, span);
    emit_combine(out, COMBINE_SUB, FIRST, SECOND, FIRST, 0);
    emit_constant(out, SECOND, span.size);
    emit_outside(out, FIRST);
    take_address_back(out);
    return emit_far_if(out, is_within ? IF_NOT_NEGATIVE : IF_NEGATIVE, FIRST);
}

void codegen_note_left(struct emitter *out, struct span span)
{
    emit_span_start(out, span);
    emit_store_head(out, FIRST, HEAD_FIELD(left.start));
    emit_add(out, FIRST, FIRST, span.size);
    emit_store_head(out, FIRST, HEAD_FIELD(left.end));
}

struct branch codegen_report_object(struct emitter *cold, uint64_t pc, union object_access access)
{
    put_address_aside(cold);
    return sequence_visit(cold, EXIT_OBJECT, pc, access.word);
}
