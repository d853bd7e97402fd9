#include "collector/perf/backlog.h"

#include "base/error.h"
#include "decoders/etm/packet.h"
#include "decoders/perf_abi.h"

void backlog_init(struct backlog *backlog, const struct trace_format *format)
{
    *backlog = (struct backlog){.protocol = format->protocol, .trace_id = format->etm.trctraceidr};
}

void backlog_drop_first(struct backlog *backlog)
{
    struct piece *piece = backlog->first;
    backlog->first = piece->next;
    backlog->size -= sizeof *piece + piece->size;
    free(piece);
}

void backlog_clear(struct backlog *backlog)
{
    while (backlog->first)
        backlog_drop_first(backlog);
    table_clear(&backlog->spaces);
    task_counts_clear(&backlog->task_counts);
    backlog->faults = (struct backlog_faults){0};
    backlog->has_trace = backlog->stopped = false;
}

void backlog_finish(struct backlog *backlog)
{
    backlog_clear(backlog);
    table_finish(&backlog->spaces);
    task_counts_finish(&backlog->task_counts);
}

int backlog_set_space(struct backlog *backlog, pid_t pid, const struct space *space)
{
    return table_set(&backlog->spaces, pid, 0, (uintptr_t)space);
}

const struct space *backlog_space(const struct backlog *backlog, pid_t pid)
{
    const uint64_t *space = table_find(&backlog->spaces, pid, 0);
    return space ? (const struct space *)(uintptr_t)*space : NULL;
}

static void append(struct backlog *backlog, struct piece *piece)
{
    *(backlog->first ? &backlog->last->next : &backlog->first) = piece;
    backlog->last = piece;
    backlog->size += sizeof *piece + piece->size;
}

/* Whether there is trace before `position` whose records were dropped. Bytes that the TRBE driver
 * skips have no record either: it fills them with Ignore packets, to align each start. */
static bool skips_trace(const struct backlog *backlog, const struct ring *ring, uint64_t position)
{
    uint64_t at = ring_trace_tail(ring);
    if (backlog->protocol != TRACE_ETM || position - at > ring->trace_size)
        return at != position;
    while (at != position && ring_trace_byte(ring, at) == ETM_HEADER_IGNORE)
        at++;
    return at != position;
}

static int take_trace(struct backlog *backlog, struct ring *ring, const struct ring_record *record,
                      bool crowded)
{
    uint64_t flags = record->aux.flags, size = record->aux.size;
    bool truncated = flags & PERF_AUX_FLAG_TRUNCATED;
    if (size > ring->trace_size)
        return fail(ERROR_SYSTEM, "the kernel reports more trace than its buffer holds");
    if (backlog->forkserver && record->aux.sample.tid == backlog->forkserver) {
        /* Its children would inherit an event that a full buffer has turned off. */
        backlog->faults.gaps += truncated || skips_trace(backlog, ring, record->aux.offset);
        ring_release_trace(ring, record->aux.offset + size);
        return 0;
    }
    struct piece *piece = malloc(sizeof *piece + size);
    if (!piece)
        return fail_memory();
    *piece = (struct piece){
        .origin = record->aux.sample,
        .space = backlog_space(backlog, (pid_t)record->aux.sample.pid),
        .framed = backlog->protocol == TRACE_ETM && !(flags & AUX_FLAG_CORESIGHT_RAW),
        .gap_before =
            skips_trace(backlog, ring, record->aux.offset) || flags & PERF_AUX_FLAG_PARTIAL,
        .gap_after = flags & AUX_FLAGS_OF_LOSS,
        .size = size,
    };
    /* An ETR or ETF keeps the newest trace. */
    piece->gap_before |= piece->framed && truncated;
    ring_copy_trace(ring, record->aux.offset, size, piece->bytes);
    ring_release_trace(ring, record->aux.offset + size);
    append(backlog, piece);
    backlog->has_trace |= size > 0;

    if (piece->framed && truncated && size == 0 && !crowded) {
        backlog->faults.failed_starts++;
        return 0;
    }
    backlog->faults.gaps += piece->gap_before || piece->gap_after;
    backlog->faults.suppressed += !!(flags & PERF_AUX_FLAG_PARTIAL);
    backlog->stopped |= truncated;
    return 0;
}

int backlog_fill(struct backlog *backlog, struct ring *ring, bool final)
{
    bool full = ring_is_full(ring);
    bool crowded = ring_trace_head(ring) - ring_trace_tail(ring) >= ring->trace_size / 2;
    /* The kernel writes a record before it moves the head, and may go on doing so meanwhile. */
    uint64_t gaps = backlog->faults.gaps, head = ring_trace_head(ring);
    int result = 0;
    for (struct ring_record record; result == 0 && ring_next(ring, &record);) {
        if (record.header.type == PERF_RECORD_AUX)
            result = take_trace(backlog, ring, &record, crowded);
        else if (record.header.type == PERF_RECORD_FORK && record.fork.pid != record.fork.parent &&
                 record.fork.pid != backlog->task_counts.process)
            result = backlog_set_space(backlog, (pid_t)record.fork.pid,
                                       backlog_space(backlog, (pid_t)record.fork.parent));
        /* Sent once for a buffer, so it outlives the run. Intel PT has another use for it. */
        else if (record.header.type == RECORD_HARDWARE_ID && backlog->protocol == TRACE_ETM)
            backlog->trace_id = record.hardware_id & 0xff;
        result = result ?: task_counts_add(&backlog->task_counts, &record);
    }
    if (final && head > ring_trace_tail(ring)) {
        full |= skips_trace(backlog, ring, head);
        ring_release_trace(ring, head);
    }
    backlog->faults.gaps += full && backlog->faults.gaps == gaps;
    backlog->stopped |= full;
    return result;
}
