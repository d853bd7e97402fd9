/* hwcov_decoder: a container and a pipeline, behind a stable interface. */
#include <inttypes.h>
#include <string.h>

#include "base/pool.h"
#include "decoders/containers/container.h"
#include "decoders/etm/unit.h"
#include "lib/common.h"

_Static_assert((int)HWCOV_FORMAT_RECORDING == CONTAINER_RECORDING,
               "formats are passed on as they are");

enum {
    KNOWN_FLAGS = 2 * HWCOV_DECODE_NO_RETURN_COMPRESSION - 1,
    LINE_SIZE = 2048, /* a label, and a count for every kind of packet */
};

struct hwcov_decoder {
    struct hwcov_decoder_options given; /* its strings are the caller's, and not kept */
    struct string_store strings;
    struct container_options options;
    struct container *container;
    const struct numbering *numbering; /* NULL without a map */
    struct numbering *own_numbering;
    struct pipeline *pipeline;
    struct trace_stream *stream; /* of the bytes being fed */
    uint8_t *map;
    size_t map_size;
    struct edge_set edges;
    struct public_coverage coverage;
    struct hwcov_trace_info info;
    VEC(struct hwcov_missing_file) missing_files;
    uint64_t reported[TRACE_PROTOCOL_COUNT][PACKET_KINDS_MAX]; /* packets, to on_packets */
    bool has_pieces;
};

static int parse_cpu(const char *text, struct pt_format *format)
{
    char copy[64], *rest = copy;
    uint64_t parts[3] = {0};
    size_t count = 0;
    snprintf(copy, sizeof copy, "%s", text);
    bool is_valid = true;
    for (; rest && count < COUNT_OF(parts); count++)
        is_valid &= text_to_number(strsep(&rest, "/"), &parts[count]) && parts[count] <= UINT8_MAX;
    if (!is_valid || rest || count < 2)
        return fail(ERROR_USAGE, "--cpu needs FAMILY/MODEL[/STEPPING], such as 6/94/3, not '%s'",
                    text);
    *format = (struct pt_format){parts[0], parts[1], parts[2]};
    return 0;
}

static int parse_etm_register(const char *text, struct etm_format *format)
{
    size_t length = strcspn(text, "=");
    uint32_t *field = etm_format_register(format, text, length);
    uint64_t value = 0;
    if (!field || !text[length] || !text_to_number(text + length + 1, &value) || value > UINT32_MAX)
        return fail(ERROR_USAGE,
                    "--etm-reg needs NAME=VALUE, where NAME is TRCCONFIGR, TRCDEVARCH or "
                    "TRCIDR0, 1, 2 or 8, not '%s'",
                    text);
    *field = value;
    return 0;
}

static int describe(struct hwcov_decoder *decoder)
{
    const struct hwcov_decoder_options *given = &decoder->given;
    struct string_store *strings = &decoder->strings;
    struct container_options *options = &decoder->options;
    *options = (struct container_options){.path = strings_keep(strings, given->trace),
                                          .format = given->format,
                                          .pages = strings_keep(strings, given->pages),
                                          .sysroot = strings_keep(strings, given->sysroot),
                                          .trace_id = given->trace_id,
                                          .progress_context = given->context,
                                          .piece_context = decoder};
    strings_keep_list(strings, given->images, &options->images);
    int result = strings->result;
    if (result == 0 && given->cpu)
        result = parse_cpu(given->cpu, &options->pt);
    options->pt.no_return_compression = given->flags & HWCOV_DECODE_NO_RETURN_COMPRESSION;
    for (const char *const *text = given->etm_registers; text && *text && result == 0; text++)
        result = parse_etm_register(*text, &options->etm);
    return result;
}

static void note_missing_code(void *context, const struct space *space, uint64_t address)
{
    struct hwcov_decoder *decoder = context;
    if (!decoder->info.first_missing_address)
        decoder->info.first_missing_address = address;
    if (decoder->container->ops->visit_missing)
        decoder->container->ops->visit_missing(decoder->container, space, address);
}

static int create_map(struct hwcov_decoder *decoder)
{
    decoder->numbering = decoder->container->numbering;
    if (decoder->numbering && decoder->given.map_size)
        log_warning("--map-size is ignored: a recording keeps the map of its run");
    if (!decoder->numbering) {
        int result = numbering_create(decoder->container->space, decoder->given.map_size,
                                      &decoder->own_numbering);
        if (result < 0)
            return result;
        decoder->numbering = decoder->own_numbering;
    }
    decoder->map_size = numbering_layout(decoder->numbering)->size;
    decoder->map = malloc(decoder->map_size);
    return decoder->map ? 0 : fail_memory();
}

static int open_parts(struct hwcov_decoder *decoder)
{
    int result = decoder->options.path
                     ? container_open(&decoder->options, &decoder->container)
                     : container_open_code(&decoder->options, &decoder->container);
    if (result < 0)
        return result;
    struct pipeline_options options = {
        .decoder =
            decoder->given.flags & HWCOV_DECODE_REFERENCE ? DECODER_REFERENCE : DECODER_TUNED,
        .scoped = decoder->container->scoped,
        .count_packets = decoder->given.on_packets != NULL,
        .on_missing_code = note_missing_code,
        .context = decoder,
    };
    if (decoder->options.path)
        options.threads = decoder->given.jobs ?: pool_core_count();
    if (!(decoder->given.flags & HWCOV_DECODE_EDGES_ONLY))
        result = create_map(decoder);
    options.numbering = decoder->numbering;
    return result ?: pipeline_create(&options, &decoder->pipeline);
}

int hwcov_decoder_create(const struct hwcov_decoder_options *options,
                         struct hwcov_decoder **decoder)
{
    struct hwcov_decoder_options known;
    int result = options_copy(&known, sizeof known, options);
    if (result < 0)
        return result;
    if (known.format > (known.trace ? HWCOV_FORMAT_RECORDING : HWCOV_FORMAT_ETM) ||
        (known.flags & ~KNOWN_FLAGS) || known.trace_id > INT8_MAX)
        return fail(ERROR_USAGE, "the format, flags or trace ID are not possible here");
    if (known.map_size &&
        (known.map_size < NUMBERING_MIN_SIZE || known.map_size > NUMBERING_MAX_SIZE))
        return fail(ERROR_USAGE, "--map-size goes from %d to %d", NUMBERING_MIN_SIZE,
                    NUMBERING_MAX_SIZE);
    struct hwcov_decoder *handle = calloc(1, sizeof *handle);
    if (!handle)
        return fail_memory();
    handle->given = known;
    result = describe(handle) ?: open_parts(handle);
    if (result < 0)
        hwcov_decoder_destroy(handle);
    else
        *decoder = handle;
    return result;
}

void hwcov_decoder_destroy(struct hwcov_decoder *decoder)
{
    if (!decoder)
        return;
    pipeline_destroy(decoder->pipeline);
    numbering_destroy(decoder->own_numbering);
    container_close(decoder->container);
    edge_set_finish(&decoder->edges);
    vec_finish(&decoder->coverage.edges);
    vec_finish(&decoder->options.images);
    vec_finish(&decoder->missing_files);
    text_list_free(&decoder->strings.strings);
    free(decoder->map);
    free(decoder);
}

int hwcov_decoder_feed(struct hwcov_decoder *decoder, const void *bytes, size_t size)
{
    if (decoder->options.path)
        return fail(ERROR_USAGE, "this decoder reads %s; create one without a trace to feed it",
                    decoder->options.path);
    if (!decoder->stream) {
        bool is_etm = decoder->options.format == CONTAINER_ETM;
        struct trace_format format = {is_etm ? TRACE_ETM : TRACE_PT, decoder->options.pt,
                                      etm_format_complete(&decoder->options.etm)};
        int result = etm_format_check(&format.etm);
        result = result
                     ?: pipeline_open(decoder->pipeline, &format, decoder->container->space, 0,
                                      &decoder->stream);
        if (result < 0)
            return result;
    }
    return pipeline_feed(decoder->stream, bytes, size);
}

/* Appends " name=count" for the packets that have not been reported yet. */
static void append_packets(struct hwcov_decoder *decoder, enum trace_protocol protocol, char *line)
{
    const struct packet_counts *counts = pipeline_packet_counts(decoder->pipeline, protocol);
    for (size_t i = 0; counts && counts->names[i]; i++) {
        size_t used = strlen(line);
        snprintf(line + used, LINE_SIZE - used, " %s=%" PRIu64, counts->names[i],
                 counts->counts[i] - decoder->reported[protocol][i]);
        decoder->reported[protocol][i] = counts->counts[i];
    }
}

static void report_piece(void *context, const char *label)
{
    struct hwcov_decoder *decoder = context;
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "%s", label);
    append_packets(decoder, TRACE_PT, line);
    append_packets(decoder, TRACE_ETM, line);
    decoder->given.on_packets(decoder->given.context, line);
    decoder->has_pieces = true;
}

/* Reports a protocol's packets, unless they came piece by piece, and updates its size. */
static void sum_up_protocol(struct hwcov_decoder *decoder, enum trace_protocol protocol,
                            uint64_t *size)
{
    const struct packet_counts *counts = pipeline_packet_counts(decoder->pipeline, protocol);
    if (!counts)
        return;
    if (decoder->given.on_packets && !decoder->has_pieces) {
        char line[LINE_SIZE];
        snprintf(line, sizeof line, "bytes=%" PRIu64, counts->bytes - *size);
        append_packets(decoder, protocol, line);
        decoder->given.on_packets(decoder->given.context, line);
    }
    *size = counts->bytes;
}

static int update_info(struct hwcov_decoder *decoder)
{
    int result = 0;
    decoder->missing_files.count = 0;
    vec_each (file, &decoder->container->missing)
        result =
            result
                ?: vec_push(&decoder->missing_files,
                            (struct hwcov_missing_file){file->path, file->reason, file->visits});
    decoder->info.missing_files = decoder->missing_files.items;
    decoder->info.missing_file_count = decoder->missing_files.count;
    decoder->info.format = decoder->container->options.format;
    sum_up_protocol(decoder, TRACE_PT, &decoder->info.pt_size);
    sum_up_protocol(decoder, TRACE_ETM, &decoder->info.etm_size);
    return result;
}

/* After ERROR_INPUT, there is still something to collect. */
static int decode_rest(struct hwcov_decoder *decoder, bool calls_back)
{
    struct container_options *options = &decoder->container->options;
    options->progress = calls_back ? decoder->given.on_progress : NULL;
    options->on_piece = calls_back && decoder->given.on_packets ? report_piece : NULL;
    if (decoder->options.path)
        return container_feed(decoder->container, decoder->pipeline);
    struct trace_stream *stream = decoder->stream;
    decoder->stream = NULL;
    return stream ? pipeline_close(stream) : 0;
}

static int collect(const struct hwcov_decoder *decoder, uint8_t *map, struct edge_set *edges,
                   struct trace_losses *losses)
{
    const struct numbering *numbering = decoder->numbering;
    if (!numbering || !map)
        return pipeline_collect(decoder->pipeline, NULL, edges, losses);
    return pipeline_collect(decoder->pipeline, numbering_counters(numbering, map), edges, losses)
               ?: numbering_settle(numbering, map);
}

int hwcov_decoder_collect(struct hwcov_decoder *decoder, const struct hwcov_coverage **coverage)
{
    *coverage = NULL;
    int fed = decode_rest(decoder, true);
    if (fed < 0 && fed != -ERROR_INPUT)
        return fed;
    struct trace_losses losses = {0};
    struct edge_set *edges = decoder->given.flags & HWCOV_DECODE_MAP_ONLY ? NULL : &decoder->edges;
    if (decoder->map)
        memset(decoder->map, 0, decoder->map_size);
    edge_set_clear(&decoder->edges);
    int result = collect(decoder, decoder->map, edges, &losses);
    result = result
                 ?: public_coverage_set(&decoder->coverage, decoder->map, decoder->map_size, edges,
                                        &losses);
    result = result ?: update_info(decoder);
    if (result < 0)
        return result;
    *coverage = &decoder->coverage.view;
    return fed;
}

int hwcov_decoder_add_to_map(struct hwcov_decoder *decoder, uint8_t *map)
{
    int fed = decode_rest(decoder, false);
    if (fed < 0 && fed != -ERROR_INPUT)
        return fed;
    return collect(decoder, map, NULL, NULL) ?: fed;
}

const struct hwcov_trace_info *hwcov_decoder_info(const struct hwcov_decoder *decoder)
{
    return &decoder->info;
}

const struct edge_set *decoder_edges(const struct hwcov_decoder *decoder)
{
    return &decoder->edges;
}

const struct space *decoder_space(const struct hwcov_decoder *decoder)
{
    return decoder->container->space;
}
