/* Streams are cut into sections at sync points. A batch then goes in three steps:
 *
 * 1. Threads decode the sections, each from a guess at the state in which it starts.
 * 2. The streams' own decoders go through the actions in order. They skip a section if the guess
 *    proves right, and otherwise decode it, as they do all that is in no section.
 * 3. Threads decode the rejected sections again, to take their edges back. That is rare, and saves
 *    keeping each section's edges apart.
 *
 * It is used for Intel PT past its first 4 MiB, with the tuned decoder, on up to 64 threads. A
 * section has about 32 KiB, and each thread holds 4 MiB of trace and caches of its own. A
 * stretch of over 1 MiB without a sync point stays on one thread. */
#include "decoders/backlog.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/pool.h"
#include "decoders/section.h"

enum {
    DEFAULT_SECTION_SIZE = 32 << 10,
    /* These two count in sections of that size. The first bounds how far a cache may overrun. */
    LONGEST_SECTION = 32,
    BATCH_PER_THREAD = 128,
    MAX_THREADS = 64, /* one thread cuts the sections, and keeps no more busy */
    MAX_ENTRIES = 1 << 18,
    MAX_CLOSES = 256, /* each keeps a decoder's state waiting */
    NO_SECTION = -1,
};

struct entry {
    struct trace_stream *stream;
    struct stream_action action;
    int section;
};

/* Where a stream will be once its entries are done. */
struct cursor {
    const struct space *space;
    int section;
};

struct backlog {
    const struct pipeline_options *options;
    struct pool pool;
    struct section_decoder *decoders; /* one a thread */
    size_t section_size, capacity;
    /* The batch: */
    uint8_t *bytes;
    size_t size, closes;
    VEC(struct entry) entries;
    VEC(struct section) sections;
    VEC(struct cursor) cursors;
    struct table cursor_numbers; /* by stream, counted from 1 */
    VEC(struct section *) tasks;
};

static size_t section_size_of(const struct pipeline_options *options)
{
    return options->section_size ?: DEFAULT_SECTION_SIZE;
}

uint64_t backlog_threshold(const struct pipeline_options *options)
{
    return BATCH_PER_THREAD * section_size_of(options);
}

int backlog_create(const struct pipeline_options *options, struct backlog **backlog)
{
    struct backlog *created = calloc(1, sizeof *created);
    if (!created)
        return fail_memory();
    size_t threads = MIN(options->threads, (size_t)MAX_THREADS);
    *created = (struct backlog){.options = options,
                                .pool.jobs = threads,
                                .decoders = calloc(threads, sizeof *created->decoders),
                                .section_size = section_size_of(options),
                                .capacity = threads * backlog_threshold(options)};
    created->bytes = malloc(created->capacity);
    if (!created->decoders || !created->bytes) {
        backlog_destroy(created);
        return fail_memory();
    }
    for (size_t i = 0; i < threads; i++)
        created->decoders[i].options = options;
    *backlog = created;
    return 0;
}

static void clear_batch(struct backlog *backlog)
{
    vec_each (section, &backlog->sections)
        section_finish(section);
    backlog->size = backlog->closes = 0;
    backlog->entries.count = backlog->sections.count = backlog->cursors.count = 0;
    table_clear(&backlog->cursor_numbers);
}

void backlog_destroy(struct backlog *backlog)
{
    if (!backlog)
        return;
    clear_batch(backlog);
    for (size_t i = 0; backlog->decoders && i < backlog->pool.jobs; i++)
        section_decoder_finish(&backlog->decoders[i]);
    vec_finish(&backlog->entries);
    vec_finish(&backlog->sections);
    vec_finish(&backlog->cursors);
    vec_finish(&backlog->tasks);
    table_finish(&backlog->cursor_numbers);
    free(backlog->decoders);
    free(backlog->bytes);
    free(backlog);
}

static int decode_tasks(void *context, struct pool_worker *worker)
{
    const struct backlog *backlog = context;
    int result = 0;
    for (size_t i; result == 0 && pool_take(worker, &i);) {
        struct section *section = backlog->tasks.items[i];
        result = section_decode(&backlog->decoders[worker->number], section,
                                section->verdict == SECTION_REJECTED);
    }
    return result;
}

/* Decodes the whole sections that have this verdict. */
static int decode_sections(struct backlog *backlog, unsigned verdict)
{
    backlog->tasks.count = 0;
    vec_each (section, &backlog->sections)
        if (section->is_whole && section->verdict == verdict &&
            vec_push(&backlog->tasks, section) < 0)
            return -ERROR_MEMORY;
    if (!backlog->tasks.count)
        return 0;
    return pool_run(&backlog->pool, "decoding", backlog->tasks.count, decode_tasks, backlog);
}

/* The stream's decoder has come to the start of the section. */
static void judge(const struct backlog *backlog, struct section *section)
{
    struct decoder *decoder = stream_decoder(section->stream);
    bool is_right = stream_section_ops(section->stream)->skip(decoder, section->state);
    section->verdict = is_right ? SECTION_ACCEPTED : SECTION_REJECTED;
    if (!is_right)
        return;
    trace_losses_add(decoder->context.losses, &section->losses);
    const struct pipeline_options *options = backlog->options;
    vec_each (visit, &section->visits)
        if (options->on_missing_code)
            options->on_missing_code(options->context, visit->space, visit->address);
}

static int replay(const struct backlog *backlog, const struct entry *entry)
{
    if (entry->section != NO_SECTION) {
        struct section *section = &backlog->sections.items[entry->section];
        if (section->is_whole && section->verdict == SECTION_UNJUDGED)
            judge(backlog, section);
        if (section->verdict == SECTION_ACCEPTED && entry->action.kind == STREAM_FEED)
            return 0;
    }
    return stream_perform(entry->stream, &entry->action);
}

static void drop_lent_pages(const struct backlog *backlog)
{
    struct range lent = {UINT64_MAX, 0};
    vec_each (entry, &backlog->entries) {
        uintptr_t start = (uintptr_t)entry->action.bytes;
        if (entry->action.is_lent)
            lent = (struct range){MIN(lent.start, ALIGN_DOWN(start, getpagesize())),
                                  MAX(lent.end, start + entry->action.size)};
    }
    if (lent.end)
        madvise((void *)(uintptr_t)lent.start, lent.end - lent.start, MADV_DONTNEED);
}

int backlog_run(struct backlog *backlog)
{
    int result = decode_sections(backlog, SECTION_UNJUDGED);
    vec_each (entry, &backlog->entries)
        result = result ?: replay(backlog, entry);
    result = result ?: decode_sections(backlog, SECTION_REJECTED);
    drop_lent_pages(backlog);
    clear_batch(backlog);
    return result;
}

static struct cursor *cursor_of(struct backlog *backlog, const struct trace_stream *stream)
{
    uint64_t *number = table_insert(&backlog->cursor_numbers, (uintptr_t)stream, 0);
    if (number && !*number) {
        const struct space *space = stream_decoder(stream)->context.flow->space;
        if (vec_push(&backlog->cursors, (struct cursor){space, NO_SECTION}) < 0)
            return NULL;
        *number = backlog->cursors.count;
    }
    return number ? &backlog->cursors.items[*number - 1] : NULL;
}

static int add_entry(struct backlog *backlog, struct trace_stream *stream, struct cursor *cursor,
                     const struct stream_action *action)
{
    if (cursor->section != NO_SECTION) {
        struct section *section = &backlog->sections.items[cursor->section];
        section->size += action->size;
        if (action->kind == STREAM_LOSE || action->kind == STREAM_CLOSE ||
            section->size > LONGEST_SECTION * backlog->section_size)
            cursor->section = NO_SECTION;
        else if (vec_push(&section->actions, *action) < 0)
            return -ERROR_MEMORY;
    }
    if (action->kind == STREAM_SWITCH)
        cursor->space = action->space;
    backlog->closes += action->kind == STREAM_CLOSE;
    return vec_push(&backlog->entries, (struct entry){stream, *action, cursor->section});
}

/* The stream's entries end with this sync point. */
static int cut(struct backlog *backlog, struct trace_stream *stream, struct cursor *cursor,
               const uint8_t *sync, size_t size)
{
    const struct section_ops *ops = stream_section_ops(stream);
    const struct decoder *decoder = stream_decoder(stream);
    struct section section = {.stream = stream,
                              .format = *decoder->context.format,
                              .space = cursor->space,
                              .sync = sync,
                              .sync_size = size,
                              .state = malloc(ops->state_size)};
    if (!section.state || vec_push(&backlog->sections, section) < 0) {
        free(section.state);
        return fail_memory();
    }
    ops->guess(decoder, section.state);
    if (cursor->section != NO_SECTION)
        backlog->sections.items[cursor->section].is_whole = true;
    cursor->section = (int)backlog->sections.count - 1;
    return 0;
}

/* Adds the bytes up to the next cut, or as many as there is room for. Gives their number. */
static ptrdiff_t add_bytes(struct backlog *backlog, struct trace_stream *stream,
                           struct cursor *cursor, struct stream_action feed)
{
    size_t size = MIN(feed.size, backlog->capacity - backlog->size);
    size_t lacking = 0;
    if (cursor->section != NO_SECTION)
        lacking = backlog->section_size -
                  MIN(backlog->sections.items[cursor->section].size, backlog->section_size);
    struct range sync;
    bool cuts = lacking < size &&
                stream_section_ops(stream)->find_sync(feed.bytes + lacking, size - lacking, &sync);
    feed.size = cuts ? lacking + sync.end : size;
    if (!feed.is_lent)
        feed.bytes = memcpy(backlog->bytes + backlog->size, feed.bytes, feed.size);
    backlog->size += feed.size;
    int result = add_entry(backlog, stream, cursor, &feed);
    if (result == 0 && cuts)
        result =
            cut(backlog, stream, cursor, feed.bytes + lacking + sync.start, sync.end - sync.start);
    return result ?: (ptrdiff_t)feed.size;
}

static bool is_full(const struct backlog *backlog)
{
    return backlog->size == backlog->capacity || backlog->entries.count >= MAX_ENTRIES ||
           backlog->closes >= MAX_CLOSES ||
           backlog->sections.count >= 2 * backlog->capacity / backlog->section_size;
}

int backlog_add(struct backlog *backlog, struct trace_stream *stream,
                const struct stream_action *action)
{
    struct stream_action rest = *action;
    do {
        int result = is_full(backlog) ? backlog_run(backlog) : 0;
        if (result < 0)
            return result;
        struct cursor *cursor = cursor_of(backlog, stream);
        if (!cursor)
            return -ERROR_MEMORY;
        if (!action->size)
            return add_entry(backlog, stream, cursor, action);
        ptrdiff_t added = add_bytes(backlog, stream, cursor, rest);
        if (added < 0)
            return (int)added;
        rest.bytes += added;
        rest.size -= added;
    } while (rest.size);
    return 0;
}

int backlog_drain(struct backlog *backlog, struct edge_set *edges)
{
    struct edge_set sums = {0};
    int result = backlog_run(backlog);
    for (size_t i = 0; i < backlog->pool.jobs; i++) {
        struct section_decoder *decoder = &backlog->decoders[i];
        result = result ?: section_decoder_collect(decoder);
        vec_each (edge, &decoder->edges.edges)
            result = result ?: edge_set_add(&sums, edge);
        edge_set_clear(&decoder->edges);
    }
    vec_each (edge, &sums.edges)
        if (edge->count)
            result = result ?: edge_set_add(edges, edge);
    edge_set_finish(&sums);
    return result;
}

int backlog_forget(struct backlog *backlog, const struct space *space)
{
    int result = 0;
    for (size_t i = 0; i < backlog->pool.jobs && result == 0; i++)
        if (backlog->decoders[i].pipeline)
            result = pipeline_forget(backlog->decoders[i].pipeline, space);
    return result;
}
