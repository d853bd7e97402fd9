/* The steps that a stream took lately. Noting one costs a single store, and puts off two jobs
 * that most traces never need: keeping the return stack, and taking edges back after damage. */
#pragma once

#include "decoders/pt/walk.h"

enum {
    /* How many packets that fitted the code are doubted when the next does not. */
    PT_DOUBTED_FITS = 2,
    PT_JOURNAL_SIZE = 8192,
    PT_JOURNAL_MARGIN = 256, /* room that pt_journal_make_room() leaves at the least */
};

struct pt_journal {
    size_t count;
    size_t applied;     /* the return stack reflects the steps before this one */
    size_t settled;     /* the steps before this one cannot be taken back */
    bool ignores_calls; /* return compression is known to be off */
    bool pops_always;   /* a return that is not compressed pops too */
    bool has_returned;
    /* For a section of a stream; see sections.c. */
    bool expects_returns;      /* as if one had been compressed before */
    bool met_psb_first;        /* before any compressed return */
    bool met_placeholder;      /* at a compressed return */
    struct range placeholders; /* addresses that stand for the calls before the section */
    size_t top, depth;
    uint64_t returns[PT_RETURN_STACK_SIZE];
    uint32_t records[PT_JOURNAL_SIZE];
};

void pt_journal_start(struct pt_journal *journal, bool ignores_calls, bool pops_always);
void pt_journal_shorten(struct pt_journal *journal, const struct flow *flow);

static inline void pt_journal_make_room(struct pt_journal *journal, const struct flow *flow)
{
    if (UNLIKELY(journal->count + PT_JOURNAL_MARGIN > PT_JOURNAL_SIZE))
        pt_journal_shorten(journal, flow);
}

/* A PSB comes after `count` steps. No return is compressed across it, so the calls before it need
 * not be looked at. They are kept, as libipt keeps them, only once that costs nothing more. */
static inline void pt_journal_pass_psb(struct pt_journal *journal, size_t count)
{
    if (journal->has_returned)
        return;
    journal->met_psb_first = true;
    if (!journal->expects_returns) {
        journal->applied = count;
        journal->depth = 0;
    }
}

/* Lets go of all steps, but keeps the return stack. */
void pt_journal_release(struct pt_journal *journal, const struct flow *flow);

/* The target of a compressed return. False if no call is known. */
bool pt_journal_pop(struct pt_journal *journal, const struct flow *flow, uint64_t *address);
void pt_journal_forget_calls(struct pt_journal *journal);

/* Uncounts the last step's last edge and copies it, if it went to `target`. */
bool pt_journal_take_back_edge(struct pt_journal *journal, struct flow *flow, uint64_t target,
                               struct edge *edge);
/* Uncounts the edges since the last `fits` packets that fitted the code, or the last settled. */
void pt_journal_take_back(struct pt_journal *journal, struct flow *flow, unsigned fits);
