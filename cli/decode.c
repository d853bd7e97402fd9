/* hwcov decode: a recorded trace in, edges and a map out. */
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/decode_report.h"
#include "cli/progress.h"
#include "cli/reports.h"
#include "decoders/etm/unit.h"
#include "report/coverage/recorded.h"

struct settings {
    const char *edges, *map, *cpu;
    enum decoder_kind decoder;
    uint64_t repeat, trace_id, map_size;
    bool strict, stats, no_return_compression;
    text_list etm_registers;
    struct container_options container;
    struct report_settings reports;
};

struct job {
    const struct settings *settings;
    struct progress progress;
    struct container *container;
    struct numbering *own_numbering;
    const struct numbering *numbering;
    struct pipeline *pipeline;
    uint8_t *map;
    struct decode_result result;
    char *cut_message; /* the file ends early, or has a bad part */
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

static int read_settings(const struct cli_arguments *arguments, struct container_options *options)
{
    enum {
        LAST_TRACE_ID = 0x6f
    };
    const struct settings *settings = arguments->settings;
    if (arguments->operands.count != 1)
        return fail(ERROR_USAGE, "give one TRACE: a perf.data file, an Arm snapshot folder, a "
                                 "--record folder or a raw stream");
    if (settings->trace_id > LAST_TRACE_ID)
        return fail(ERROR_USAGE, "--trace-id goes from 1 to %#x", LAST_TRACE_ID);
    if (settings->map_size &&
        (settings->map_size < NUMBERING_MIN_SIZE || settings->map_size > NUMBERING_MAX_SIZE))
        return fail(ERROR_USAGE, "--map-size goes from %d to %d", NUMBERING_MIN_SIZE,
                    NUMBERING_MAX_SIZE);
    *options = settings->container;
    options->path = arguments->operands.items[0];
    options->trace_id = settings->trace_id;
    int result = settings->cpu ? parse_cpu(settings->cpu, &options->pt) : 0;
    vec_each (text, &settings->etm_registers)
        result = result ?: parse_etm_register(*text, &options->etm);
    options->pt.no_return_compression = settings->no_return_compression;
    return result;
}

static void note_missing_code(void *context, const struct space *space, uint64_t address)
{
    struct job *job = context;
    if (!job->result.first_missing_address)
        job->result.first_missing_address = address;
    if (job->container->ops->visit_missing)
        job->container->ops->visit_missing(job->container, space, address);
}

static FILE *stats_stream(const struct settings *settings)
{
    bool output_is_taken =
        strcmp(settings->edges ?: "", "-") == 0 || strcmp(settings->map ?: "", "-") == 0;
    return output_is_taken ? stderr : stdout;
}

static void print_piece(void *context, const char *label)
{
    struct job *job = context;
    decode_print_piece(&job->result, job->pipeline, label, stats_stream(job->settings));
}

static int prepare_map(struct job *job)
{
    job->numbering = job->container->numbering;
    if (job->numbering && job->settings->map_size)
        log_warning("--map-size is ignored: a recording keeps the map of its run");
    if (!job->numbering) {
        int result =
            numbering_create(job->container->space, job->settings->map_size, &job->own_numbering);
        if (result < 0)
            return result;
        job->numbering = job->own_numbering;
    }
    job->map = calloc(1, numbering_layout(job->numbering)->size);
    return job->map ? 0 : fail_memory();
}

static int create_pipeline(struct job *job)
{
    struct pipeline_options options = {
        .decoder = job->settings->decoder,
        .scoped = job->container->scoped,
        .numbering = job->numbering,
        .count_packets = job->settings->stats,
        .on_missing_code = note_missing_code,
        .context = job,
    };
    return pipeline_create(&options, &job->pipeline);
}

static int feed(struct job *job)
{
    int result = container_feed(job->container, job->pipeline);
    if (result != -ERROR_INPUT)
        return result;
    free(job->cut_message);
    job->cut_message = strdup(error_message());
    return job->cut_message ? 0 : fail_memory();
}

/* The first pass gives the result. The others do what a fuzzing run does, and are timed. */
static int decode(struct job *job)
{
    struct decode_result *outcome = &job->result;
    int result =
        feed(job) ?: pipeline_collect(job->pipeline, job->map, &outcome->edges, &outcome->losses);
    progress_finish(&job->progress);
    if (result < 0)
        return result;
    decode_result_take_counts(outcome, job->pipeline);
    if (job->settings->repeat < 2)
        return 0;
    uint8_t *map = job->map ? calloc(1, numbering_layout(job->numbering)->size) : NULL;
    job->container->options.progress = NULL;
    job->container->options.on_piece = NULL;
    uint64_t start = clock_now();
    for (; outcome->warm_passes + 1 < job->settings->repeat && result == 0; outcome->warm_passes++)
        result = feed(job) ?: pipeline_collect(job->pipeline, map, NULL, NULL);
    outcome->warm_nanoseconds = clock_now() - start;
    free(map);
    return result;
}

static int write_reports(const struct job *job)
{
    const struct report_settings *settings = &job->settings->reports;
    struct recorded_trace trace = {
        .edges = &job->result.edges,
        .space = job->container->space,
        .isa = job->result.packets[TRACE_ETM].bytes ? ISA_A64 : ISA_X86_64,
        .gaps = trace_losses_total(&job->result.losses),
    };
    struct profile profile = {0};
    int result = profile_recorded(&profile, &trace, settings->folder);
    if (result == 0 && !profile.modules.count)
        result =
            fail(ERROR_INPUT, "the trace reached no known code, so there is nothing to report");
    result = result ?: reports_write(settings, &profile);
    profile_finish(&profile);
    return result;
}

static int write_results(const struct job *job)
{
    const struct settings *settings = job->settings;
    int result = settings->edges ? edge_set_save(&job->result.edges, settings->edges) : 0;
    if (result == 0 && settings->map)
        result = file_write(settings->map, job->map, numbering_layout(job->numbering)->size);
    if (result < 0)
        return result;
    if (settings->stats && !job->result.has_pieces)
        decode_print_packets(&job->result, stats_stream(settings));
    decode_print_summary(&job->result, job->container);
    if (settings->reports.folder && (result = write_reports(job)) < 0)
        return result;
    if (job->cut_message)
        return fail(ERROR_INPUT, "%s", job->cut_message);
    if (settings->strict && trace_losses_total(&job->result.losses))
        return fail(ERROR_INPUT, "the trace has gaps, and --strict was given");
    return 0;
}

static int run(struct cli_arguments *arguments)
{
    struct job job = {.settings = arguments->settings, .progress.label = "decoding"};
    struct container_options options = {0};
    int result = read_settings(arguments, &options);
    if (result == 0 && (job.settings->reports.folder || job.settings->reports.thresholds.count))
        result = reports_prepare(&job.settings->reports);
    options.progress = progress_update;
    options.progress_context = &job.progress;
    options.on_piece = job.settings->stats ? print_piece : NULL;
    options.piece_context = &job;
    result = result ?: container_open(&options, &job.container);
    if (result == 0 && job.settings->map)
        result = prepare_map(&job);
    result = result ?: create_pipeline(&job) ?: decode(&job) ?: write_results(&job);
    int code = cli_exit_code(result);
    pipeline_destroy(job.pipeline);
    numbering_destroy(job.own_numbering);
    container_close(job.container);
    edge_set_finish(&job.result.edges);
    free(job.map);
    free(job.cut_message);
    return code;
}

static const char *const decoders[] = {"tuned", "reference", NULL};
static const char *const formats[] = {"auto", "pt",       "etm",       "etm-frames",
                                      "perf", "snapshot", "recording", NULL};

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"edges", 0, OPTION_TEXT, AT(edges), "FILE", "write each edge, as 0xFROM 0xTO COUNT"},
    {"map", 0, OPTION_TEXT, AT(map), "FILE", "write the raw AFL map"},
    {"map-size", 0, OPTION_NUMBER, AT(map_size), "BYTES", "the largest map; past it, slots fold"},
    {"decoder", 0, OPTION_CHOICE, AT(decoder), NULL, "hwcov's own, or libipt and OpenCSD",
     decoders},
    {"format", 0, OPTION_CHOICE, AT(container.format), NULL,
     "what TRACE is; raw data is pt unless given", formats},
    {"pages", 0, OPTION_TEXT, AT(container.pages), "PREFIX",
     "take code from PREFIX.addr and PREFIX.dump"},
    {"image", 0, OPTION_LIST, AT(container.images), "FILE@BASE",
     "take code from an ELF or flat file that was loaded at BASE"},
    {"sysroot", 0, OPTION_TEXT, AT(container.sysroot), "DIR",
     "look here for mapped files, by full path and then by name"},
    {"trace-id", 0, OPTION_NUMBER, AT(trace_id), "N", "decode only this CoreSight trace ID"},
    {"etm-reg", 0, OPTION_LIST, AT(etm_registers), "NAME=VALUE",
     "a register of the unit that wrote a raw ETM stream"},
    {"cpu", 0, OPTION_TEXT, AT(cpu), "F/M[/S]",
     "the Intel CPU that wrote a raw stream, for its errata"},
    {"no-return-compression", 0, OPTION_FLAG, AT(no_return_compression), NULL,
     "a raw PT stream was recorded with noretcomp"},
    {"repeat", 0, OPTION_NUMBER, AT(repeat), "N",
     "decode N times over warm caches, and say how fast"},
    {"strict", 0, OPTION_FLAG, AT(strict), NULL, "fail if the trace has gaps"},
    {"stats", 0, OPTION_FLAG, AT(stats), NULL, "print how many packets of each kind there are"},
    REPORT_OPTIONS(AT(reports)),
    {0},
};

const struct cli_command decode_command = {
    .name = "decode",
    .summary = "Turn a recorded Intel PT or CoreSight trace into edges",
    .usage = "[OPTIONS] TRACE",
    .example = "hwcov decode --edges edges.txt perf.data",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
