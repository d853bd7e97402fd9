/* At damage, the edges since the third-last packet with an IP that fitted the code are taken
 * back: up to 1,024 packets, and none before the last PSB or before the caches were last
 * recycled. */
#include "decoders/pt/journal.h"

#include <string.h>

enum {
    KEPT_STEPS = 1024 /* for taking back */
};

void pt_journal_start(struct pt_journal *journal, bool ignores_calls, bool pops_always)
{
    memset(journal, 0, offsetof(struct pt_journal, returns));
    journal->ignores_calls = ignores_calls;
    journal->pops_always = pops_always;
}

static uint64_t pop(struct pt_journal *journal)
{
    journal->depth--;
    return journal->returns[--journal->top % PT_RETURN_STACK_SIZE];
}

static void apply_calls(struct pt_journal *journal, const struct flow *flow)
{
    for (; journal->applied < journal->count; journal->applied++) {
        const struct step_record *record =
            steps_record(&flow->steps, journal->records[journal->applied]);
        const uint32_t *extra = record->words + record->edge_count;
        for (size_t i = 1; i < record->extra_count; i++) {
            const struct block *call = blocks_at(&flow->blocks, extra[i]);
            journal->returns[journal->top++ % PT_RETURN_STACK_SIZE] = call->last + call->size;
            journal->depth += journal->depth < PT_RETURN_STACK_SIZE;
        }
        if (extra[0] & PT_EFFECT_RETURN && journal->pops_always && journal->depth)
            pop(journal);
    }
}

static void drop_steps(struct pt_journal *journal, const struct flow *flow, size_t kept)
{
    size_t dropped = journal->count - kept;
    if (journal->ignores_calls)
        journal->applied = journal->count;
    if (journal->applied < dropped)
        apply_calls(journal, flow);
    memmove(journal->records, journal->records + dropped, kept * sizeof *journal->records);
    journal->count = kept;
    journal->applied -= dropped;
    journal->settled -= MIN(journal->settled, dropped);
}

void pt_journal_shorten(struct pt_journal *journal, const struct flow *flow)
{
    drop_steps(journal, flow, KEPT_STEPS);
}

void pt_journal_release(struct pt_journal *journal, const struct flow *flow)
{
    drop_steps(journal, flow, 0);
}

bool pt_journal_pop(struct pt_journal *journal, const struct flow *flow, uint64_t *address)
{
    apply_calls(journal, flow);
    journal->has_returned = true;
    if (!journal->depth)
        return false;
    *address = pop(journal);
    bool is_placeholder = range_holds(journal->placeholders, *address);
    journal->met_placeholder |= is_placeholder;
    return !is_placeholder;
}

void pt_journal_forget_calls(struct pt_journal *journal)
{
    journal->applied = journal->count;
    journal->depth = 0;
}

/* Of the step's last packets, up to `*budget`. How a stream was split decides which TNTs share a
 * step, so the limit counts packets and not steps. */
static size_t edges_within(const struct step_record *record, size_t *budget)
{
    uint32_t effects = record->words[record->edge_count];
    if (!(effects & PT_EFFECT_EIGHT)) {
        --*budget;
        return record->edge_count;
    }
    size_t count = 0;
    for (unsigned packet = 8; packet-- && *budget; --*budget)
        count += effects >> pt_effect_shift(packet) & 7;
    return count;
}

void pt_journal_take_back(struct pt_journal *journal, struct flow *flow, unsigned fits)
{
    steps_flush(&flow->steps, &flow->tally);
    size_t budget = KEPT_STEPS;
    for (size_t i = journal->count; i > journal->settled && budget; i--) {
        const struct step_record *record = steps_record(&flow->steps, journal->records[i - 1]);
        if (record->words[record->edge_count] & PT_EFFECT_FITS && !fits--)
            break;
        for (size_t left = edges_within(record, &budget); left; left--)
            tally_take_back(&flow->tally, record->words[record->edge_count - left]);
    }
    journal->settled = journal->count;
}

bool pt_journal_take_back_edge(struct pt_journal *journal, struct flow *flow, uint64_t target,
                               struct edge *edge)
{
    if (journal->settled == journal->count)
        return false;
    const struct step_record *record =
        steps_record(&flow->steps, journal->records[journal->count - 1]);
    if (!record->edge_count)
        return false;
    uint32_t id = record->words[record->edge_count - 1];
    *edge = flow->tally.edges.items[id];
    if (edge->to.address != target)
        return false;
    steps_flush(&flow->steps, &flow->tally);
    tally_take_back(&flow->tally, id);
    journal->settled = journal->count;
    return true;
}
