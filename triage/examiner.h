/* Runs inputs until it knows whether and how they fail. An examiner starts the target in each mode
 * that it comes to need: with the heap checker, with a branch trace, with exact counts. It belongs
 * to the thread that created it. */
#pragma once

#include "forkserver/input/history.h"
#include "triage/signature.h"

enum {
    EXAMINER_DEFAULT_TIMEOUT_MS = 1000,

    EXAMINER_DEFAULT_MEMORY_MIB = 2048,
    EXAMINER_DEFAULT_RUNS = 3,
};

struct examiner_options {
    const struct target *target; /* borrowed */
    bool heap;                   /* try each input with the heap checker first */
    bool lacks_heap;             /* it then checks only the stack and globals */
    uint64_t memory_limit;       /* bytes that a run may have resident */
};

struct testcase {
    const uint8_t *bytes;
    size_t size;
    uint64_t timeout_ms;
    /* Running out of time decides nothing, so a busy machine does not stretch it. */
    bool is_hurried;
    const char *name;              /* of its file, whose extension @@ gets; or NULL */
    const struct history *history; /* inputs to run before it, in the same process; or NULL */
    uint64_t date;                 /* of the fixed clock; 0 for the target's */
};

/* How to make one run. */
enum examiner_mode {
    MODE_PLAIN = 0,
    MODE_HEAP = 1,
    MODE_BRANCHES = 2, /* where the source allows */
    MODE_EXACT = 4,    /* so that a timeout is traced to its loop, by a second and shorter run */
    MODE_HISTORY =
        8, /* with the target's own reset; set by the examiner, for a test case with one */
    MODE_UNINIT = 16, /* with MODE_HEAP */
    MODE_COUNT = 32,
};

struct verdict {
    unsigned runs, failures;
    unsigned mode;              /* in which it fails */
    int exit_code;              /* of the last run that did not fail */
    bool read_input;            /* in any run that did not fail */
    struct signature signature; /* if there are failures */
};

/* How a run went. */
struct ending {
    int status;
    bool read_input;
    uint64_t path; /* a hash of which slots of the map it hit */
    size_t output_size;
    const char *output; /* the end of standard error; borrowed until the next run */
    uint64_t replies;   /* a hash of them, with --socket */
};

struct examiner;

/* Tries the target, and turns `heap` off, with a message, where the checker cannot work and the
 * target does not ask for it. Destroy `runner`, which is for a look at the target's modules. */
int examiner_try_target(struct examiner_options *options, struct runner **runner);

/* `options` is borrowed. */
int examiner_create(const struct examiner_options *options, struct examiner **created);
void examiner_destroy(struct examiner *examiner);
/* Later runs come from a new start of the target, and so from a new layout of its memory. */
void examiner_restart(struct examiner *examiner);

/* 1 if the input crashes or runs out of time, with `crash` borrowed until the next call; else 0. */
int examiner_observe(struct examiner *examiner, const struct testcase *testcase, unsigned mode,
                     const struct crash **crash);
/* Finds a mode in which the input fails, and counts how many of `runs` runs do. A timeout is not
 * repeated so often. */
int examiner_judge(struct examiner *examiner, const struct testcase *testcase, unsigned runs,
                   struct verdict *verdict);
/* Runs an input once more in the mode of its verdict. Gives as examiner_observe() does. */
int examiner_repeat(struct examiner *examiner, const struct testcase *testcase,
                    const struct verdict *verdict, const struct crash **crash);
/* Gets the process as `struct runner_debugger` says. */
typedef int (*examiner_debugger)(void *context, const struct runner_crash *stop);
/* After examiner_repeat() has given a crash: runs the input again, up to the access that the heap
 * checker has reported, or else to where it died. 1 if the debugger got it, 0 if not, or the
 * debugger's error. */
int examiner_debug(struct examiner *examiner, const struct testcase *testcase,
                   const struct verdict *verdict, examiner_debugger debugger, void *context);
/* Whether examiner_judge() also looks for the use of uninitialized values. */
bool examiner_has_uninit(struct examiner *examiner, const struct testcase *testcase);
/* One plain run. */
int examiner_probe(struct examiner *examiner, const struct testcase *testcase,
                   struct ending *ending);
/* One run without hwcov. 1 if it crashes or runs out of time. */
int examiner_run_alone(struct examiner *examiner, const struct testcase *testcase);
/* Whether the runs of the last input were calls of a function. */
bool examiner_loops(const struct examiner *examiner);
/* The code that the last run had. Borrowed until the next. */
const struct space *examiner_space(const struct examiner *examiner);
/* What the last verdict's failure showed, or NULL if a later run has outdated that. */
const struct crash *examiner_last_crash(const struct examiner *examiner);

static inline bool verdict_is_steady(const struct verdict *verdict)
{
    return verdict->failures && verdict->failures == verdict->runs;
}
