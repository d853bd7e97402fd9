/* What the files that follow labels share. */
#pragma once

#include "agent/labels/labels.h"
#include "arch/following.h"

enum {
    MODEL_ARGUMENTS = 5,
    INTERRUPTED_CAPACITY = 4, /* nested signal handlers */
};

/* A call of a routine that has a model, until it returns. */
struct routine_call {
    uint8_t model, variant; /* MODEL_NONE if there is none */
    uint8_t depth;
    bool met_end; /* of the input, in a read */
    uint64_t entry_sp, return_pc, return_sp;
    struct value arguments[MODEL_ARGUMENTS];
};

struct label_thread {
    _Alignas(64) uint8_t registers[LABEL_REGISTERS_SIZE];
    struct routine_call call;
    bool has_received; /* input, in the system call under way */
    unsigned interrupted_count;
    struct interrupted {
        uint64_t sp;
        uint32_t labelled;
        uint8_t has_flags, depth;
        struct routine_call call;
        uint8_t registers[LABEL_REGISTERS_SIZE];
    } interrupted[INTERRUPTED_CAPACITY];
};

extern struct label_store *label_store;
/* Differs from run to run, so that caches need no clearing. */
extern uint32_t label_generation;

/* Adds to a count of the store, and gives what it was. An atomic sum would wait for every write to
 * the store that is under way, so a run that has one task does without. */
static inline uint32_t labels_claim(uint32_t *count, uint32_t more)
{
    if (agent.threaded || agent.channel->has_cloned)
        return __atomic_fetch_add(count, more, __ATOMIC_RELAXED);
    return (*count += more) - more;
}

/* ---- labels.c ---- */

/* Zeros, private to the process, that snapshots leave alone. Only while the first thread starts. */
void *labels_reserve(struct thread *thread, size_t size);

/* ---- nodes.c ---- */

static inline const struct label_node *node_at(label_id label)
{
    return &label_store->nodes[label % LABEL_NODE_CAPACITY];
}

static inline struct value value_of(label_id label)
{
    const struct label_node *node = node_at(label);
    return (struct value){node->value, node->op == LABEL_CONSTANT ? 0 : label, node->width};
}

void nodes_init(struct thread *thread);
/* Finds or adds the node, whose `depth` is set. Past a limit, the value is concrete. */
struct value nodes_intern(const struct label_node *wanted);
/* The same from operands, which may be concrete. Those that it lacks have a width of 0. */
struct value nodes_make(struct label_node node, struct value first, struct value second,
                        struct value third);
/* The same with no search: `*known` is where the caller keeps the label. */
struct value nodes_intern_at(const struct label_node *wanted, label_id *known);
void nodes_count_cut(void);

/* ---- cells.c ---- */

/* Gives the marks. */
uint8_t *cells_init(struct thread *thread);
void cells_reset(void);
/* One byte of memory, with its label. False if it faults. */
bool cells_read_byte(uint64_t address, struct value *byte);
void cells_write(uint64_t address, struct value value);

/* ---- events.c and tables.c ---- */

void events_init(struct thread *thread);
void tables_init(struct thread *thread);

/* ---- input.c ---- */

void input_labels_init(struct thread *thread);
void input_labels_mark(uint64_t address, uint64_t offset, uint64_t size);
struct value input_labels_size(void);
/* How many of `wanted` bytes lie in the input from `offset` on. */
struct value input_labels_available(uint64_t offset, struct value wanted);
/* False unless the byte at `address` is one of the input's, unchanged. */
bool input_labels_find(uint64_t address, uint32_t *offset);

/* ---- routines.c ---- */

void routines_enter(struct thread *thread, const struct label_site *site);
void routines_leave(struct thread *thread);
/* Whether the thread is within a routine that has a model. */
bool routines_are_active(struct thread *thread);

/* ---- texts.c and numbers.c: what a routine has returned, as an expression ---- */

void texts_init(struct thread *thread);
struct value texts_compare(const struct routine_call *call, int result);
struct value texts_measure(const struct routine_call *call, uint64_t result);
struct value texts_find_byte(const struct routine_call *call, uint64_t result);
struct value texts_find_part(const struct routine_call *call, uint64_t result);
struct value texts_span(const struct routine_call *call, uint64_t result);
struct value numbers_parse_integer(const struct routine_call *call, struct value result);
/* `result` is a double's bits. */
struct value numbers_parse_real(const struct routine_call *call, uint64_t result);
