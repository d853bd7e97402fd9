/* The minimizer cuts the tail, then ever smaller blocks, shortens fields together with their
 * length byte, and fills what must stay with '0'. A large input that exhausts the stack or
 * memory is cut in large steps only, which leaves it clear of the limit. */
#include "triage/minimize.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/table.h"

enum {
    FILLER = '0',
    MAX_PARTS = 1024,    /* a pass cuts an input into no more than these */
    MARGIN_PARTS = 16,   /* the same, for `keep_margin` */
    MARGIN_FROM = 256,   /* bytes */
    MAX_FINE_SIZE = 256, /* inputs up to this size get the passes that try every position */
    MAX_FINE_CUT = 8,
    MAX_LENGTH_FIELD = 4, /* bytes */
};

struct minimizer {
    const struct minimize_options *options;
    uint8_t *best, *trial;
    size_t size;
    struct table tried;
    int end; /* 0 while at work, then MINIMIZE_STOP or an error */
};

/* Makes the first `size` bytes of `trial` the best input, if the judge accepts them. */
static bool try_trial(struct minimizer *work, size_t size)
{
    if (work->end)
        return false;
    uint64_t *tried = table_insert(&work->tried, XXH3_64bits(work->trial, size), size);
    if (tried && (*tried)++)
        return false;
    int answer =
        tried ? work->options->judge(work->options->context, work->trial, size) : -ERROR_MEMORY;
    if (answer == MINIMIZE_ACCEPT) {
        memcpy(work->best, work->trial, size);
        work->size = size;
    } else if (answer != MINIMIZE_REJECT) {
        work->end = answer;
    }
    return answer == MINIMIZE_ACCEPT;
}

static size_t copy_without(struct minimizer *work, size_t at, size_t length)
{
    memcpy(work->trial, work->best, at);
    memcpy(work->trial + at, work->best + at + length, work->size - at - length);
    return work->size - length;
}

static bool try_cut(struct minimizer *work, size_t at, size_t length)
{
    return !work->end && try_trial(work, copy_without(work, at, length));
}

static bool wants_margin(const struct minimizer *work)
{
    return work->options->keep_margin && work->size > MARGIN_FROM;
}

static size_t least_block(const struct minimizer *work)
{
    return work->size / (wants_margin(work) ? MARGIN_PARTS : MAX_PARTS) ?: 1;
}

static size_t first_block(size_t size)
{
    size_t block = 1;
    while (block * 2 <= size)
        block *= 2;
    return block;
}

/* A binary search, as what follows the fault is seldom read. */
static void cut_tail(struct minimizer *work)
{
    for (size_t block = first_block(work->size); block >= least_block(work); block /= 2)
        if (block <= work->size)
            try_cut(work, work->size - block, block);
}

static void cut_blocks(struct minimizer *work)
{
    for (size_t block = first_block(work->size); block >= least_block(work); block /= 2)
        for (size_t at = 0; at + block <= work->size;)
            if (!try_cut(work, at, block))
                at += block;
}

/* Records and pairs of brackets seldom lie on the borders of blocks. */
static void cut_anywhere(struct minimizer *work)
{
    for (size_t length = MAX_FINE_CUT; length > 1; length--)
        for (size_t at = 0; at + length <= work->size;)
            if (!try_cut(work, at, length))
                at++;
}

/* Takes the byte at `field` for the length of data that starts a little after it. */
static bool try_shorter_field(struct minimizer *work, size_t field, size_t by)
{
    for (size_t gap = 1; gap <= MAX_LENGTH_FIELD; gap *= 2) {
        size_t length = work->best[field];
        if (by > length || field + gap + length > work->size)
            return false;
        size_t size = copy_without(work, field + gap + length - by, by);
        work->trial[field] -= by;
        if (try_trial(work, size))
            return true;
    }
    return false;
}

static void shorten_fields(struct minimizer *work)
{
    for (size_t field = 0; field < work->size; field++)
        if (work->best[field] != FILLER && try_shorter_field(work, field, 1))
            for (size_t by = first_block(work->best[field]); by; by /= 2)
                try_shorter_field(work, field, by);
}

/* Leaves standing only the bytes that matter. A block that is filled already costs no run. */
static void fill_blocks(struct minimizer *work)
{
    for (size_t block = first_block(work->size) * 2; block >= least_block(work); block /= 2) {
        for (size_t at = 0; at < work->size && !work->end; at += block) {
            size_t end = MIN(at + block, work->size);
            size_t filled_until = at;
            while (filled_until < end && work->best[filled_until] == FILLER)
                filled_until++;
            if (filled_until == end)
                continue;
            memcpy(work->trial, work->best, work->size);
            memset(work->trial + at, FILLER, end - at);
            try_trial(work, work->size);
        }
    }
}

/* Each pass waits until the cheaper ones before it have nothing left to cut. */
static void run_passes(struct minimizer *work)
{
    for (size_t before = SIZE_MAX; work->size < before && !work->end;) {
        before = work->size;
        cut_tail(work);
        cut_blocks(work);
        if (work->size == before && work->size <= MAX_FINE_SIZE)
            shorten_fields(work);
        if (work->size < before)
            continue;
        fill_blocks(work);
        cut_blocks(work);
        if (work->size == before && work->size <= MAX_FINE_SIZE)
            cut_anywhere(work);
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): written through `best`
int minimize(uint8_t *bytes, size_t *size, const struct minimize_options *options)
{
    struct minimizer work = {options, bytes, malloc(*size + 1), *size};
    if (!work.trial)
        return fail_memory();
    run_passes(&work);
    *size = work.size;
    free(work.trial);
    table_finish(&work.tried);
    return work.end < 0 ? work.end : !work.end;
}
