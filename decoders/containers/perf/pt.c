/* Intel PT in perf.data (Linux, tools/perf/util/intel-pt.h). */
#include "base/error.h"
#include "decoders/containers/perf/perf.h"
#include "decoders/pt/errata.h"
#include "decoders/pt/packet.h"

/* Bits of the event's config that AUXTRACE_INFO does not name. They are those of IA32_RTIT_CTL. */
#define CONFIG_PASS_THROUGH (1ULL << 0) /* without it, the driver sets the next one itself */
#define CONFIG_BRANCH (1ULL << 13)
#define CONFIG_NO_TNT (1ULL << 55)

/* The words of AUXTRACE_INFO. Those named for a bit hold its mask in the event's config. */
enum info_word {
    INFO_PMU_TYPE = 1,
    INFO_TIME_SHIFT,
    INFO_TIME_MULT,
    INFO_TIME_ZERO,
    INFO_HAS_TIME_ZERO,
    INFO_TSC_BIT,
    INFO_NORETCOMP_BIT,
    INFO_HAS_SWITCHES,
    INFO_SNAPSHOT,
    INFO_PER_CPU,
    INFO_MTC_BIT,
    INFO_MTC_PERIOD_BITS,
    INFO_TSC_CTC_NUMERATOR,
    INFO_TSC_CTC_DENOMINATOR,
    INFO_WORDS,
};

struct pt_buffer {
    struct perf_buffer buffer;
    struct trace_stream *stream;
    struct pt_joiner joiner;
    struct pt_parser parser;
    struct pt_clock clock;
    const struct space *space;
    uint64_t tsc_of_space; /* the clock, when the space was last chosen */
};

static int pt_open(struct perf *perf, struct file_view info)
{
    uint64_t words[INFO_WORDS], config = 0;
    for (size_t i = 0; i < INFO_WORDS; i++)
        words[i] = perf_u64(info, i * sizeof(uint64_t));
    vec_each (attr, &perf->file.attrs)
        if (attr->type == words[INFO_PMU_TYPE])
            config = attr->config;
    if (config & CONFIG_NO_TNT)
        return fail(ERROR_UNSUPPORTED,
                    "%s lacks the outcomes of conditional branches; record without notnt",
                    perf->path);
    if (config & CONFIG_PASS_THROUGH && !(config & CONFIG_BRANCH))
        log_warning("%s holds no branches; record without branch=0", perf->path);
    uint64_t period_bits = words[INFO_MTC_PERIOD_BITS];
    perf->is_snapshot = words[INFO_SNAPSHOT];
    perf->has_times &= words[INFO_HAS_TIME_ZERO] != 0;
    perf->pt.no_return_compression = config & words[INFO_NORETCOMP_BIT];
    perf->pt_clock = (struct pt_clock_config){
        .time_shift = words[INFO_TIME_SHIFT],
        .time_mult = words[INFO_TIME_MULT],
        .time_zero = words[INFO_TIME_ZERO],
        .tsc_per_ctc_numerator = words[INFO_TSC_CTC_NUMERATOR],
        .tsc_per_ctc_denominator = words[INFO_TSC_CTC_DENOMINATOR],
        .mtc_shift = period_bits ? (config & period_bits) >> __builtin_ctzll(period_bits) & 0xf : 0,
    };
    return 0;
}

/* By the clock and the switch records if both can be had; else by the task of the AUX record. */
static const struct space *current_space(const struct pt_buffer *pt)
{
    const struct perf *perf = pt->buffer.perf;
    const struct perf_part *part = &pt->buffer.part;
    struct perf_moment now = {pt_clock_time(&pt->clock, &perf->pt_clock), UINT64_MAX};
    if (!perf->has_times || !pt->clock.tsc || now.time < part->piece->earliest)
        return perf_space(perf, part->piece->pid, part->piece->moment);
    return perf_space(
        perf, perf_tasks_pid_on(&perf->tasks, part->chunk->cpu, now, part->piece->pid), now);
}

/* A process's code is entered only through a packet with an address, so the space changes there. */
static ptrdiff_t feed_by_task(void *context, const uint8_t *bytes, size_t size)
{
    struct pt_buffer *pt = context;
    size_t at = 0, fed = 0;
    struct pt_parsed packet;
    for (size_t length;
         at < size && (length = pt_parse(&pt->parser, bytes + at, size - at, &packet));
         at += length) {
        if (packet.kind == PT_TSC || packet.kind == PT_MTC || packet.kind == PT_OTHER)
            pt_clock_take(&pt->clock, &pt->buffer.perf->pt_clock, bytes + at,
                          pt->buffer.part.chunk->reference);
        bool has_address =
            packet.kind == PT_TIP_PGE || packet.kind == PT_TIP || packet.kind == PT_FUP;
        if (!has_address || pt->tsc_of_space == pt->clock.tsc)
            continue;
        pt->tsc_of_space = pt->clock.tsc;
        const struct space *space = current_space(pt);
        if (space == pt->space)
            continue;
        int result =
            pipeline_feed(pt->stream, bytes + fed, at - fed) ?: pipeline_switch(pt->stream, space);
        if (result < 0)
            return result;
        pt->space = space;
        fed = at;
    }
    return pipeline_feed(pt->stream, bytes + fed, at - fed) ?: (ptrdiff_t)at;
}

static int pt_feed(struct perf_buffer *buffer)
{
    struct pt_buffer *pt = (struct pt_buffer *)buffer;
    struct file_view bytes = buffer->part.bytes;
    if (!pt->stream) {
        struct trace_format format = {.protocol = TRACE_PT, .pt = buffer->perf->pt};
        pt->parser.errata = pt_errata_of(&format.pt);
        pt->space = current_space(pt);
        int result = pipeline_open(buffer->pipeline, &format, pt->space, 0, &pt->stream);
        if (result < 0)
            return result;
    }
    if (!perf_tasks_differ(buffer->perf))
        return pipeline_feed(pt->stream, bytes.bytes, bytes.size);
    pt->tsc_of_space = UINT64_MAX;
    return pt_join(&pt->joiner, bytes.bytes, bytes.size, feed_by_task, pt);
}

static int pt_close(struct perf_buffer *buffer)
{
    struct pt_buffer *pt = (struct pt_buffer *)buffer;
    int result = pt->stream ? pipeline_close(pt->stream) : 0;
    *pt = (struct pt_buffer){.buffer = *buffer};
    return result;
}

const struct perf_protocol perf_pt_protocol = {
    .protocol = TRACE_PT,
    .buffer_size = sizeof(struct pt_buffer),
    .open = pt_open,
    .feed = pt_feed,
    .close = pt_close,
};
