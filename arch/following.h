/* Following labels, inside the target. The agent has expressions, the labels of memory and the
 * events (agent/labels/). An architecture has the labels of registers, and what each instruction
 * does with them. That is worked out just before the instruction runs; the CPU does the rest.
 *
 * A label counts only while its node has the value that is really there. So a write that nobody
 * has seen costs a label, and never makes a wrong one. */
#pragma once

#include "abi/label_arithmetic.h"
#include "arch/machine.h"

struct value {
    uint64_t bits; /* zero-extended */
    label_id label;
    uint32_t width;
};

/* What is known of one byte: 0, or a label times 8 plus which of its bytes this is. */
typedef uint32_t label_cell;

enum {
    CELL_LABEL_SHIFT = 3,
    LABEL_REGISTERS_SIZE = 4096, /* the room at a label_head's `state` */
};

static inline struct value value_constant(uint64_t bits, unsigned width)
{
    return (struct value){bits & label_mask(width), 0, width};
}

/* ---- The agent defines these. They simplify, and make no node where there is no label. ---- */

/* Any operation with two operands of one width. */
struct value value_apply(enum label_op op, struct value a, struct value b);
/* LABEL_FLOAT_ROOT and the conversions of floats. */
struct value value_convert(enum label_op op, struct value a, unsigned width);
struct value value_extract(struct value a, unsigned low, unsigned width);
/* To any width; a smaller one cuts. */
struct value value_resize(struct value a, unsigned width, bool is_signed);
struct value value_concat(struct value high, struct value low);
struct value value_select(struct value condition, struct value then, struct value otherwise);

static inline struct value value_with(enum label_op op, struct value a, uint64_t constant)
{
    return value_apply(op, a, value_constant(constant, a.width));
}

static inline struct value value_not(struct value a)
{
    return value_with(LABEL_XOR, a, UINT64_MAX);
}

static inline struct value value_sign(struct value a)
{
    return value_extract(a, a.width - 1, 1);
}

/* `bits` are the `size` bytes that the cells stand for. */
struct value value_from_cells(const label_cell *cells, uint64_t bits, unsigned size);

static inline void value_to_cells(struct value a, label_cell *cells)
{
    for (unsigned i = 0; i < a.width / 8; i++)
        cells[i] = a.label ? a.label << CELL_LABEL_SHIFT | i : 0;
}

/* The labels of memory. The first says whether it has found any. */
bool cells_load(uint64_t address, label_cell *cells, size_t size);
void cells_store(uint64_t address, const label_cell *cells, size_t size);
void cells_clear(uint64_t address, uint64_t size);
/* As memmove. */
void cells_move(uint64_t to, uint64_t from, uint64_t size);

/* What a load of `size` bytes without labels gives, as a function of its address. No label if the
 * address does not look like an index into a table. */
struct value tables_look_up(struct value address, unsigned size);
/* The same for a table that the caller has; `offset` is of 64 bits. */
struct value tables_index(const uint8_t *table, size_t table_size, struct value offset,
                          unsigned size);

/* Does nothing for a value without a label. */
void events_note(enum label_event_kind kind, uint64_t pc, struct value value, uint32_t extent);
/* Counts a visit that would compute with labels. False if the place is too busy for that. */
bool events_allow_work(uint64_t pc);
void events_note_gap(unsigned mnemonic);

/* ---- The architecture defines these. ---- */

/* Of 1, 2, 4 or 8 bytes; much quicker than machine_copy(). False if it faults. */
bool machine_load(uint64_t address, unsigned size, uint64_t *bits);
/* The result of an operation on floats. `width` is that of the operands. */
uint64_t machine_compute_real(enum label_op op, uint64_t a, uint64_t b, unsigned width,
                              unsigned result_width);

/* For the calling thread, whose head has its `state`. */
void machine_labels_start(struct thread_head *head);
void machine_labels_clear(struct thread_head *head);
/* With `only_moves`, what the instruction computes is concrete, and it has no events. */
void machine_follow(struct thread_head *head, const struct label_site *site, bool only_moves);

/* A general register, by its index in the head's `cpu`. A narrow value is extended with zeros. */
struct value machine_register_value(struct thread_head *head, unsigned number);
void machine_label_register(struct thread_head *head, unsigned number, struct value value);
/* At the first instruction of a function: no register that it may change has a label. */
void machine_forget_arguments(struct thread_head *head);
/* At its return: the float of `size` bytes that it gives, as the nearest double; and its label. */
uint64_t machine_real_result(struct thread_head *head, unsigned size);
void machine_label_real_result(struct thread_head *head, unsigned size, struct value real);
struct value machine_syscall_value(struct thread_head *head, unsigned index);
/* After a system call. */
void machine_label_syscall_result(struct thread_head *head, long number, struct value result);
