/* The inline checks of --stack and --globals. */
#include "arch/x86_64/codegen/emit.h"

enum {
    MARKS_A_STORE = 4,
};

static struct memory run_field(unsigned run, size_t offset)
{
    return memory_in_thread(offsetof(struct thread_head, runs) + run * sizeof(struct run_bounds) +
                            offset);
}

/* From an address in FIRST to that of its mark. */
static void emit_mark_address(struct emitter *out, uint64_t literal)
{
    unsigned word_shift = __builtin_ctz(isa_word_size(out->isa));
    emit_shift(out, SHIFT_LEFT, FIRST, 64 - GUARD_MARK_BITS - word_shift);
    emit_shift(out, SHIFT_RIGHT, FIRST, 64 - GUARD_MARK_BITS);
    codegen_link(emit_add_relative(out, FIRST), literal);
}

void codegen_mark(struct emitter *out, uint64_t literal, int32_t offset, unsigned count, bool set)
{
    emit_lea(out, FIRST, memory_at(X86_RSP, offset), 8);
    emit_mark_address(out, literal);
    unsigned done = 0;
    for (; done + MARKS_A_STORE <= count; done += MARKS_A_STORE)
        emit_store_immediate(out, memory_at(FIRST, (int32_t)done), set ? 0x01010101 : 0, 4);
    for (; done < count; done++)
        emit_store_immediate(out, memory_at(FIRST, (int32_t)done), set, 1);
}

struct branch codegen_if_marked(struct emitter *out, uint64_t literal)
{
    emit_move(out, FIRST, SECOND);
    emit_mark_address(out, literal);
    emit_load(out, FIRST, memory_at(FIRST, 0), 1);
    emit_arithmetic(out, ARITHMETIC_CMP, FIRST, 0);
    return emit_jcc(out, CONDITION_NOT_EQUAL);
}

void codegen_end_run(struct emitter *out, unsigned run)
{
    emit_store_immediate(out, run_field(run, offsetof(struct run_bounds, limit)), 0, 8);
}

void codegen_free_run(struct emitter *out, unsigned run)
{
    emit_store_immediate(out, run_field(run, offsetof(struct run_bounds, start)), 0, 8);
    emit_store_immediate(out, run_field(run, offsetof(struct run_bounds, limit)), -1, 8);
}

struct branch codegen_if_off_run(struct emitter *out, unsigned run)
{
    emit_move(out, FIRST, SECOND);
    emit_arithmetic_memory(out, ARITHMETIC_SUB, FIRST,
                           run_field(run, offsetof(struct run_bounds, start)));
    emit_arithmetic_memory(out, ARITHMETIC_CMP, FIRST,
                           run_field(run, offsetof(struct run_bounds, limit)));
    return emit_jcc(out, CONDITION_NOT_BELOW);
}

static void emit_span_start(struct emitter *out, struct span span)
{
    if (span.base == OPERAND_ABSENT)
        emit_constant(out, FIRST, span.start);
    else
        emit_lea(out, FIRST, memory_at(span.base, (int32_t)span.start), 8);
}

/* FIRST becomes the distance from the address to the span's last byte. */
struct branch codegen_if_within(struct emitter *out, struct span span, bool is_within)
{
    static const uint8_t sub_rcx_r11[] = {0x4c, 0x29, 0xd9};
    emit_span_start(out, (struct span){span.base, span.start + span.size - 1});
    emit_bytes(out, sub_rcx_r11, sizeof sub_rcx_r11);
    emit_arithmetic(out, ARITHMETIC_CMP, FIRST, (int32_t)span.size);
    return emit_jcc(out, is_within ? CONDITION_BELOW : CONDITION_NOT_BELOW);
}

void codegen_note_left(struct emitter *out, struct span span)
{
    emit_span_start(out, span);
    emit_store(out, THREAD_FIELD(left.start), FIRST, 8);
    emit_lea(out, FIRST, memory_at(FIRST, (int32_t)span.size), 8);
    emit_store(out, THREAD_FIELD(left.end), FIRST, 8);
}

struct branch codegen_report_object(struct emitter *cold, uint64_t pc, union object_access access)
{
    emit_store(cold, THREAD_FIELD(spare[1]), SECOND, 8);
    emit_store_immediate(cold, THREAD_FIELD(site), (int32_t)access.word, 4);
    return sequence_exit(cold, EXIT_OBJECT, pc);
}
