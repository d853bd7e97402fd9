/* What one failing run showed, and the kind of fault that this points to. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "forkserver/stack/unwind.h"
#include "triage/output_tail.h"

#define CRASH_EXIT "exit-code"
#define CRASH_PANIC "panic"
#define CRASH_TIMEOUT "timeout"
#define CRASH_OUT_OF_MEMORY "out-of-memory"
#define CRASH_STACK_EXHAUSTION "stack-exhaustion"

enum {
    CRASH_KIND_SIZE = 40,
    CRASH_DETAIL_SIZE = 160,
    CRASH_MAX_FRAMES = 50000,
    CRASH_MAX_RECURSION_FRAMES = 256,
};

/* Which frames name the fault. */
enum crash_rule {
    RULE_STACK,      /* the innermost ones in scope */
    RULE_ALLOCATION, /* the same, of the block's allocation */
    RULE_FUNCTION,   /* only the function of frame `culprit`, or of the next in scope */
    RULE_LOOP,       /* the function of `loop` */
    RULE_RECURSION,  /* the functions that repeat */
    RULE_BRANCH,     /* no stack is left: the function of the last branch */
};

struct crash {
    char kind[CRASH_KIND_SIZE];
    char detail[CRASH_DETAIL_SIZE]; /* for people; may hold any bytes */
    enum crash_rule rule;
    size_t culprit;    /* frames inside this one say nothing of the fault */
    uint64_t site;     /* a hash of the place in the source that a panic gave, or 0 */
    struct frame loop; /* of a hang, if it was found */
    bool stack_destroyed, from_heap_checker;
    bool has_state;            /* false for a death that nothing could watch */
    struct runner_crash state; /* its space is gone */
    struct unwinder *unwinder; /* borrowed, for source lines */
    frame_list stack, allocated, freed;
    VEC(struct edge) branches; /* oldest first */
    json_t *transcript;        /* with --socket (triage/transcript.h) */
    size_t output_size;
    char output[OUTPUT_TAIL_SIZE]; /* the end of standard error */
};

/* Empties it for the next run. */
void crash_clear(struct crash *crash);
void crash_finish(struct crash *crash);

/* Fills in all but the branches and the transcript, while the process stands. `output` must be set.
 */
int crash_capture(struct crash *crash, const struct runner_crash *state, struct unwinder *unwinder);
/* Sets the kind and the detail. */
void crash_name(struct crash *crash, const char *kind, const char *detail_format, ...)
    PRINTF_LIKE(3);
/* Names a crash by what the C or C++ runtime said and called as it gave up. */
void crash_classify_abort(struct crash *crash);
/* Names an exit with a code that stands for a crash. `output` must be set. */
void crash_classify_exit(struct crash *crash, int code);
/* Names a death by a signal that says no more. */
void crash_classify_signal(struct crash *crash, int signal);
