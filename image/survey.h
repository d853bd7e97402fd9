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

struct survey {
    const struct module *module;
    struct sweep *sweep; /* its functions are the listed ones until the end */
    uint8_t *marks[MARK_KINDS];
    VEC(struct lead) leads[LEAD_KINDS];
};

static inline size_t survey_bitmap_size(const struct sweep *sweep)
{
    return ((sweep->code.end - sweep->code.start) / 64 + 2) * sizeof(uint64_t);
}

/* `offset` must lie in sweep->code. */
static inline void survey_mark(struct survey *survey, enum mark mark, uint64_t offset)
{
    uint64_t bit = offset - survey->sweep->code.start;
    survey->marks[mark][bit / 8] |= 1 << bit % 8;
}

static inline void survey_unmark(struct survey *survey, enum mark mark, uint64_t offset)
{
    uint64_t bit = offset - survey->sweep->code.start;
    survey->marks[mark][bit / 8] &= ~(1 << bit % 8);
}

static inline bool survey_has(const struct survey *survey, enum mark mark, uint64_t offset)
{
    uint64_t bit = offset - survey->sweep->code.start;
    return range_holds(survey->sweep->code, offset) &&
           (survey->marks[mark][bit / 8] >> bit % 8 & 1);
}

/* The first marked offset from `offset` on, or the end of the code. */
uint64_t survey_next(const struct survey *survey, enum mark mark, uint64_t offset);

#define survey_each(offset, survey, mark)                                          \
    for (uint64_t offset = survey_next(survey, mark, (survey)->sweep->code.start); \
         offset < (survey)->sweep->code.end; offset = survey_next(survey, mark, offset + 1))

/* Ignores an offset that is not code, or is proven already. */
int survey_add_lead(struct survey *survey, enum lead_kind kind, uint64_t offset, uint32_t from);
/* A function certainly starts at `offset`, if that is code. */
int survey_add_entry(struct survey *survey, uint64_t offset);
/* Records the address that a proven instruction mentions, if it is in the code. */
void survey_note_reference(struct survey *survey, unsigned traits, uint64_t reference);
/* Gives the instruction's target and reference as offsets. */
bool survey_examine(const struct module *module, uint64_t offset, struct instruction *op);

int survey_read_functions(struct survey *survey, const listed_functions *functions);
int survey_gather_leads(struct survey *survey);
int survey_follow_leads(struct survey *survey);

/* For a sweep that has its `code`, and room in `starts`. False leaves it as it was. */
bool sweep_cache_read(const struct module *module, struct sweep *sweep);
void sweep_cache_write(const struct module *module, struct sweep *sweep);
