/* Runs a target again and again from its start point. Several runners may live in one process,
 * each used by one thread at a time. Nothing of the target outlives its runner. */
#pragma once

#include <signal.h>
#include <sys/wait.h>

#include "abi/requests.h"
#include "forkserver/target.h"

/* What the input file holds while the program is on its way to a late entry point. */
#define RUNNER_PLACEHOLDER "hwcov\n"

enum {
    SYSCALL_NAME_SIZE = 48,
    RUNNER_REASON_SIZE = 512,
};

/* A thread that is about to die of a signal, or with signal 0 to give the target's crash_exit_code,
 * in the terms of the original program. */
struct runner_crash {
    pid_t pid, tid;
    int signal, code;    /* si_signo and si_code */
    uint64_t address;    /* si_addr */
    uint64_t fault_info; /* the page fault's error code; on AArch64, the ESR */
    uint64_t pc, flags;
    uint64_t registers[REGISTER_CAPACITY]; /* by DWARF number */
    const struct space *space;
    uint64_t heap_finding; /* the address of the heap checker's record, or 0 */
    enum isa isa;
    pid_t shown_pid; /* what getpid() gives the program */
    bool is_finding; /* only for a debugger: the heap checker is about to report this fault */
};

/* Takes over a process where it fails. Both get the runner's `context`. */
struct runner_debugger {
    /* Comes before each call of on_crash, and before the heap checker reports an instruction. */
    bool (*wants)(void *context, const struct runner_crash *crash);
    /* The process is stopped, with each thread in the original code, and a child of this process
     * may attach to it. It is killed afterwards. */
    void (*take)(void *context, const struct runner_crash *crash);
};

/* A function whose calls are reported, if the program has it. */
struct runner_watch {
    const char *function;
    uint32_t id;
    bool ignores_null; /* as its first argument */
};

struct runner_visit {
    uint32_t id; /* of a watch, or VISIT_END */
    struct runner_crash thread;
    bool has_read_input;     /* since the last visit */
    const uint8_t *counters; /* the thread's so far, by the numbering */
};

enum runner_input {
    RUNNER_INPUT_GIVEN,     /* runner_run() gets the bytes, and delivers them by file or stdin */
    RUNNER_INPUT_INHERITED, /* the arguments and stdin already lead to the input */
};

/* Another process that asks for the runs, and keeps their time by killing the late ones. */
struct runner_client {
    int fd;          /* a pipe from it. If the other end closes, a run that hangs fails */
    int kill_signal; /* that it may use, beside SIGKILL */
    /* Called once a run has lasted a few milliseconds; or NULL. */
    void (*on_long_run)(void *context);
    /* False if a kill of this run cannot have come from it. */
    bool (*may_have_killed)(void *context);
    /* Whether this run may last so many nanoseconds in all. */
    bool (*allows)(void *context, uint64_t duration);
    void *context;
};

struct runner_options {
    const struct target *target; /* borrowed */
    enum runner_input input;
    bool single_run;           /* no forkserver: the launched process is the only run */
    bool exact;                /* results have an edge set */
    bool last_branches;        /* for runner_last_branches(); slows decoding */
    uint64_t memory_limit;     /* a run with more bytes resident is out of time; 0 for none */
    const char *record_folder; /* or NULL */
    bool logs_comparisons;     /* for runner_findings(), in place of all coverage */
    bool labels;               /* for runner_labels(); the source is then `soft`, with no probes */
    bool folds_extremes; /* IJON's extremes show as edges, for a client that knows no others */
    bool skips_startup;  /* a map need not show what ran before the input was used */
    bool skips_server_startup; /* with --socket, nor need exact counts or last branches */
    bool waits_for_children;   /* a single run lasts until its last descendant has ended */
    bool stops_at_input; /* a run that touches its input gets SIGKILL, with CODE_INPUT_TOUCHED */
    bool skips_reviews;  /* no repeat that checks a run comes between two that are asked for */
    /* Where to keep the inputs before a crash that does not recur without them, or NULL. */
    const char *unconfirmed_folder;
    /* Where the target writes: 0 discards, otherwise a borrowed descriptor. With --socket, the
     * first gets its replies, and the second all that it prints. */
    int stdout_fd, stderr_fd;
    const char *const *environment; /* NULL for that of the caller */
    /* Called while the process still stands, so that its memory and
     * /proc/PID/maps can be read. Also for a run that is out of time, with signal SIGKILL. */
    void (*on_crash)(void *context, const struct runner_crash *crash);
    const struct runner_debugger *debugger; /* or NULL; needs on_crash */
    /* Or NULL; ends with a zeroed one. They need the source `soft`, and void `read_input`. */
    const struct runner_watch *watches;
    void (*on_visit)(void *context, const struct runner_visit *visit);
    void *context;
    const struct runner_client *client; /* or NULL; borrowed */
};

struct run_result {
    int status; /* as from waitpid */
    bool timed_out;
    bool out_of_memory;    /* and that is why it timed out */
    bool was_crowded;      /* a block found no addresses beside the heap checker's */
    bool read_input;       /* or may have, unseen */
    bool ran_generated;    /* code in no ELF file; or, as hardware sees it, made such code */
    bool was_reused;       /* its process had done runs before */
    bool process_survives; /* the next run is in the one that runner_prepare() named */
    struct trace_losses losses;
    /* Borrowed until the next run. */
    const uint8_t *map;
    const struct edge_set *edges; /* NULL unless `exact` */
    /* Exact runs of `soft` only; just `to` and `count` are set. How often control came to an
     * address other than by a direct branch or by falling through from code in scope; and how often
     * it left just before one. */
    const struct edge_set *arrivals, *stops;
};

/* A kill comes from outside, and is no fault of the input. */
static inline bool run_has_failed(const struct target *target, const struct run_result *run)
{
    bool has_crashed = WIFSIGNALED(run->status) && WTERMSIG(run->status) != SIGKILL;
    return !run->timed_out && (has_crashed || target_exit_is_crash(target, run->status));
}

struct runner_stats {
    uint64_t runs, forks, repeats, restarts;
    uint64_t lost_runs;      /* whose maps are incomplete even so */
    uint64_t abandoned_runs; /* that went past a limit of hwcov, or wrecked the agent */
    uint64_t unconfirmed_crashes, untraced_programs;
    const char *reset;                      /* "fork", "snapshot" or "persistent" */
    const char *why_fork;                   /* if --reset auto has given up snapshots */
    const char *start;                      /* "input", "entry" or "location" */
    char start_obstacle[SYSCALL_NAME_SIZE]; /* a call that makes them start before the input */
    const char *why_retired;                /* why a run last could not be undone, or NULL */
    bool lacks_heap;                        /* the checker runs for the stack and globals alone */
    char teardown[RUNNER_REASON_SIZE]; /* where --exit auto ends runs before exit(), or empty */
    char why_abandoned[RUNNER_REASON_SIZE]; /* the last such run */
};

struct runner;
struct dictionary;
struct findings;
struct label_trace;
struct socket_exchange;

/* Starts the target, and returns once it waits where runs start. */
int runner_create(const struct runner_options *options, struct runner **created);
void runner_destroy(struct runner *runner);

/* One run. A crash or a timeout is a result, not an error. `timeout_ms` is 0 for none. */
int runner_run(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
               struct run_result *result);

/* Writes the last run's last branches in thread `tid` (0: the one that branched last), oldest
 * first, and gives their number. The sources `soft` and `none` have none. */
int runner_last_branches(struct runner *runner, pid_t tid, struct edge *edges, size_t limit);

/* Whether --exit auto still needs an input to find where teardown begins. */
bool runner_awaits_end(const struct runner *runner);
/* Does that, which may take seconds and replace the process that runner_prepare() has named. A
 * client calls this while its clock is stopped; otherwise the first runner_run() does. */
int runner_choose_end(struct runner *runner, const void *input, size_t size);
/* Watches an instruction of the executable too. The target starts afresh for the next run. */
int runner_add_watch(struct runner *runner, uint64_t offset, uint32_t id);

/* Gets the process of the next run ready ahead of it. Killing that pid ends the run. */
int runner_prepare(struct runner *runner, pid_t *pid);
/* Makes the next run start from a fresh fork. */
void runner_retire(struct runner *runner);
/* Runs are added to this map from now on, and the caller clears it. */
void runner_use_map(struct runner *runner, uint8_t *map);
/* Gives @@ the extension of the file at `path`, unless the target names its input. A change starts
 * the target afresh. */
int runner_name_input(struct runner *runner, const char *path);
/* Does the repeats that check the last run, if any are due. They change neither its result nor its
 * map. A client calls this while its clock is stopped; without one, runner_run() does. */
int runner_review(struct runner *runner);
/* Passes a signal to the run, or to what it has left behind. Safe in a signal handler. */
void runner_signal(struct runner *runner, int signal);
/* Whether the program's first process is gone. Safe in a signal handler. */
bool runner_has_exited(const struct runner *runner);
/* For a command whose runs have not read their input. */
void runner_warn_of_unread_input(const struct target *target);
/* After the last run. */
int runner_save_recording(struct runner *runner);

/* All borrowed until the runner is destroyed, as are the modules that edges point to. */
const struct runner_stats *runner_stats(struct runner *runner);
const struct numbering *runner_numbering(const struct runner *runner);
/* The code at the entry point, and what runs have loaded since. The executable comes first.
 * Borrowed until the next run. */
const struct space *runner_space(const struct runner *runner);
/* Runs the program once on a given input with nothing of hwcov in it but the heap checker. If it
 * changes files and those are to be private, it has the agent too, for that alone. */
int runner_run_alone(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
                     int *status);
/* With --socket, the messages that the last run has taken and its replies, also after a crash or a
 * timeout (forkserver/input/exchange.h); otherwise NULL. Borrowed until the next run, and a review
 * counts as one. */
const struct socket_exchange *runner_exchange(const struct runner *runner);
/* Without --socket, if the program has used a socket: a sentence that names it and the option. */
const char *runner_socket_advice(struct runner *runner);
/* What stands for @@, or NULL. */
const char *runner_input_path(const struct runner *runner);
/* Whether runs are calls of a function: by --persistent, or as the target is a harness. */
bool runner_loops(const struct runner *runner);
/* Of the whole map: the numbering's, and what --compcov and --ijon add after it. */
size_t runner_map_size(const struct runner *runner);
/* Whether the map ends with IJON's part, as AFL++ lays it out. */
bool runner_has_extremes(const struct runner *runner);
/* What the probes saw in the last run, or NULL if they report nothing. */
const struct findings *runner_findings(const struct runner *runner);
/* How the last run's values follow from its input (translator/label_trace.h), however it has ended.
 * Borrowed until the next run. NULL without the option `labels`, or if memory ran out. */
const struct label_trace *runner_labels(struct runner *runner);
/* Adds the tokens of the code in scope. */
int runner_fill_dictionary(struct runner *runner, struct dictionary *dictionary);
enum source_kind runner_source(const struct runner *runner);
