/* Real runs, which alone decide what an answer is worth; and the folders that keep the good ones.
 */
#pragma once

#include "base/error.h"
#include "forkserver/runner.h"
#include "solver/solver.h"

enum novelty {
    NOVELTY_NONE,
    NOVELTY_COUNT, /* of an edge, in one of AFL's ranges */
    NOVELTY_EDGE,
};

struct judgement {
    bool has_failed, timed_out;
    int signal; /* of a failure, or 0 for the target's crash_exit_code */
    enum novelty novelty;
    uint64_t length, nanoseconds;
    struct run_result run; /* borrowed until the next one */
};

struct shelf {
    const char *folder;
    uint64_t next; /* afl-fuzz imports files by their numbers, which may have no gaps */
};

struct judge {
    const struct target *target;
    struct target checked_target;
    struct runner *runner;
    struct runner *checker; /* with the memory checks; started at its first use */
    bool lacks_checker;
    struct table reached, reached_by_faults; /* for each edge, a bit for each range of counts */
    struct shelf finds, faults;
};

/* Finish `judge` whatever the result. */
int judge_init(struct judge *judge, const struct target *target,
               const struct solver_options *options);
void judge_finish(struct judge *judge);

int judge_peek(struct judge *judge, const void *input, size_t size, uint64_t timeout_ms,
               struct judgement *judgement);
/* The same, and the run's edges count as known from now on. */
int judge_run(struct judge *judge, const void *input, size_t size, uint64_t timeout_ms,
              struct judgement *judgement);
/* With the memory checks, if they can apply. Tells only whether it fails. */
int judge_check(struct judge *judge, const void *input, size_t size, uint64_t timeout_ms,
                struct judgement *judgement);
bool judge_has_seen(const struct judge *judge, struct edge_end site, bool is_taken);
/* How often a conditional branch went that way. */
uint64_t judge_count(const struct edge_set *edges, struct edge_end site, bool is_taken);

/* `site` is what was solved. `path` gets a new string, unless there is no folder or it is NULL. */
int judge_save(struct judge *judge, const void *input, size_t size, struct edge_end site,
               const struct judgement *judgement, char **path);

/* Runners do not share addresses or modules. */
static inline uint64_t site_key(struct edge_end site)
{
    return (site.module ? site.module->identity : 0) + site.offset;
}
