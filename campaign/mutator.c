/* A mutation takes up to four steps. A step drops up to four neighbouring messages, copies them
 * to any place or up to 32 times where they are, swaps two, or takes messages from another entry
 * of the queue. It adds none to an input that has 256. */
#include "campaign/mutator.h"

#include <string.h>

#include "forkserver/input/messages.h"

enum {
    MAX_STEPS = 4,
    MAX_RUN = 4, /* neighbours that one step takes together */
    MAX_REPEATS = 32,
    /* Hit counts reward length, and each message costs time; so no input grows past this. */
    MAX_GROWTH = 256,
};

struct mutator {
    unsigned short random[3];
    message_list messages, others;
    message_bytes result;
};

struct run {
    size_t first, count;
};

static size_t below(struct mutator *mutator, size_t limit)
{
    return (size_t)(erand48(mutator->random) * (double)limit);
}

/* From 1 to `most`, and mostly small. */
static size_t few(struct mutator *mutator, size_t most)
{
    return 1 + below(mutator, 1 + below(mutator, most));
}

static struct run choose_run(struct mutator *mutator, const message_list *list)
{
    size_t first = below(mutator, list->count);
    return (struct run){first, few(mutator, MIN(list->count - first, (size_t)MAX_RUN))};
}

static void cut(message_list *list, struct run run)
{
    list->count -= run.count;
    memmove(list->items + run.first, list->items + run.first + run.count,
            (list->count - run.first) * sizeof *list->items);
}

/* `added` must not lie in the list. */
static void insert(message_list *list, size_t at, const struct input_message *added, size_t count)
{
    if (list->count + count > MAX_GROWTH || vec_reserve(list, list->count + count) < 0)
        return;
    memmove(list->items + at + count, list->items + at, (list->count - at) * sizeof *added);
    memcpy(list->items + at, added, count * sizeof *added);
    list->count += count;
}

static void drop(struct mutator *mutator)
{
    struct run run = choose_run(mutator, &mutator->messages);
    if (run.count < mutator->messages.count)
        cut(&mutator->messages, run);
}

/* At once and perhaps often, or once at any place. */
static void repeat(struct mutator *mutator)
{
    message_list *list = &mutator->messages;
    struct run run = choose_run(mutator, list);
    struct input_message copy[MAX_RUN];
    memcpy(copy, list->items + run.first, run.count * sizeof *copy);
    if (below(mutator, 2)) {
        insert(list, below(mutator, list->count + 1), copy, run.count);
        return;
    }
    for (size_t left = few(mutator, few(mutator, MAX_REPEATS)); left; left--)
        insert(list, run.first, copy, run.count);
}

static void swap(struct mutator *mutator)
{
    message_list *list = &mutator->messages;
    size_t one = below(mutator, list->count);
    size_t other = (one + 1 + below(mutator, list->count - 1)) % list->count;
    struct input_message held = list->items[one];
    list->items[one] = list->items[other];
    list->items[other] = held;
}

/* Some messages of the other input come between these, or in place of one. */
static void splice_run(struct mutator *mutator)
{
    message_list *list = &mutator->messages;
    struct run run = choose_run(mutator, &mutator->others);
    size_t at = below(mutator, list->count + 1);
    const struct input_message *added = mutator->others.items + run.first;
    if (at < list->count && below(mutator, 2))
        list->items[at] = *added;
    else
        insert(list, at, added, run.count);
}

/* This input's start leads to a state, and the other's end goes on from there. */
static void splice_tail(struct mutator *mutator)
{
    message_list *list = &mutator->messages;
    size_t first = below(mutator, mutator->others.count);
    list->count = 1 + below(mutator, list->count);
    insert(list, list->count, mutator->others.items + first, mutator->others.count - first);
}

struct mutator *afl_custom_init(UNUSED void *afl, unsigned seed)
{
    struct mutator *mutator = calloc(1, sizeof *mutator);
    if (mutator)
        memcpy(mutator->random, &seed, sizeof seed);
    return mutator;
}

size_t afl_custom_fuzz(struct mutator *mutator, const uint8_t *input, size_t size,
                       const uint8_t **result, const uint8_t *other, size_t other_size,
                       size_t max_size)
{
    /* The last two need another input. */
    static void (*const steps[])(struct mutator *) = {drop, repeat, swap, splice_run, splice_tail};
    *result = input; /* afl-fuzz 4.04c ends at NULL */
    if (!mutator || messages_split(input, size, &mutator->messages) < 0 ||
        messages_split(other, other ? other_size : 0, &mutator->others) < 0 ||
        !mutator->messages.count)
        return 0;
    for (size_t left = few(mutator, MAX_STEPS); left; left--)
        steps[below(mutator, COUNT_OF(steps) - (mutator->others.count ? 0 : 2))](mutator);
    message_bytes *joined = &mutator->result;
    if (messages_join(mutator->messages.items, mutator->messages.count, joined) < 0 ||
        joined->count > max_size ||
        (joined->count == size && memcmp(joined->items, input, size) == 0))
        return 0;
    *result = joined->items;
    return joined->count;
}

void afl_custom_deinit(struct mutator *mutator)
{
    if (!mutator)
        return;
    vec_finish(&mutator->messages);
    vec_finish(&mutator->others);
    vec_finish(&mutator->result);
    free(mutator);
}
