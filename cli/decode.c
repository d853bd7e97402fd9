/* hwcov decode: a recorded trace in, edges and a map out. */
#include <string.h>

#include "base/clock.h"
#include "base/pool.h"
#include "cli/commands.h"
#include "cli/decode_report.h"
#include "cli/progress.h"
#include "cli/reports.h"
#include "coverage/profile/recorded.h"
#include "lib/internal.h"

enum {
    LAST_TRACE_ID = 0x6f
};

struct settings {
    const char *edges, *map;
    enum decoder_kind decoder;
    uint64_t repeat;
    bool strict, stats, no_return_compression;
    text_list images, etm_registers;
    struct hwcov_decoder_options options;
    struct report_settings reports;
};

struct job {
    struct settings *settings;
    struct progress progress;
    struct hwcov_decoder *decoder;
    const struct hwcov_coverage *coverage;
};

static void show_progress(void *context, uint64_t done, uint64_t total)
{
    progress_update(&((struct job *)context)->progress, done, total);
}

static void print_packets(void *context, const char *line)
{
    struct job *job = context;
    const struct settings *settings = job->settings;
    bool output_is_taken =
        strcmp(settings->edges ?: "", "-") == 0 || strcmp(settings->map ?: "", "-") == 0;
    progress_finish(&job->progress);
    fprintf(output_is_taken ? stderr : stdout, "%s\n", line);
}

static int open_trace(struct job *job, const text_list *operands)
{
    struct settings *settings = job->settings;
    struct hwcov_decoder_options options = settings->options;
    if (operands->count != 1)
        return fail(ERROR_USAGE, "give one TRACE: a perf.data file, an Arm snapshot folder, a "
                                 "--record folder or a raw stream");
    if (options.trace_id > LAST_TRACE_ID)
        return fail(ERROR_USAGE, "--trace-id goes from 1 to %#x", LAST_TRACE_ID);
    int result = vec_push(&settings->images, NULL) ?: vec_push(&settings->etm_registers, NULL);
    if (result == 0 && (settings->reports.folder || settings->reports.thresholds.count))
        result = reports_prepare(&settings->reports);
    options.size = sizeof options;
    options.trace = operands->items[0];
    options.images = settings->images.items;
    options.etm_registers = settings->etm_registers.items;
    options.flags |= settings->decoder == DECODER_REFERENCE ? HWCOV_DECODE_REFERENCE : 0;
    options.flags |= settings->map ? 0 : HWCOV_DECODE_EDGES_ONLY;
    options.flags |= settings->no_return_compression ? HWCOV_DECODE_NO_RETURN_COMPRESSION : 0;
    options.on_progress = show_progress;
    options.on_packets = settings->stats ? print_packets : NULL;
    options.context = job;
    return result ?: hwcov_decoder_create(&options, &job->decoder);
}

/* The passes after the first do what a fuzzing run does. */
static int time_warm_passes(const struct job *job, uint64_t passes)
{
    const struct hwcov_trace_info *info = hwcov_decoder_info(job->decoder);
    uint8_t *map = calloc(1, MAX(job->coverage->map_size, 1));
    int result = map ? 0 : fail_memory();
    uint64_t start = clock_now();
    for (uint64_t i = 0; i < passes && result == 0; i++) {
        result = hwcov_decoder_add_to_map(job->decoder, map);
        result = result == -ERROR_INPUT ? 0 : result;
    }
    double microseconds = (double)(clock_now() - start) / 1e3 / (double)passes;
    if (result == 0)
        log_info("a warm pass takes %.1f microseconds, %.0f MB/s", microseconds,
                 (double)(info->pt_size + info->etm_size) / microseconds);
    free(map);
    return result;
}

static int write_reports(const struct job *job)
{
    const struct report_settings *settings = &job->settings->reports;
    struct recorded_trace trace = {
        .edges = decoder_edges(job->decoder),
        .space = decoder_space(job->decoder),
        .gaps = job->coverage->gaps,
    };
    struct profile profile = {0};
    int result = profile_recorded(&profile, &trace, settings->folder);
    if (result == 0 && !profile.modules.count)
        result =
            fail(ERROR_INPUT, "the trace reached no known code, so there is nothing to report");
    result = result ?: reports_write(settings, &profile, &(struct report_survey){0});
    profile_finish(&profile);
    return result;
}

static int write_results(const struct job *job)
{
    const struct settings *settings = job->settings;
    int result = cli_write_coverage(job->coverage, settings->edges, settings->map);
    if (result < 0)
        return result;
    decode_print_summary(job->coverage, hwcov_decoder_info(job->decoder));
    if (settings->repeat > 1)
        result = time_warm_passes(job, settings->repeat - 1);
    return result == 0 && settings->reports.folder ? write_reports(job) : result;
}

/* A file that ends early, or has a bad part, fails only once the rest has been written. */
static int decode(struct job *job)
{
    int collected = hwcov_decoder_collect(job->decoder, &job->coverage);
    progress_finish(&job->progress);
    if (!job->coverage)
        return collected;
    char *cause = strdup(hwcov_error_message());
    int result = cause ? write_results(job) : fail_memory();
    if (result == 0 && collected < 0)
        result = fail(ERROR_INPUT, "%s", cause);
    if (result == 0 && job->settings->strict && job->coverage->gaps)
        result = fail(ERROR_INPUT, "the trace has gaps, and --strict was given");
    free(cause);
    return result;
}

static int run(struct cli_arguments *arguments)
{
    struct job job = {.settings = arguments->settings, .progress.label = "decoding"};
    int code = cli_exit_code(open_trace(&job, &arguments->operands) ?: decode(&job));
    hwcov_decoder_destroy(job.decoder);
    return code;
}

static const char *const decoders[] = {"tuned", "reference", NULL};
static const char *const formats[] = {"auto", "pt",       "etm",       "etm-frames",
                                      "perf", "snapshot", "recording", NULL};

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"edges", 0, OPTION_TEXT, AT(edges), "FILE", "write each edge, as 0xFROM 0xTO COUNT"},
    {"map", 0, OPTION_TEXT, AT(map), "FILE", "write the raw AFL map"},
    {"map-size", 0, OPTION_NUMBER, AT(options.map_size), "BYTES",
     "the largest map; past it, slots fold"},
    {"decoder", 0, OPTION_CHOICE, AT(decoder), NULL, "hwcov's own, or libipt and OpenCSD",
     decoders},
    {"format", 0, OPTION_CHOICE, AT(options.format), NULL,
     "what TRACE is; raw data is pt unless given", formats},
    {"pages", 0, OPTION_TEXT, AT(options.pages), "PREFIX",
     "take code from PREFIX.addr and PREFIX.dump"},
    {"image", 0, OPTION_LIST, AT(images), "FILE@BASE",
     "take code from an ELF or flat file that was loaded at BASE"},
    {"sysroot", 0, OPTION_TEXT, AT(options.sysroot), "DIR",
     "look here for mapped files, by full path and then by name"},
    {"trace-id", 0, OPTION_NUMBER, AT(options.trace_id), "N",
     "decode only this CoreSight trace ID"},
    {"etm-reg", 0, OPTION_LIST, AT(etm_registers), "NAME=VALUE",
     "a register of the unit that wrote a raw ETM stream"},
    {"cpu", 0, OPTION_TEXT, AT(options.cpu), "F/M[/S]",
     "the Intel CPU that wrote a raw stream, for its errata"},
    {"no-return-compression", 0, OPTION_FLAG, AT(no_return_compression), NULL,
     "a raw PT stream was recorded with noretcomp"},
    {"jobs", 'j', OPTION_NUMBER, AT(options.jobs), "N",
     "decode a large Intel PT trace on N threads (default: one a core)", .most = POOL_MAX_JOBS},
    {"repeat", 0, OPTION_NUMBER, AT(repeat), "N",
     "decode N times over warm caches, and say how fast"},
    {"strict", 0, OPTION_FLAG, AT(strict), NULL, "fail if the trace has gaps"},
    {"stats", 0, OPTION_FLAG, AT(stats), NULL, "print how many packets of each kind there are"},
    REPORT_OPTIONS(AT(reports)),
    {0},
};

static const char notes[] =
    "  Where code overlaps, that of --pages comes first, then each --image in order, and\n"
    "  then the trace's own. PREFIX.addr lists little-endian 64-bit page addresses, and\n"
    "  PREFIX.dump holds 4096 bytes for each. An address with low bits set marks an\n"
    "  unreadable page.\n\n"
    "  A raw ETM stream is taken to be from an ETMv4.6 as Linux sets it up. With --etm-reg,\n"
    "  give TRCCONFIGR for the return stack (bit 12), TRCDEVARCH for ETE (such as\n"
    "  0x47705a13), TRCIDR0 for Q elements, TRCIDR1 for another version, TRCIDR2 for the\n"
    "  size of VMIDs, and TRCIDR8 for speculation.\n\n"
    "  For perf.data, --stats prints a line for each AUXTRACE record of PT, and for each\n"
    "  AUX record of ETM. There, atoms counts single outcomes, atoms_e the taken ones, and\n"
    "  the rest count packets. A TRACE from a pipe is first copied to TMPDIR.\n";

const struct cli_command decode_command = {
    .name = "decode",
    .summary = "Turn a recorded Intel PT or CoreSight trace into edges",
    .usage = "[OPTIONS] TRACE",
    .example = "hwcov decode --edges edges.txt perf.data",
    .notes = notes,
    .options = options,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.reports.rows = REPORT_DEFAULT_ROWS},
    .run = run,
};
