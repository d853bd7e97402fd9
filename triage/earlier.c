/* An input that does not always fail by itself is tried after the inputs that ran before it in
 * the campaign, if hwcov-unconfirmed has them. If it fails in some runs, it is also tried after
 * one run on an empty input, which clears away a lock or a journal that its own crash has left
 * behind. */
#include "triage/earlier.h"

#include <libgen.h>
#include <limits.h>

enum {
    MAX_TRIALS = 200,
    TRIAL_RUNS = 2, /* the second has to cope with what the first has left behind */
};

/* Copies all but `count` runs from the one at `index`. */
static int copy_without(const struct history *from, uint64_t index, uint64_t count,
                        struct history *to)
{
    history_clear(to);
    int result = 0;
    for (uint64_t i = 0; from->first + i < from->count && result == 0; i++) {
        const history_input *input = history_at(from, from->first + i);
        if (i < index || i >= index + count)
            result = history_add(to, input->items, input->count);
    }
    return result;
}

static uint64_t length_of(const struct history *history)
{
    return history->count - history->first;
}

/* A crash lies in INSTANCE/crashes. */
static int load_from_campaign(const struct testcase *input, struct history *history)
{
    char path[PATH_MAX];
    if (!input->name || !realpath(input->name, path))
        return 0;
    struct history whole = {0};
    int result = history_load(&whole, dirname(dirname(path)), input->bytes, input->size);
    if (result > 0)
        result = copy_without(&whole, length_of(&whole) - 1, 1, history);
    history_finish(&whole);
    return result;
}

int earlier_attach(struct testcase *input, enum earlier_need need, struct history *history)
{
    int result = 0;
    if (need == EARLIER_CAMPAIGN)
        result = load_from_campaign(input, history);
    else if (need == EARLIER_ANY)
        result = history_add(history, "", 0);
    input->history = length_of(history) ? history : NULL;
    return result ?: input->history != NULL;
}

static int judge_with(struct examiner *examiner, struct testcase input, unsigned runs,
                      enum earlier_need need, struct verdict *verdict)
{
    struct history history = {0};
    int result = earlier_attach(&input, need, &history);
    if (result > 0)
        result = examiner_judge(examiner, &input, runs, verdict);
    history_finish(&history);
    return result;
}

int earlier_judge(struct examiner *examiner, const struct testcase *input, unsigned runs,
                  struct verdict *verdict, enum earlier_need *need)
{
    *need = EARLIER_NONE;
    int result = examiner_judge(examiner, input, runs, verdict);
    enum earlier_need last = verdict->failures ? EARLIER_ANY : EARLIER_CAMPAIGN;
    for (enum earlier_need tried = EARLIER_CAMPAIGN;
         tried <= last && result == 0 && !verdict_is_steady(verdict); tried++) {
        struct verdict after = {0};
        result = judge_with(examiner, *input, runs, tried, &after);
        if (verdict_is_steady(&after) || (after.failures && !verdict->failures)) {
            *verdict = after;
            *need = tried;
        }
    }
    return result;
}

static int still_fails(struct examiner *examiner, const struct testcase *input,
                       const struct verdict *verdict)
{
    for (int run = 0; run < TRIAL_RUNS; run++) {
        const struct crash *crash;
        int failed = examiner_observe(examiner, input, verdict->mode, &crash);
        if (failed <= 0)
            return failed;
        struct signature signature;
        signature_of(crash, &signature);
        if (!signature_matches(&signature, &verdict->signature))
            return 0;
    }
    return 1;
}

int earlier_shorten(struct examiner *examiner, const struct testcase *input,
                    const struct verdict *verdict, struct history *history)
{
    struct history shorter = {0};
    struct testcase trial = *input;
    trial.history = &shorter;
    int result = 0, trials = 0;
    for (uint64_t block = length_of(history) / 2; block; block /= 2) {
        for (uint64_t at = 0; at < length_of(history) && block < length_of(history) &&
                              result >= 0 && trials++ < MAX_TRIALS;) {
            result = copy_without(history, at, block, &shorter)
                         ?: still_fails(examiner, &trial, verdict);
            if (result > 0)
                result = copy_without(&shorter, 0, 0, history);
            else
                at += block;
        }
    }
    history_finish(&shorter);
    return MIN(result, 0);
}
