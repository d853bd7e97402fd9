/* The inside of a runner, for the files that share its work:
 *
 *   command.c   arguments and environment  launch.c   starts the target
 *   inject.c    loads the agent            follow.c   follows exec
 *   service.c   waits for the agents       requests.c answers them
 *   attempt.c   one execution of an input  policy.c   when to trust a reset, or repeat a run
 *   review.c    checks a run afterwards    runner.c   the interface */
#pragma once

#include <pthread.h>

#include "forkserver/feedback.h"
#include "forkserver/history.h"
#include "forkserver/input.h"
#include "forkserver/keeper.h"
#include "forkserver/listener.h"
#include "forkserver/pages.h"
#include "forkserver/program.h"
#include "forkserver/runner.h"
#include "forkserver/tracee.h"

/* Where the target's processes stand, as their requests tell. */
struct standing {
    bool at_entry;
    bool server_waits, worker_waits;
    uint64_t server_runs; /* begun since the program was started */
    pid_t worker;         /* 0 once it is dead */
    uint32_t entry_space; /* the one that runs start in */
    uint64_t worker_runs; /* that it has begun */
    bool is_suspect;      /* a kill may be on its way to it */
    int fork_error;
    bool run_ended;
    int status;
    bool lost_keeper;
    bool has_other_tasks; /* the run has started threads or processes */
};

struct policy {
    bool resets; /* workers put themselves back, by snapshot or loop */
    unsigned disagreements;
    unsigned spoiled; /* rises with runs that could not be undone, and falls with the others */
};

enum review_kind {
    REVIEW_NONE,
    REVIEW_CRASH,    /* whether it recurs in a fresh process */
    REVIEW_SNAPSHOT, /* whether a fork gives the same */
};

struct review {
    enum review_kind due;
    struct history history;   /* of the worker; its newest input is the last run's */
    uint64_t next_comparison; /* a count of runs */
    int status;
    uint64_t duration, fingerprint;
    uint8_t *map;         /* for the repeats */
    uint8_t *crash_slots; /* a byte a slot: whether crashes have hit it, and have missed it */
};

struct runner {
    struct runner_options options;
    struct target target;
    char *path;
    text_list argv, environment;
    VEC(char *) strings; /* those of the two lists that are owned */
    struct input_file input;
    char *input_path;    /* the target's, made absolute; or NULL */
    bool has_read_input; /* in any run */
    bool names_input;    /* an argument does; otherwise it is standard input */
    int null_fd, heap_library_fd;
    const struct module *hook;

    const struct source_ops *ops;
    struct source *source;
    struct program_context context;
    struct numbering *numbering;
    const struct module *vdso;
    struct loop_options loop;
    struct channel channel;
    struct feedback feedback;
    struct keeper keeper;
    struct listener *listener; /* NULL unless a filter holds the system calls */
    struct page_tracker pages;

    /* Threads that follow exec share all of this with the one that runs the target. */
    pthread_mutex_t lock;
    pthread_cond_t followers_done;
    unsigned followers;
    VEC(struct program *) programs; /* the first is the target's own */
    uint32_t next_program_id;
    size_t lane_cursor;
    struct standing standing;
    bool in_run, may_spin;
    uint64_t spin_until;
    int failure; /* met while serving, with its message */
    char *failure_message;

    struct policy policy;
    struct review review;
    struct runner_stats stats;
    uint64_t run_number;
    uint8_t *own_map, *map;
    struct edge_set edges, arrivals, stops;
    volatile sig_atomic_t was_signalled, stops_waiting;
};

static inline struct program *session_root(const struct runner *runner)
{
    return runner->programs.items[0];
}

/* launch.c */
int launch_prepare(struct runner *runner);
/* Starts the target, and returns when it is at its entry point. */
int launch_start(struct runner *runner);
void launch_stop(struct runner *runner);
/* The location that runs start at, or NULL for the ELF entry point. */
const char *launch_entry(const struct runner *runner);
/* The target's first program has its libraries. Sets up what depends on them. */
int launch_loaded(struct runner *runner, const struct program *program, struct loop_options *loop);
/* Fails if options name what the target has not loaded so far. */
int launch_check_found(struct runner *runner);

/* command.c */
int launch_build_command(struct runner *runner, const struct module *executable);
/* Again, once the input file has another name. */
int launch_build_arguments(struct runner *runner);
/* Before the environment is complete: puts a library first in the target's LD_PRELOAD. */
int launch_preload(struct runner *runner, const char *path);
/* The same: takes a variable out, and gives its value or "". */
const char *launch_take_variable(struct runner *runner, const char *name);
/* The same: adds a new "NAME=VALUE" string, which the runner then owns. */
int launch_add_variable(struct runner *runner, char *assignment);

/* inject.c: gives a tracee at its entry point a program and an agent, and lets it go. */
int inject_agent(struct runner *runner, struct tracee *tracee, enum agent_role role, uint32_t lane);

/* service.c */
typedef bool (*service_goal)(const struct runner *runner);
/* Answers requests until the goal holds (1), the deadline on clock_now() passes (0), or something
 * fails. A deadline of 0 is none. */
int service_until(struct runner *runner, service_goal goal, uint64_t deadline);
/* Keeps the thread's error for service_until() to return from now on. */
void service_fail(struct runner *runner, int result);
void service_forget_failure(struct runner *runner);
bool session_root_ended(const struct runner *runner);

/* requests.c */
/* Answers what is posted in the mailbox, now or later. */
void requests_serve(struct runner *runner, struct mailbox *mailbox);
/* Gives a lane, emptied, to a thread. */
int session_assign_lane(struct runner *runner, uint32_t lane, pid_t tid, struct program *program,
                        uint32_t space);

/* follow.c */
/* Answers REQUEST_EXEC, perhaps from another thread. */
void follow_exec(struct runner *runner, struct mailbox *mailbox, const struct message *message);
/* Waits for the threads that follow_exec() started, whose processes must be dead. */
void follow_finish(struct runner *runner);
int follow_drop_program(struct runner *runner, struct program *program);
/* Frees the programs of descendants: all, or only those that have no process left. */
int follow_drop_programs(struct runner *runner, bool all);

/* attempt.c */
struct attempt {
    uint64_t timeout_ms;
    bool is_muted;     /* its output has been seen already */
    bool is_off_clock; /* the client is not to hear of it */
    struct run_result result;
    bool never_began;
    bool lost_server; /* the forkserver or the keeper was killed, or the code cache had no room */
    uint64_t duration;
    enum retire_reason retired;
    uint32_t retire_detail;
};

/* Makes a worker wait for a run. */
int attempt_prepare(struct runner *runner, bool fresh);
int attempt_run(struct runner *runner, struct attempt *attempt);

/* policy.c */
int policy_init(struct runner *runner);
/* Runs the input that is in place, and again as often as it takes to trust the result. */
int policy_run(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
               struct run_result *outcome);
/* Runs the input again, with a time limit that suits the attempt which it replaces. */
int policy_repeat(struct runner *runner, const void *input, size_t size, bool fresh,
                  struct attempt *attempt);
bool policy_is_crash(const struct runner *runner, int status);
bool policy_uses_snapshots(const struct runner *runner);
/* Whether runs are turns of a loop that leaves memory as it is. */
bool policy_keeps_memory(const struct runner *runner);
/* A run from a snapshot has differed from forked ones. */
void policy_note_disagreement(struct runner *runner);

/* review.c */
/* Before a run. */
int review_note_input(struct runner *runner, const void *input, size_t size);
/* After it: decides what is due. */
int review_note_result(struct runner *runner, const struct attempt *attempt);
int review_last_run(struct runner *runner);
void review_finish(struct review *review);

/* runner.c: puts the input in place again. */
int session_deliver(struct runner *runner, const void *input, size_t size, bool again);
