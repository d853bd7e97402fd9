/* The inside of a session, for the files that share its work:
 *
 *   launch.c   starts the target      inject.c    loads the agent      follow.c  follows exec
 *   service.c  waits for the agents   requests.c  answers them         run.c     one run */
#pragma once

#include <pthread.h>

#include "forkserver/files/store.h"
#include "forkserver/process/environment.h"
#include "forkserver/process/keeper.h"
#include "forkserver/process/listener.h"
#include "forkserver/process/pages.h"
#include "forkserver/process/release.h"
#include "forkserver/process/replace.h"
#include "forkserver/process/retirement.h"
#include "forkserver/process/session.h"
#include "forkserver/process/tracee.h"

/* Where the target's processes stand, as their requests tell. */
struct process_state {
    bool at_entry;
    bool server_waits, worker_waits;
    uint64_t server_runs; /* begun since the program was started */
    pid_t server;         /* the thread that forks */
    pid_t worker;         /* 0 once it is dead */
    uint32_t entry_space; /* the one that runs start in */
    uint32_t entry_lane;  /* of the thread that they start in */
    uint64_t worker_runs; /* that it has begun */
    bool is_suspect;      /* a kill may be on its way to it */
    int fork_error;
    bool run_ended;
    int status;
    const char *why_retired; /* if the run cannot be undone; or NULL */
    uint64_t code_time;      /* that the run has waited for its code */
    bool lost_keeper;
    bool has_children;  /* the run has started processes */
    bool ran_generated; /* since the last run ended */
};

struct service {
    bool may_spin;
    uint64_t spin_until;
    int failure; /* met while serving, with its message */
    char *failure_message;
};

/* The threads that follow exec. */
struct followers {
    unsigned count;
    pthread_cond_t done;
};

struct session {
    /* Borrowed. */
    const struct runner_options *options;
    const struct target *target;
    struct delivery *delivery;
    struct feedback *feedback;
    struct runner_stats *stats;

    /* What is started. */
    enum agent_role role;
    enum start_point start;
    char *path;
    struct environment environment;
    int null_fd;
    struct heap_setup *heap; /* or NULL */
    const struct module *hook;
    struct loop_options loop;
    replacement_list replacements;
    struct program_context context;

    /* What is running. Followers share all of it with the thread that runs the target. */
    pthread_mutex_t lock;
    struct channel channel;
    struct file_store files;
    struct keeper keeper;
    struct listener *listener; /* NULL unless a filter holds the system calls */
    struct page_tracker pages;
    struct retirements retirements;
    released_list released; /* on their way to a debugger */
    program_list programs;  /* the first is the target's own */
    uint32_t next_program_id;
    size_t lane_cursor;
    struct process_state state;
    struct service service;
    struct followers followers;
    bool in_run;
    bool has_new_probes; /* that the running target lacks */
    enum patch_showing patch_showing;
    struct visible_patches visible_patches;
    uint64_t run_number;
    volatile sig_atomic_t was_signalled, stops_waiting;
};

/* Whether there is a forkserver. Otherwise the launched process is the only run. */
static inline bool session_forks(const struct session *session)
{
    return session->role == ROLE_SERVER;
}

static inline struct program *session_root(const struct session *session)
{
    return session->programs.items[0];
}

/* launch.c */
int launch_prepare(struct session *session);
/* The location that runs start at, or NULL for the ELF entry point. */
const char *launch_entry(const struct session *session);
/* As tracee_run_to_entry(), with all that the session asks of a new program. */
int launch_run_to_entry(struct session *session, struct tracee *tracee);
/* The target's first program has its libraries. Sets up what depends on them. */
int launch_loaded(struct session *session, const struct program *program,
                  struct loop_options *loop);

/* serving.c: with --socket */
/* 0 once the program waits where runs start; 1 if it has been stopped, to be started in another
 * way. */
int serving_await_start(struct session *session);
/* Takes the exchange. Fails if the program has not got as far as its socket. */
int serving_end_run(struct session *session, const struct attempt *attempt);

/* inject.c: gives a tracee at its entry point a program and an agent, and lets it go. */
int inject_agent(struct session *session, struct tracee *tracee, enum agent_role role,
                 uint32_t lane);

/* service.c */
typedef bool (*service_goal)(const struct session *session);
/* Answers requests until the goal holds (1), the deadline on clock_now() passes (0), or something
 * fails. A deadline of 0 is none. */
int service_until(struct session *session, service_goal goal, uint64_t deadline);
/* Keeps the thread's error for service_until() to return from now on. */
void service_fail(struct session *session, int result);
void service_forget_failure(struct session *session);

/* requests.c */
/* Answers what is posted in the mailbox, now or later. */
void requests_serve(struct session *session, struct mailbox *mailbox);
/* Gives a lane, emptied, to a thread. */
int session_assign_lane(struct session *session, uint32_t lane, pid_t tid, struct program *program,
                        uint32_t space);

/* follow.c */
/* Answers REQUEST_EXEC, perhaps from another thread. */
void follow_exec(struct session *session, struct mailbox *mailbox, const struct message *message);
/* Waits for the threads that follow_exec() started, whose processes must be dead. */
void follow_finish(struct session *session);
int follow_drop_program(struct session *session, struct program *program);
/* Frees the programs of descendants: all, or only those that have no process left. */
int follow_drop_programs(struct session *session, bool all);
