/* Runs a target again and again from its entry point. Several runners may live in one process,
 * each used by one thread at a time. Nothing of the target outlives its runner. */
#pragma once

#include <signal.h>

#include "forkserver/target.h"

enum {
    RUNNER_MAX_REGISTERS = 40
};

/* A thread that is about to die of a signal, in the terms of the original program. */
struct runner_crash {
    pid_t pid, tid;
    int signal, code;    /* si_signo and si_code */
    uint64_t address;    /* si_addr */
    uint64_t fault_info; /* the page fault's error code; on AArch64, the ESR */
    uint64_t pc, flags;
    uint64_t registers[RUNNER_MAX_REGISTERS]; /* by DWARF number */
    const struct space *space;
};

enum runner_input {
    RUNNER_INPUT_GIVEN,     /* runner_run() gets the bytes, and delivers them by file or stdin */
    RUNNER_INPUT_INHERITED, /* the arguments and stdin already lead to the input */
};

struct runner_options {
    const struct target *target; /* borrowed */
    enum runner_input input;
    bool single_run;           /* no forkserver: the launched process is the only run */
    bool exact;                /* results have an edge set */
    const char *record_folder; /* or NULL */
    /* Where the target writes: 0 discards, otherwise a borrowed descriptor. */
    int stdout_fd, stderr_fd;
    const char *const *environment; /* NULL for that of the caller */
    /* Called, on another thread, while the process still stands, so that its memory and
     * /proc/PID/maps can be read. Also for a run that is out of time, with signal SIGKILL. */
    void (*on_crash)(void *context, const struct runner_crash *crash);
    void *context;
};

struct run_result {
    int status; /* as from waitpid */
    bool timed_out;
    struct trace_losses losses;
    /* Borrowed until the next run. */
    const uint8_t *map;
    const struct edge_set *edges; /* NULL unless `exact` */
};

struct runner;

/* Starts the target, and returns once it waits at its entry point. */
int runner_create(const struct runner_options *options, struct runner **runner);
void runner_destroy(struct runner *runner);

/* One run. A crash or a timeout is a result, not an error. `timeout_ms` is 0 for none. */
int runner_run(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
               struct run_result *result);

/* All borrowed until the runner is destroyed, as are the modules that edges point to. */
const struct numbering *runner_numbering(const struct runner *runner);
/* The code at the entry point, and what runs have loaded since. The executable comes first. */
const struct space *runner_space(const struct runner *runner);
enum source_kind runner_source(const struct runner *runner);
