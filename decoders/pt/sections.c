/* PSB+ restates nearly all that the decoder knows. The exceptions are the mode while tracing is
 * off, which is guessed and checked, and the return stack. That starts full of placeholders, which
 * the stream's own decoder replaces with its calls. */
#include "decoders/pt/sections.h"

#include <string.h>

#include "decoders/pt/tuned.h"

/* Not canonical, so no call returns there. */
static const uint64_t FIRST_PLACEHOLDER = 0x8000000000000000;

/* A decoder right after a PSB+. */
struct rest {
    bool is_plain; /* nothing else about it matters */
    bool is_on;
    enum isa isa;
    uint64_t position, last_ip;
};

struct section_state {
    struct rest entry, exit;
    enum isa guessed_isa;
    bool guessed_returns;
    bool guess_mattered, has_returned, needs_older_calls;
    size_t depth;
    uint64_t returns[PT_RETURN_STACK_SIZE]; /* the newest first */
};

static bool find_sync(const uint8_t *bytes, size_t size, struct range *found)
{
    struct pt_parser parser = {0};
    struct pt_parsed packet;
    for (size_t at = 0, length; (length = pt_parse(&parser, bytes + at, size - at, &packet));
         at += length) {
        if (packet.kind == PT_PSB)
            found->start = at;
        found->end = at + length;
        if (packet.kind == PT_PSBEND)
            return true;
    }
    return false;
}

static struct rest rest_of(struct decoder *decoder)
{
    const struct pt_tuned *tuned = (const struct pt_tuned *)decoder;
    bool is_settled = tuned->journal.settled == tuned->journal.count;
    bool is_on = tuned->state < PT_OFF && tuned->state & PT_UNCONFIRMED;
    if (!is_settled || !(is_on || tuned->state == PT_OFF) || !pt_is_between_plain_packets(tuned) ||
        tuned->joiner.size || tuned->calls_unknown || tuned->parser.announced_event)
        return (struct rest){0};
    pt_tuned_decoder.release(decoder);
    return (struct rest){.is_plain = !is_on || tuned->parked.isa == tuned->isa,
                         .is_on = is_on,
                         .isa = tuned->isa,
                         .position = is_on ? tuned->parked.address : 0,
                         .last_ip = tuned->parser.last_ip};
}

static void guess(const struct decoder *decoder, void *memory)
{
    const struct pt_tuned *tuned = (const struct pt_tuned *)decoder;
    *(struct section_state *)memory = (struct section_state){
        .guessed_isa = tuned->isa, .guessed_returns = tuned->journal.has_returned};
}

static int begin(struct decoder *decoder, const uint8_t *sync, size_t size, void *memory)
{
    struct section_state *state = memory;
    struct pt_tuned *tuned = (struct pt_tuned *)decoder;
    struct pt_journal *journal = &tuned->journal;
    tuned->isa = state->guessed_isa;
    int result = pt_tuned_decoder.feed(decoder, sync, size);
    state->entry = rest_of(decoder);
    journal->expects_returns = state->guessed_returns;
    journal->met_psb_first = false;
    journal->top = journal->depth = PT_RETURN_STACK_SIZE;
    for (size_t i = 0; i < PT_RETURN_STACK_SIZE; i++)
        journal->returns[PT_RETURN_STACK_SIZE - 1 - i] = FIRST_PLACEHOLDER + i;
    journal->placeholders =
        (struct range){FIRST_PLACEHOLDER, FIRST_PLACEHOLDER + PT_RETURN_STACK_SIZE};
    return result;
}

static uint64_t return_at(const struct pt_journal *journal, size_t age)
{
    return journal->returns[(journal->top - 1 - age) % PT_RETURN_STACK_SIZE];
}

static void end(struct decoder *decoder, void *memory)
{
    struct section_state *state = memory;
    const struct pt_journal *journal = &((const struct pt_tuned *)decoder)->journal;
    state->exit = rest_of(decoder);
    state->guess_mattered = journal->met_psb_first && !journal->ignores_calls;
    state->has_returned = journal->has_returned;
    state->needs_older_calls = journal->met_placeholder;
    state->depth = journal->depth;
    for (size_t age = 0; age < journal->depth; age++)
        state->returns[age] = return_at(journal, age);
}

static void take_over_calls(struct pt_journal *journal, const struct section_state *state)
{
    uint64_t returns[PT_RETURN_STACK_SIZE] = {0};
    size_t depth = 0;
    for (; depth < state->depth; depth++) {
        uint64_t age = state->returns[depth] - FIRST_PLACEHOLDER;
        if (age < PT_RETURN_STACK_SIZE && age >= journal->depth)
            break;
        returns[PT_RETURN_STACK_SIZE - 1 - depth] =
            age < PT_RETURN_STACK_SIZE ? return_at(journal, age) : state->returns[depth];
    }
    memcpy(journal->returns, returns, sizeof returns);
    journal->top = PT_RETURN_STACK_SIZE;
    journal->depth = depth;
    journal->has_returned |= state->has_returned;
}

static bool skip(struct decoder *decoder, const void *memory)
{
    const struct section_state *state = memory;
    struct pt_tuned *tuned = (struct pt_tuned *)decoder;
    struct rest rest = rest_of(decoder);
    const struct rest *entry = &state->entry, *exit = &state->exit;
    if (!rest.is_plain || !entry->is_plain || !exit->is_plain || rest.is_on != entry->is_on ||
        rest.isa != entry->isa || rest.position != entry->position ||
        rest.last_ip != entry->last_ip || state->needs_older_calls ||
        (state->guess_mattered && state->guessed_returns != tuned->journal.has_returned))
        return false;
    tuned->state = exit->is_on ? PT_UNCONFIRMED : PT_OFF;
    tuned->parked.is_set = exit->is_on;
    tuned->parked.address = exit->position;
    tuned->parked.isa = tuned->isa = exit->isa;
    tuned->parser.last_ip = exit->last_ip;
    take_over_calls(&tuned->journal, state);
    return true;
}

const struct section_ops pt_section_ops = {
    .state_size = sizeof(struct section_state),
    .find_sync = find_sync,
    .guess = guess,
    .begin = begin,
    .end = end,
    .skip = skip,
};
