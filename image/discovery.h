/* The state of a sweep while it is made. It has three steps: listed functions are read from end to
 * end (linear.c), the module's tables add leads (leads.c), and leads are followed (descent.c). */
#pragma once

#include "arch/instruction.h"
#include "base/error.h"
#include "image/sweep.h"
#include "image/unwind.h"

/* Reasons to think that code starts somewhere, the best first. */
enum lead_kind {
    LEAD_CERTAIN, /* the loader or a proven instruction goes there */
    LEAD_RESUME,  /* it follows a call, which might not return, or is an arm of a jump table */
    LEAD_POINTER, /* its address is taken, but so is that of data */
    LEAD_NUMBER,  /* a number equals its address */
    LEAD_KINDS,
};

struct lead {
    uint32_t offset;
    uint32_t from; /* the step of the descent that leads here, or 0 */
};

/* Each is a bitmap over the module's code, with a word to spare. */
enum mark {
    MARK_START,
    MARK_BRANCH,
    MARK_TARGET,   /* of a direct branch in the same listed function */
    MARK_EXIT,     /* the same, from another one */
    MARK_ENTRY,    /* of a function */
    MARK_DATA,     /* an instruction reads or writes it */
    MARK_POINTED,  /* an instruction takes its address */
    MARK_CONSTANT, /* an instruction outside the listed functions holds its address as a number */
    MARK_KINDS,
};

struct discovery {
    const struct module *module;
    struct sweep *sweep; /* its functions are the listed ones until the end */
    uint8_t *marks[MARK_KINDS];
    VEC(struct lead) leads[LEAD_KINDS];
};

static inline size_t discovery_bitmap_size(const struct sweep *sweep)
{
    return ((sweep->code.end - sweep->code.start) / 64 + 2) * sizeof(uint64_t);
}

/* `offset` must lie in sweep->code. */
static inline void discovery_mark(struct discovery *discovery, enum mark mark, uint64_t offset)
{
    uint64_t bit = offset - discovery->sweep->code.start;
    discovery->marks[mark][bit / 8] |= 1 << bit % 8;
}

static inline void discovery_unmark(struct discovery *discovery, enum mark mark, uint64_t offset)
{
    uint64_t bit = offset - discovery->sweep->code.start;
    discovery->marks[mark][bit / 8] &= ~(1 << bit % 8);
}

static inline bool discovery_has(const struct discovery *discovery, enum mark mark, uint64_t offset)
{
    uint64_t bit = offset - discovery->sweep->code.start;
    return range_holds(discovery->sweep->code, offset) &&
           (discovery->marks[mark][bit / 8] >> bit % 8 & 1);
}

/* The first marked offset from `offset` on, or the end of the code. */
uint64_t discovery_next(const struct discovery *discovery, enum mark mark, uint64_t offset);

#define discovery_each(offset, discovery, mark)                                             \
    for (uint64_t offset = discovery_next(discovery, mark, (discovery)->sweep->code.start); \
         offset < (discovery)->sweep->code.end;                                             \
         offset = discovery_next(discovery, mark, offset + 1))

/* Ignores an offset that is not code, or is proven already. */
int discovery_add_lead(struct discovery *discovery, enum lead_kind kind, uint64_t offset,
                       uint32_t from);
/* A function certainly starts at `offset`, if that is code. */
int discovery_add_entry(struct discovery *discovery, uint64_t offset);
/* Records the address that a proven instruction mentions, if it is in the code. */
void discovery_note_reference(struct discovery *discovery, unsigned traits, uint64_t reference);

int discovery_read_functions(struct discovery *discovery, const listed_functions *functions);
int discovery_gather_leads(struct discovery *discovery);
int discovery_follow_leads(struct discovery *discovery);

/* For a sweep that has its `code`, and room in `starts`. False leaves it as it was. */
bool sweep_cache_read(const struct module *module, struct sweep *sweep);
void sweep_cache_write(const struct module *module, struct sweep *sweep);
