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
    uint64_t gaps;      /* places where trace was lost or could not be decoded; the sum of these: */
    uint64_t overflows; /* the trace unit dropped packets */
    uint64_t truncations;  /* a buffer dropped bytes */
    uint64_t damage;       /* bytes make no sense, or do not fit the code */
    uint64_t missing_code; /* the program went where no code is known */
};

/* ---- Decoding ---- */

enum hwcov_format {
    HWCOV_FORMAT_AUTO,       /* by content; raw data is Intel PT */
    HWCOV_FORMAT_PT,         /* raw Intel PT */
    HWCOV_FORMAT_ETM,        /* one raw ETMv4 or ETE stream */
    HWCOV_FORMAT_ETM_FRAMES, /* CoreSight formatter frames; files only, as are those below */
    HWCOV_FORMAT_PERF,
    HWCOV_FORMAT_SNAPSHOT,
    HWCOV_FORMAT_RECORDING,
};

enum hwcov_decoder_flag {
    HWCOV_DECODE_REFERENCE = 1,             /* with libipt or OpenCSD */
    HWCOV_DECODE_MAP_ONLY = 2,              /* leave the edges out, which is faster */
    HWCOV_DECODE_EDGES_ONLY = 4,            /* leave the map out */
    HWCOV_DECODE_NO_RETURN_COMPRESSION = 8, /* raw PT was recorded with noretcomp */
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
    uint64_t trace_id;                /* the only ETM trace ID to decode */
    uint64_t map_size;                /* the largest map */
    const char *cpu;                  /* "FAMILY/MODEL[/STEPPING]" of the CPU that wrote raw PT */
    const char *const *etm_registers; /* of the unit that wrote raw ETM: "NAME=VALUE", then NULL */
    /* Called during a collection: with the bytes of `trace` that are done, and with each line of
     * packet counts that `hwcov decode --stats` prints. Counting packets is slower. */
    void (*on_progress)(void *context, uint64_t done, uint64_t total);
    void (*on_packets)(void *context, const char *line);
    void *context;
    uint64_t jobs; /* threads that decode a large Intel PT `trace`; 0 for one a core */
};

/* A file that the trace names, but whose code could not be had. */
struct hwcov_missing_file {
    const char *path, *reason;
    uint64_t visits; /* how often the program went there, if known */
};

/* The library owns this, and later versions may add fields at the end. */
struct hwcov_trace_info {
    uint32_t format;            /* enum hwcov_format, as recognized */
    uint64_t pt_size, etm_size; /* bytes decoded since the decoder was created */
    uint64_t first_missing_address;
    const struct hwcov_missing_file *missing_files;
    size_t missing_file_count;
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
/* The same at the least cost: only adds the counts to `map`, which has the size of a collected map
 * or is NULL. It calls no callback. */
int hwcov_decoder_add_to_map(struct hwcov_decoder *decoder, uint8_t *map);
/* As of the last collection, and valid until the next. */
const struct hwcov_trace_info *hwcov_decoder_info(const struct hwcov_decoder *decoder);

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
    HWCOV_TARGET_EDGES = 1,        /* exact edges beside the map, which is slower */
    HWCOV_TARGET_REAL_CLOCK = 2,   /* --clock real */
    HWCOV_TARGET_HEAP = 4,         /* --heap */
    HWCOV_TARGET_COMPCOV = 8,      /* --compcov; its bytes follow those of the edges in the map */
    HWCOV_TARGET_CMPLOG = 16,      /* runs give comparisons in place of coverage */
    HWCOV_TARGET_CRASH_STATE = 32, /* runs give the state of a thread that crashes or hangs */
    /* With "ijon=FILE", the map ends with IJON's 512 extremes as uint64_t, unless `map_size` is
     * under 136 KiB. Otherwise a new extreme shows as a new byte in the map. */
    HWCOV_TARGET_IJON_EXTREMES = 64,
    /* One run, as by `hwcov run`: it has the caller's standard input, and
     * neither "@@" nor the input of hwcov_target_run() is used. */
    HWCOV_TARGET_ONCE = 128,
    HWCOV_TARGET_WAIT_CHILDREN = 256, /* that run lasts until its last descendant has ended */
    HWCOV_TARGET_HEAP_STACKS = 512,   /* heap reports have whole stacks, and not only call sites */
    HWCOV_TARGET_SYMBOLIZE = 1024,    /* they have names too; the look-up may show in the map */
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
    /* Where to keep the inputs before a crash that does not recur in a fresh process, or NULL. */
    const char *unconfirmed_folder;
    /* Any target options of the command line, such as "input-name=a.png", "exit=cleanup" or
     * "heap-leaks". A leading "--" is allowed. They replace the fields above, and add to lists. */
    const char *const *settings;
    const char *record_folder;   /* with HWCOV_TARGET_ONCE: where to save the trace and its code */
    const char *unpacked_folder; /* where to save the code that a packed program unpacks */
};

enum hwcov_comparison_flag {
    HWCOV_COMPARE_EQUAL = 1, /* what the program tests of two numbers; none of the three is != */
    HWCOV_COMPARE_GREATER = 2,
    HWCOV_COMPARE_LESS = 4,
    HWCOV_COMPARE_FLOAT = 8,
    HWCOV_COMPARE_MEMORY = 16, /* the operands are bytes, as of memcmp */
    HWCOV_COMPARE_STRING = 32, /* and a NUL ends them */
};

struct hwcov_comparison {
    uint32_t site;           /* the same for one instruction or call in all runs of a target */
    uint16_t flags, size;    /* enum hwcov_comparison_flag; the bytes of each operand */
    uint8_t operands[2][32]; /* numbers are little-endian */
};

/* A thread as it got its fatal signal, in the terms of the original program. The library owns
 * this, and later versions may add fields at the end. */
struct hwcov_crash {
    int signal, code; /* si_signo and si_code; SIGKILL after a timeout */
    uint64_t address; /* si_addr */
    uint64_t pc;
    const char *module; /* as in struct hwcov_edge, for `pc` */
    uint64_t offset;
    uint64_t registers[40]; /* by DWARF number */
};

struct hwcov_token {
    const uint8_t *bytes;
    size_t size;
};

/* The library owns these, and later versions may add fields at the end. */
struct hwcov_run {
    int status; /* as from waitpid */
    int timed_out;
    const struct hwcov_coverage *coverage;
    /* With HWCOV_TARGET_CMPLOG: those of numbers, then those of memory, each as they ran. */
    const struct hwcov_comparison *comparisons;
    size_t comparison_count;
    /* With HWCOV_TARGET_CRASH_STATE; NULL if the run exited, or was killed from outside. */
    const struct hwcov_crash *crash;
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
/* Constants and strings that the code in scope compares with, for a mutator. They are valid until
 * the next call. */
int hwcov_target_dictionary(struct hwcov_target *target, const struct hwcov_token **tokens,
                            size_t *count);

/* These two are safe in a signal handler. The first passes a signal to the run, or to the processes
 * that it has left behind. The second tells whether the program's first process is gone. */
void hwcov_target_signal(struct hwcov_target *target, int signal);
int hwcov_target_has_exited(const struct hwcov_target *target);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
