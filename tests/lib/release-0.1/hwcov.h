/* libhwcov: edge coverage of unmodified Linux binaries.
 *
 * A decoder turns Intel PT or Arm CoreSight traces into edges and an AFL map. A target runs a
 * program on one input after another, and gives the same for each run.
 *
 * - Functions that can fail give 0 or a negated enum hwcov_error. hwcov_error_message() then has
 * the cause and the way out. The library never prints, and never exits.
 * - Option structs start with their size. Zero means the default, so write
 *   `struct hwcov_target_options options = {sizeof options, .argv = argv};`. A program built
 * against another version of this header keeps working, unless it sets a field that the library
 * lacks.
 * - Options are copied. Results are borrowed, as each function says.
 * - One thread at a time may use a handle. Different handles are independent.
 * - `destroy` functions accept NULL. */
#ifndef HWCOV_H
#define HWCOV_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

enum hwcov_error {
    HWCOV_ERROR_USAGE = 1,   /* the call makes no sense */
    HWCOV_ERROR_INPUT,       /* a file, trace or program is missing, damaged or of the wrong kind */
    HWCOV_ERROR_UNSUPPORTED, /* this machine or build cannot do it */
    HWCOV_ERROR_SYSTEM,      /* the kernel refused */
    HWCOV_ERROR_MEMORY,
    HWCOV_ERROR_LIMIT,  /* past a stated limit */
    HWCOV_ERROR_TARGET, /* the program did not get as far as it had to */
    HWCOV_ERROR_INTERNAL,
};

enum hwcov_log_level {
    HWCOV_LOG_WARNING,
    HWCOV_LOG_INFO,
    HWCOV_LOG_DEBUG,
};

/* Such as "0.1.0". */
const char *hwcov_version(void);
/* Of this thread's last failure; valid until its next call into the library. */
const char *hwcov_error_message(void);

typedef void (*hwcov_log_function)(void *context, enum hwcov_log_level level, const char *message);
/* Set it before any handle exists. Without one, messages are dropped. It may be called from any
 * thread. */
void hwcov_log_set(hwcov_log_function function, void *context);

/* ---- Coverage ---- */

/* One executed decision: a conditional branch either way, or an indirect jump or call. */
struct hwcov_edge {
    uint64_t from, to; /* addresses at run time */
    uint64_t count;
    /* The paths of the files that hold them, or NULL; and the offsets from their ELF headers. */
    const char *from_module, *to_module;
    uint64_t from_offset, to_offset;
};

/* The library owns these, and later versions may add fields at the end. */
struct hwcov_coverage {
    const uint8_t *map; /* a count modulo 256 in each byte */
    size_t map_size;
    const struct hwcov_edge *edges; /* sorted by `from`, then by `to` */
    size_t edge_count;
    uint64_t gaps; /* places where trace was lost or could not be decoded */
};

/* ---- Decoding ---- */

enum hwcov_format {
    HWCOV_FORMAT_AUTO,       /* by content; raw data is Intel PT */
    HWCOV_FORMAT_PT,         /* raw Intel PT */
    HWCOV_FORMAT_ETM,        /* one raw ETMv4 or ETE stream */
    HWCOV_FORMAT_ETM_FRAMES, /* CoreSight formatter frames; files only */
};

enum hwcov_decoder_flag {
    HWCOV_DECODE_REFERENCE = 1, /* with libipt or OpenCSD */
    HWCOV_DECODE_MAP_ONLY = 2,  /* leave the edges out, which is faster */
};

struct hwcov_decoder_options {
    size_t size;
    /* A raw stream, perf.data file, Arm snapshot folder or recording. NULL: the bytes will be fed.
     */
    const char *trace;
    uint32_t format; /* enum hwcov_format */
    uint32_t flags;  /* enum hwcov_decoder_flag */
    /* The code, as for `hwcov decode`. */
    const char *const *images; /* "FILE@BASE" each, then NULL */
    const char *pages;         /* a prefix of .addr and .dump */
    const char *sysroot;
    uint64_t trace_id; /* the only ETM trace ID to decode */
};

struct hwcov_decoder;

int hwcov_decoder_create(const struct hwcov_decoder_options *options,
                         struct hwcov_decoder **decoder);
void hwcov_decoder_destroy(struct hwcov_decoder *decoder);

/* For a decoder without `trace`: the next bytes of a raw stream, split anywhere. Damage is no
 * error; it counts as a gap. */
int hwcov_decoder_feed(struct hwcov_decoder *decoder, const void *bytes, size_t size);
/* Decodes `trace`, or ends the stream that was fed. Another may follow, over warm caches.
 * `*coverage` is valid until the next collection. It is also set if a file that is cut short gives
 * HWCOV_ERROR_INPUT, and is NULL after other errors. */
int hwcov_decoder_collect(struct hwcov_decoder *decoder, const struct hwcov_coverage **coverage);

/* ---- Running ---- */

enum hwcov_source {
    HWCOV_SOURCE_AUTO, /* hardware if it works, else soft */
    HWCOV_SOURCE_PT,
    HWCOV_SOURCE_ETM,
    HWCOV_SOURCE_SOFT,
    HWCOV_SOURCE_SOFT_PT,
    HWCOV_SOURCE_NONE,
};

enum hwcov_reset {
    HWCOV_RESET_AUTO,
    HWCOV_RESET_FORK,
    HWCOV_RESET_SNAPSHOT,
};

enum hwcov_target_flag {
    HWCOV_TARGET_EDGES = 1,      /* exact edges beside the map, which is slower */
    HWCOV_TARGET_REAL_CLOCK = 2, /* --clock real */
    HWCOV_TARGET_HEAP = 4,       /* --heap */
    HWCOV_TARGET_COMPCOV = 8,    /* --compcov */
};

/* Fields that are not explained are the target options of the command line. Lists end with NULL. */
struct hwcov_target_options {
    size_t size;
    const char *const *argv; /* "@@" stands for the input file; without it, input is on stdin */
    const char *const *environment; /* NULL for that of the caller */
    const char *directory;
    uint32_t source; /* enum hwcov_source */
    uint32_t reset;  /* enum hwcov_reset */
    uint64_t flags;  /* enum hwcov_target_flag */
    const char *const *modules, *const *ranges, *const *excludes;
    uint64_t map_size;
    const char *entry, *exit;
    const char *persistent, *persistent_end, *input_args, *hook;
    uint64_t loop_count;
    /* Descriptors for the program's output, which must stay open. 0 discards it. */
    int32_t stdout_fd, stderr_fd;
    /* Where to keep crashes that do not recur in a fresh process, or NULL only to log them. */
    const char *unconfirmed_folder;
};

/* The library owns these, and later versions may add fields at the end. */
struct hwcov_run {
    int status; /* as from waitpid */
    int timed_out;
    const struct hwcov_coverage *coverage;
};

struct hwcov_target;

/* Starts the program, and returns once it waits at its entry point. The caller gets a child
 * process, which it must not reap. Nothing of the program outlives the handle, or the caller. */
int hwcov_target_create(const struct hwcov_target_options *options, struct hwcov_target **target);
void hwcov_target_destroy(struct hwcov_target *target);

/* A crash or a timeout is a result, not an error. `timeout_ms` is 0 for none. `*run` is valid until
 * the next run. */
int hwcov_target_run(struct hwcov_target *target, const void *input, size_t size,
                     uint64_t timeout_ms, const struct hwcov_run **run);
/* That of every run's map. */
size_t hwcov_target_map_size(const struct hwcov_target *target);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
