/* A target's processes: the keeper, the forkserver, its worker and their descendants.
 *
 * Threads that follow exec work on a session too, so the caller holds its lock, except where a
 * function says otherwise. */
#pragma once

#include "forkserver/feedback/feedback.h"
#include "forkserver/input/delivery.h"

/* One execution of the input that is in place. */
struct attempt {
    uint64_t timeout_ms;
    bool is_muted;     /* its output has been seen already */
    bool is_off_clock; /* the client is not to hear of it */
    struct run_result result;
    bool never_began;
    bool lost_server; /* the forkserver or the keeper was killed, or the code cache had no room */
    uint64_t duration;
    bool threads_ran;
    enum retire_reason retired;
    const char *why_retired; /* borrowed from the session; or NULL */
};

/* Which of the patches that a program can read its next workers get. */
enum patch_showing {
    PATCHES_ALL,
    PATCHES_AS_BEFORE, /* as in the last run under PATCHES_ALL, which may have made some */
    PATCHES_NONE,
    PATCHES_NEVER,
};

struct session;

/* Sets `feedback` up as well. All arguments are borrowed. Nothing is started yet. Without the lock,
 * and to be destroyed whatever the result. */
int session_create(const struct runner_options *options, struct delivery *delivery,
                   struct feedback *feedback, struct runner_stats *stats, struct session **created);
/* Without the lock. Finishes `feedback`. */
void session_destroy(struct session *session);
void session_lock(struct session *session);
void session_unlock(struct session *session);

/* Starts the target, and returns when it is where runs start. */
int session_start(struct session *session);
void session_stop(struct session *session);
/* Puts a probe at an offset in the executable. It takes effect with the next run, for which the
 * target is started afresh. */
int session_add_probe(struct session *session, uint64_t offset, struct probe_site site);
/* Fails if options name what the target has not loaded so far. */
int session_check_found(struct session *session);
/* Why snapshots cannot work, or NULL. */
const char *session_obstacle(const struct session *session);
const struct loop_options *session_loop(const struct session *session);
const struct program *session_program(const struct session *session);

/* In the last run, or before it. */
bool session_has_changed_files(const struct session *session);

/* How many patches of system calls there have been that a program can read; 0 after PATCHES_NEVER.
 */
uint64_t session_visible_patches(const struct session *session);
void session_show_patches(struct session *session, enum patch_showing showing);

/* Makes a worker wait for a run. */
int session_prepare(struct session *session, enum reset_way way);
pid_t session_worker(const struct session *session);
bool session_worker_is_fresh(const struct session *session);
int session_run(struct session *session, struct attempt *attempt);

/* Without the lock: as their namesakes in runner.h. */
void session_retire(struct session *session);
void session_signal(struct session *session, int signal);
bool session_root_ended(const struct session *session);
int session_run_alone(struct session *session, const void *input, size_t size, uint64_t timeout_ms,
                      int *status);
