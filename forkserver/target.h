/* The program under test, and how to run it: the target options of the command line. */
#pragma once

#include <string.h>
#include <sys/wait.h>

#include "base/options.h"
#include "collector/source.h"

#define TARGET_EXIT_AUTO "auto"

enum reset_kind {
    RESET_AUTO,
    RESET_FORK,
    RESET_SNAPSHOT,
};

enum start_kind {
    START_KIND_DEFAULT,
    START_KIND_AUTO,
    START_KIND_ENTRY,
};

enum clock_kind {
    CLOCK_KIND_DEFAULT,
    CLOCK_KIND_FIXED,
    CLOCK_KIND_REAL,
};

/* For stored targets and crashes that name no date: the first moment of 2026. */
#define TARGET_FIRST_DATE 1767225600
#define TARGET_LAST_DATE UINT32_MAX

enum files_kind {
    FILES_DEFAULT,
    FILES_PRIVATE,
    FILES_REAL,
};

struct heap_options {
    bool enabled;
    bool leaks, lifetimes; /* either implies `enabled` */
    text_list allocators;  /* and so do these */
    bool stack, globals;   /* these need the checker too, but do not imply `enabled` */
    bool all_checks;       /* each of the three that applies */
    bool uninit;           /* implies `enabled` */
    bool full_stacks;      /* of allocations and frees; otherwise only their call sites */
    bool symbolize;        /* reports give names and lines */
};

static inline bool heap_is_wanted(const struct heap_options *heap)
{
    return heap->enabled || heap->leaks || heap->lifetimes || heap->allocators.count ||
           heap->uninit;
}

static inline bool checker_is_wanted(const struct heap_options *heap)
{
    return heap_is_wanted(heap) || heap->stack || heap->globals || heap->all_checks;
}

enum probes_kind {
    PROBES_AUTO,
    PROBES_TRAPS,
    PROBES_JUMPS,
};

/* Zero means the default. All strings are borrowed. */
struct target {
    const char *const *argv;     /* ends with NULL; "@@" stands for the input file */
    const char *directory;       /* to run it in */
    const char *sysroot;         /* which has its loader and libraries */
    const char *unpacked_folder; /* where to save code that it unpacks, for reports */
    enum source_kind source;
    bool prefers_soft; /* no option: SOURCE_AUTO has found against the hardware */
    enum decoder_kind decoder;
    struct soft_pt_options soft_pt;
    struct scope_options scope;
    uint64_t map_size;
    const char *input_name; /* of the file that "@@" stands for */
    const char *input_path; /* where the program looks for its input by itself */
    const char *socket;     /* on which it arrives */
    bool allows_network;
    uint64_t crash_exit_code;
    enum start_kind start;
    const char *entry;
    text_list exits;
    const char *persistent, *persistent_end, *input_args, *hook;
    uint64_t loop_count;
    const char *call; /* argv[0] is then a shared library */
    text_list replacements;
    enum reset_kind reset;
    enum clock_kind clock;
    bool has_fixed_random; /* no option: the runner sets it */
    uint64_t date;         /* at which the fixed clock starts, in seconds since 1970 */
    enum files_kind files;
    struct heap_options heap;
    bool compcov;
    const char *ijon;
    enum probes_kind probes; /* those of CmpLog */
};

/* Offsets are in struct target. */
extern const struct option_row target_options[];

/* How many jobs to run unless the user says: one a core, or as many as the source can serve. */
size_t target_default_jobs(const struct target *target);
/* Applies "name=value", or the name of a flag, with or without "--". `setting` is borrowed. */
int target_set(struct target *target, const char *setting);
/* The target for a second run of an input, with every memory check that applies and no probes. */
struct target target_with_checks(const struct target *given);
/* The option, or else the present. That is rounded up, so that commands which follow one another
 * agree, and nothing that was made just now is from the future. */
uint64_t target_date(const struct target *target);

/* The source to ask for. */
static inline enum source_kind target_source(const struct target *target)
{
    return target->source == SOURCE_AUTO && target->prefers_soft ? SOURCE_SOFT : target->source;
}

static inline bool target_has_placeholder(const struct target *target)
{
    for (const char *const *word = target->argv; *word; word++)
        if (strstr(*word, "@@"))
            return true;
    return false;
}

/* The option, or else afl-fuzz's variable; 0 for none. */
static inline uint64_t target_crash_exit_code(const struct target *target)
{
    return target->crash_exit_code ?: (uint8_t)strtol(getenv("AFL_CRASH_EXITCODE") ?: "", NULL, 10);
}

/* Whether a wait status is the exit that stands for a crash. */
static inline bool target_exit_is_crash(const struct target *target, int status)
{
    return WIFEXITED(status) && WEXITSTATUS(status) &&
           (uint64_t)WEXITSTATUS(status) == target_crash_exit_code(target);
}
