/* Minimizing an input of --socket: whole messages first, and then the bytes of each that is left.
 * No trial touches a delimiter but to drop its message. */
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/table.h"
#include "forkserver/input/messages.h"
#include "triage/minimize.h"

struct minimizer {
    const struct minimize_options *options;
    uint8_t *best, *trial;
    uint8_t *message; /* a copy of the one that minimize() is working on */
    size_t size;
    message_list messages; /* of `best` */
    struct range part;     /* of `best`, which a trial replaces */
    struct table tried;
    int end; /* 0 while at work, then MINIMIZE_STOP or an error */
};

/* Judges the best input with these bytes in place of its part. */
static int try_part(void *context, const uint8_t *bytes, size_t size)
{
    struct minimizer *work = context;
    size_t start = work->part.start, rest = work->size - work->part.end;
    size_t total = start + size + rest;
    memcpy(work->trial, work->best, start);
    memcpy(work->trial + start, bytes, size);
    memcpy(work->trial + start + size, work->best + work->part.end, rest);
    uint64_t *tried = table_insert(&work->tried, XXH3_64bits(work->trial, total), total);
    if (tried && (*tried)++)
        return MINIMIZE_REJECT;
    int answer = -ERROR_MEMORY;
    if (tried)
        answer = work->options->judge(work->options->context, work->trial, total);
    if (answer == MINIMIZE_ACCEPT) {
        memcpy(work->best, work->trial, total);
        work->size = total;
        work->part.end = start + size;
        work->end = messages_split(work->best, total, &work->messages);
    } else if (answer != MINIMIZE_REJECT) {
        work->end = answer;
    }
    return work->end ? work->end : answer;
}

static size_t start_of(const struct minimizer *work, size_t index)
{
    return work->messages.items[index].bytes - work->best;
}

static bool try_drop(struct minimizer *work, size_t first, size_t count)
{
    work->part = (struct range){start_of(work, first), work->size};
    if (first + count < work->messages.count)
        work->part.end = start_of(work, first + count);
    else if (first && work->messages.items[first - 1].size)
        work->part.start -= MESSAGE_DELIMITER_SIZE;
    return try_part(work, work->message, 0) == MINIMIZE_ACCEPT;
}

/* From the end, as later messages depend on earlier ones. Pairs, such as an open and its close, are
 * tried at every place. */
static void drop_messages(struct minimizer *work)
{
    for (size_t before = SIZE_MAX; work->messages.count < before && !work->end;) {
        before = work->messages.count;
        for (size_t count = (before + 1) / 2; count; count = count > 1 ? (count + 1) / 2 : 0)
            for (size_t end = work->messages.count; end >= count && !work->end;)
                end -= try_drop(work, end - count, count) || count > 2 ? count : 1;
    }
}

static void shorten_messages(struct minimizer *work)
{
    struct minimize_options options = {try_part, work, work->options->keep_margin};
    for (size_t i = 0; i < work->messages.count && !work->end; i++) {
        size_t size = work->messages.items[i].size;
        work->part = (struct range){start_of(work, i), start_of(work, i) + size};
        memcpy(work->message, work->best + work->part.start, size);
        int result = minimize(work->message, &size, &options);
        if (result < 0)
            work->end = result;
    }
}

// NOLINTNEXTLINE(readability-non-const-parameter): written through `best`
int minimize_messages(uint8_t *bytes, size_t *size, const struct minimize_options *options)
{
    struct minimizer work = {options, bytes, malloc(*size + 1), malloc(*size + 1), *size};
    work.end =
        work.trial && work.message ? messages_split(bytes, *size, &work.messages) : fail_memory();
    for (size_t before = SIZE_MAX; work.size < before && !work.end;) {
        drop_messages(&work);
        before = work.size;
        shorten_messages(&work);
    }
    *size = work.size;
    free(work.trial);
    free(work.message);
    vec_finish(&work.messages);
    table_finish(&work.tried);
    return work.end < 0 ? work.end : !work.end;
}
