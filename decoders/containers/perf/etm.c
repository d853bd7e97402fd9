/* CoreSight in perf.data (Linux, tools/perf/util/cs-etm.h). */

#include "base/error.h"
#include "decoders/containers/demux.h"
#include "decoders/containers/perf/perf.h"
#include "decoders/etm/packet.h"

#define MAGIC_ETM3 0x3030303030303030ULL
#define MAGIC_ETM4 0x4040404040404040ULL
#define MAGIC_ETE 0x5050505050505050ULL

/* The words of AUXTRACE_INFO, which has a block for each CPU after these. */
enum info_word {
    INFO_VERSION = 1,
    INFO_CPU_COUNT,
    INFO_SNAPSHOT,
    INFO_BLOCKS,
};

enum block_word {
    BLOCK_MAGIC,
    BLOCK_CPU,
    BLOCK_REGISTER_COUNT, /* from version 1 on */
};

enum register_word {
    TRCCONFIGR,
    TRCTRACEIDR,
    TRCIDR0,
    TRCIDR1,
    TRCIDR2,
    TRCIDR8,
    TRCAUTHSTATUS,
    TRCDEVARCH,
    ETM3_REGISTER_COUNT = 4,
};

struct etm_buffer {
    struct perf_buffer buffer;
    struct demux demux;
    struct etm_reader *readers[ETM_ID_LIMIT]; /* to find contexts; made on first use */
};

static uint64_t word_at(struct file_view info, uint64_t index)
{
    return perf_u64(info, index * sizeof(uint64_t));
}

static int add_unit(struct perf *perf, uint32_t cpu, bool is_ete, struct file_view registers)
{
    const uint64_t *trace_id = table_find(&perf->trace_id_by_cpu, cpu, 0);
    struct etm_format format = {
        .trcconfigr = word_at(registers, TRCCONFIGR),
        .trctraceidr = trace_id ? *trace_id : word_at(registers, TRCTRACEIDR),
        .trcidr0 = word_at(registers, TRCIDR0),
        .trcidr1 = word_at(registers, TRCIDR1),
        .trcidr2 = word_at(registers, TRCIDR2),
        .trcidr8 = word_at(registers, TRCIDR8),
        .trcdevarch = is_ete ? word_at(registers, TRCDEVARCH) : 0,
    };
    return vec_push(&perf->units, (struct perf_etm_unit){format, cpu});
}

static int etm_open(struct perf *perf, struct file_view info)
{
    uint64_t words = info.size / sizeof(uint64_t), at = INFO_BLOCKS;
    bool has_counts = word_at(info, INFO_VERSION);
    int result = 0;
    perf->is_snapshot = word_at(info, INFO_SNAPSHOT);
    for (uint32_t left = word_at(info, INFO_CPU_COUNT); left && result == 0; left--) {
        uint64_t magic = word_at(info, at + BLOCK_MAGIC), cpu = word_at(info, at + BLOCK_CPU);
        uint64_t count = magic == MAGIC_ETM3 ? ETM3_REGISTER_COUNT : TRCDEVARCH;
        count = has_counts ? word_at(info, at + BLOCK_REGISTER_COUNT) : count;
        at += BLOCK_REGISTER_COUNT + has_counts;
        if (at > words || count > words - at ||
            (magic != MAGIC_ETM3 && magic != MAGIC_ETM4 && magic != MAGIC_ETE))
            return perf_file_damage(&perf->file, perf->info_offset,
                                    "the trace units' registers make no sense");
        struct file_view registers =
            perf_slice(info, at * sizeof(uint64_t), count * sizeof(uint64_t));
        result = magic == MAGIC_ETM3 ? 0 : add_unit(perf, cpu, magic == MAGIC_ETE, registers);
        at += count;
    }
    if (result == 0 && !perf->units.count)
        return fail(ERROR_UNSUPPORTED,
                    "%s has no ETMv4 or ETE trace unit; older ones cannot be decoded", perf->path);
    /* Without an AUX record to say: ETE mostly comes with TRBE, which writes no frames. */
    if (result == 0 && !perf->has_aux)
        perf->is_raw = etm_config_of(&perf->units.items[0].format).version >= ETM_ETE;
    return result;
}

/* A sink may hold the trace of other CPUs too, and two sinks may use the same ID. */
static const struct etm_format *find_unit(const struct perf_buffer *buffer, uint8_t trace_id)
{
    const struct perf_etm_unit *best = buffer->perf->units.items;
    int best_score = 0;
    vec_each (unit, &buffer->perf->units) {
        int score = 2 * (etm_format_trace_id(&unit->format) == trace_id) +
                    (unit->cpu == buffer->part.piece->cpu);
        if (score > best_score) {
            best = unit;
            best_score = score;
        }
    }
    return &best->format;
}

static bool describe_stream(void *context, uint8_t trace_id, struct etm_format *format,
                            const struct space **space)
{
    const struct perf_buffer *buffer = context;
    *format = *find_unit(buffer, trace_id);
    *space = perf_space(buffer->perf, buffer->part.piece->pid, buffer->part.piece->moment);
    return true;
}

/* Changes the space after each context that names a thread. */
static int feed_by_task(void *context, uint8_t trace_id, struct trace_stream *stream,
                        const uint8_t *bytes, size_t size)
{
    struct etm_buffer *etm = context;
    const struct perf *perf = etm->buffer.perf;
    struct etm_reader **reader = &etm->readers[trace_id];
    if (!*reader)
        *reader = calloc(1, sizeof(**reader));
    if (!*reader)
        return fail_memory();
    (*reader)->config = etm_config_of(find_unit(&etm->buffer, trace_id));
    const uint8_t *at = bytes, *end = bytes + size;
    int result = 0;
    for (struct etm_packet packet; result == 0 && etm_reader_next(*reader, &at, end, &packet);) {
        uint32_t pid =
            packet.task ? perf_tasks_pid_of(&perf->tasks, packet.task, PERF_NONE) : PERF_NONE;
        if (pid == PERF_NONE)
            continue;
        result =
            pipeline_feed(stream, bytes, at - bytes)
                ?: pipeline_switch(stream, perf_space(perf, pid, etm->buffer.part.piece->moment));
        bytes = at;
    }
    return result ?: pipeline_feed(stream, bytes, end - bytes);
}

static int etm_feed(struct perf_buffer *buffer)
{
    struct demux *demux = &((struct etm_buffer *)buffer)->demux;
    struct file_view bytes = buffer->part.bytes;
    demux->container = &buffer->perf->container;
    demux->pipeline = buffer->pipeline;
    demux->describe = describe_stream;
    demux->feed = perf_tasks_differ(buffer->perf) ? feed_by_task : NULL;
    demux->context = buffer;
    if (!buffer->part.piece->is_raw)
        return demux_feed_frames(demux, bytes.bytes, bytes.size);
    uint8_t trace_id = etm_format_trace_id(find_unit(buffer, ETM_ID_LIMIT));
    return demux_feed_id(demux, trace_id % ETM_ID_LIMIT, bytes.bytes, bytes.size);
}

static int etm_close(struct perf_buffer *buffer)
{
    struct etm_buffer *etm = (struct etm_buffer *)buffer;
    for (size_t id = 0; id < ETM_ID_LIMIT; id++) {
        free(etm->readers[id]);
        etm->readers[id] = NULL;
    }
    return demux_close(&etm->demux);
}

static void etm_describe(const struct perf_buffer *buffer, char *label, size_t size)
{
    const struct demux *demux = &((const struct etm_buffer *)buffer)->demux;
    for (size_t id = 0, length = 0; id < ETM_ID_LIMIT && length < size; id++)
        if (demux->streams[id])
            length +=
                snprintf(label + length, size - length, "%s0x%zx", length ? "," : " trace_id=", id);
}

const struct perf_protocol perf_etm_protocol = {
    .protocol = TRACE_ETM,
    .pieces_stand_alone = true,
    .buffer_size = sizeof(struct etm_buffer),
    .open = etm_open,
    .feed = etm_feed,
    .close = etm_close,
    .describe = etm_describe,
};
