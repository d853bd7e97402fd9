/* A trace source: whatever tells which edges a run took. The forkserver knows no more of one than
 * this. Calls come from more than one thread, but never two at once. */
#pragma once

#include <sys/types.h>

#include "decoders/pipeline.h"

enum source_kind {
    SOURCE_AUTO,
    SOURCE_PT,
    SOURCE_ETM,
    SOURCE_SOFT,
    SOURCE_SOFT_PT,
    SOURCE_NONE,
};

/* Names for the command line, in the order above, then NULL. */
extern const char *const source_names[];

/* What soft-pt writes besides the packets that hwcov asks of hardware. */
struct soft_pt_options {
    bool return_compression, timing;
    uint64_t interrupt_period, overflow_period; /* in transfers of control; 0 for none */
};

/* The right to hardware that serves one tracer at a time. A zeroed one is not held. */
struct source_seat {
    bool is_held;
    int fd;
    int cpu; /* one from which that hardware is reached */
};

struct source_config {
    const struct numbering *numbering;
    enum decoder_kind decoder;
    const char *record_folder; /* or NULL */
    bool exact;                /* runs must give an edge set too */
    bool keep_tails;           /* for `last_branches` */
    bool is_trial;             /* the caller explains losses, so they get no warning */
    struct source_seat seat;   /* borrowed */
    struct soft_pt_options soft_pt;
    struct channel *channel; /* the memory shared with the agent, for the software sources */
};

/* Where a run's coverage is added. */
struct source_output {
    uint8_t *map;
    bool process_waits;     /* set by the caller: the run's process is alive, and may do the next */
    struct edge_set *edges; /* NULL unless `exact` */
    struct edge_set *arrivals, *stops; /* as in struct run_result; replaced, not added to */
    struct trace_losses losses;
    bool is_silent; /* the trace unit wrote nothing at all, which is among the losses */
};

struct source {
    const struct source_ops *ops;
};

/* All but `check`, `create` and `destroy` may be NULL. */
struct source_ops {
    enum source_kind kind;
    bool translates; /* the target runs from the code cache, not natively */
    /* 0 if the source works here. Otherwise the message has the cause and the remedy.
     * ERROR_LIMIT is for a trace unit that works, but reports a loss even in a short routine. */
    int (*check)(void);
    /* False if other users of hwcov have all of the hardware. Leaves `seat` alone where there is
     * no need for one, or the source does not work. */
    bool (*take_seat)(struct source_seat *seat);
    /* How many sources can run at once on this process's CPUs, or SIZE_MAX. */
    size_t (*count_seats)(void);
    int (*create)(const struct source_config *config, struct source **source);
    void (*destroy)(struct source *source);
    /* No process of a run is alive, and the thread `server` is about to fork the next. It waits in
     * the agent until this returns. */
    int (*before_fork)(struct source *source, pid_t server, const struct space *space);
    /* A run starts in `pid`, which has one thread and waits in the agent until this returns. It
     * may be the process of the last run. Its threads and descendants belong to the run. */
    int (*begin)(struct source *source, pid_t pid, const struct space *space);
    /* A process of the run has loaded code or called exec, and waits until this returns. From
     * here on, `space` describes it; it may be the same space as before, grown. */
    int (*code_changed)(struct source *source, pid_t pid, const struct space *space);
    /* The run's process is dead but not yet reaped, or waits in the agent. */
    int (*end)(struct source *source, struct source_output *output);
    /* After `end`: as pipeline_last_edges(). */
    int (*last_branches)(struct source *source, pid_t tid, struct edge *edges, size_t limit);
    /* Software sources: takes what a lane of the channel holds. With `ends`, its thread is done
     * with it, or goes on in another space. */
    int (*drain)(struct source *source, uint32_t lane, bool ends);
    /* Software sources: drops what ran before the entry point. */
    int (*discard)(struct source *source);
    /* Between runs, or for a software source at any time: the space is about to be destroyed. */
    int (*forget)(struct source *source, const struct space *space);
    /* No more runs follow: completes the recording. */
    int (*save_recording)(struct source *source);
};

/* NULL for SOURCE_AUTO. */
const struct source_ops *source_find(enum source_kind kind);
/* Resolves SOURCE_AUTO, and fails if a named source does not work here. */
int source_choose(enum source_kind kind, const struct source_ops **ops);
/* The same, for a source that is to be used. Release the seat after destroying it. Hardware whose
 * seats are all taken is left to those who have them, if SOURCE_AUTO has another way. */
int source_take(enum source_kind kind, const struct source_ops **ops, struct source_seat *seat);
void source_seat_release(struct source_seat *seat);
/* How many jobs can have that source, or SIZE_MAX. */
size_t source_job_limit(enum source_kind kind);
