/* A64 instructions by name. All operate on 64 bits unless they take a size, and none changes the
 * flags. The agent's emulate.c has to know each kind that stands between two points. */
#pragma once

#include "arch/aarch64/codegen/terms.h"
#include "arch/codegen.h"

#define HEAD_FIELD(field) offsetof(struct thread_head, field)
#define PARKED_FIELD(field) (HEAD_FIELD(parked) + offsetof(struct parked_state, field))

/* Where the head keeps the program's value of a register. */
static inline size_t head_slot(unsigned reg)
{
    return HEAD_FIELD(cpu.registers) + reg * sizeof(uint64_t);
}

static inline bool is_taken(unsigned reg)
{
    return TAKEN_REGISTERS >> reg & 1;
}

static inline uint32_t with_field(uint32_t word, enum a64_field field, unsigned reg)
{
    return (word & ~(31U << a64_field_shift(field))) | reg << a64_field_shift(field);
}

static inline uint32_t word_of(const struct instruction *op)
{
    return a64_word_at(op->bytes);
}

void emit_word(struct emitter *out, uint32_t word);
/* As data. */
void emit_address(struct emitter *out, uint64_t value);
/* A point at which the head has the program's values of `saved`, a bit for each register. */
void emit_point(struct emitter *out, uint64_t pc, uint32_t flags, uint32_t saved);

/* Sizes of 1, 2 and 4 bytes extend with zeros. The offset is one of the first 4096 multiples. */
void emit_load(struct emitter *out, unsigned into, unsigned base, size_t offset, unsigned size);
void emit_store(struct emitter *out, unsigned from, unsigned base, size_t offset, unsigned size);
/* Of FIRST and SECOND. */
void emit_load_both(struct emitter *out, unsigned base, size_t offset);
void emit_store_both(struct emitter *out, unsigned base, size_t offset);

static inline void emit_load_head(struct emitter *out, unsigned into, size_t offset)
{
    emit_load(out, into, A64_HEAD, offset, sizeof(uint64_t));
}

static inline void emit_store_head(struct emitter *out, unsigned from, size_t offset)
{
    emit_store(out, from, A64_HEAD, offset, sizeof(uint64_t));
}

/* Gives the register that holds the program's `reg`: itself, or else `through`. */
unsigned emit_read_register(struct emitter *out, unsigned reg, unsigned through);
/* Sets the program's `reg`. */
void emit_write_register(struct emitter *out, unsigned reg, unsigned from);

void emit_constant(struct emitter *out, unsigned into, uint64_t value);
/* 31 is the stack pointer. It takes an instruction for each 16 MiB. */
void emit_add(struct emitter *out, unsigned into, unsigned from, int64_t value);
/* `width` bits of `from`, starting at `lowest`. */
void emit_extract(struct emitter *out, unsigned into, unsigned from, unsigned lowest,
                  unsigned width);
/* The low `width` bits of `from` replace those at `lowest`. */
void emit_insert(struct emitter *out, unsigned into, unsigned from, unsigned lowest,
                 unsigned width);

/* The values are those of the encoding. */
enum combination {
    COMBINE_ADD = 0x0b,
    COMBINE_SUB = 0x4b,
    COMBINE_OR = 0x2a,
    COMBINE_XOR = 0x4a,
};

/* `right` is shifted to the left first. 31 is zero. */
void emit_combine(struct emitter *out, enum combination how, unsigned into, unsigned left,
                  unsigned right, unsigned shift);
void emit_or_not(struct emitter *out, unsigned into, unsigned left, unsigned right);

enum test {
    IF_ZERO,
    IF_NOT_ZERO,
    IF_NOT_NEGATIVE,
    IF_NEGATIVE,
};

/* Any direct branch, to be linked. */
struct branch emit_branch(struct emitter *out, uint32_t word);
/* These reach 32 KiB, and anywhere in the area. */
struct branch emit_near_if(struct emitter *out, enum test test, unsigned reg);
struct branch emit_far_if(struct emitter *out, enum test test, unsigned reg);

/* sequences.c: goes to the agent, with `site` in the head. Gives the branch by which it comes back.
 */
struct branch sequence_visit(struct emitter *out, enum exit_reason reason, uint64_t pc,
                             uint32_t site);
/* Has the run stopped with the name of an instruction. */
void sequence_refuse(struct emitter *out, const struct instruction *op);

/* exclusives.c: false unless the instruction uses the exclusive monitor. */
bool exclusives_copy(struct emitter *out, const struct instruction *op);
