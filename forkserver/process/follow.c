/* Follows a process of the target through exec. Its loader and constructors may wait for other
 * processes that need the supervisor, so each exec gets a thread. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/thread.h"
#include "forkserver/process/state.h"
#include "forkserver/process/timeline.h"

/* A forked child is unknown until its first request, so a quiet program is kept a while. */
#define QUIET_TIME (2 * SECOND)

enum {
    PROGRAMS_KEPT = 16,
    UNTRACED_PROGRAMS_TOLD = 8
};

struct follower {
    struct session *session;
    struct mailbox *mailbox;
    struct message message;
    char path[PATH_MAX];
    size_t filters_size;
    char filters[];
};

static void answer(struct mailbox *mailbox, bool followed)
{
    channel_answer(mailbox, &(struct message){.answer.exec.is_done = followed});
}

static void report_untraced(struct session *session, const char *path, const char *why)
{
    if (session->stats->untraced_programs++ < UNTRACED_PROGRAMS_TOLD)
        log_warning("%s runs untraced: %s", path, why);
}

static void enter(struct follower *follower, struct tracee *tracee, int outcome)
{
    struct session *session = follower->session;
    if (outcome == TRACEE_FOREIGN)
        report_untraced(session, follower->path,
                        "it is a 32-bit program, and this hwcov has no agent for those");
    if (outcome == TRACEE_AT_ENTRY && session_forks(session) &&
        follower->message.pid == session->state.worker)
        log_warning_once(
            "%s replaces itself with %s, which is then loaded anew for every run and shares "
            "a small part of the map; give hwcov that program itself",
            session->target->argv[0], *follower->path ? follower->path : "an open file");
    if (outcome == TRACEE_AT_ENTRY) {
        uint64_t start = clock_now();
        outcome = follow_drop_programs(session, false)
                      ?: inject_agent(session, tracee, ROLE_DESCENDANT, follower->message.lane);
        timeline_discount(&session->channel.block->timeline, clock_now() - start);
        if (outcome < 0)
            tracee_detach(tracee, &tracee->cpu);
    }
    if (outcome < 0 && process_is_running(tracee->tid))
        report_untraced(session, follower->path, error_message());
}

static void *follow(void *argument)
{
    struct follower *follower = argument;
    struct session *session = follower->session;
    struct tracee tracee;
    bool seized = tracee_seize(&tracee, follower->message.pid, follower->message.tid) == 0;
    bool is_inside = follower->message.request.exec.is_in_sysroot;
    seized = seized && sysroot_watch(&tracee, session->target->sysroot, is_inside) == 0;
    answer(follower->mailbox, seized);
    tracee.is_descendant = true;
    tracee.inheritance = follower->message.request.exec.inheritance;
    tracee.filters = follower->filters;
    tracee.filters_size = follower->filters_size;
    int outcome = seized ? launch_run_to_entry(session, &tracee) : 0;
    pthread_mutex_lock(&session->lock);
    if (seized)
        enter(follower, &tracee, outcome);
    else if (process_is_running(follower->message.tid))
        report_untraced(session, follower->path, "a debugger has it, or it has changed its user");
    tracee_detach(&tracee, NULL);
    free(follower);
    session->followers.count--;
    pthread_cond_broadcast(&session->followers.done);
    pthread_mutex_unlock(&session->lock);
    return NULL;
}

/* Under ptrace it would lose its privilege. */
static bool gains_privilege(const struct follower *follower)
{
    char name[32];
    int fd = follower->message.request.exec.folder;
    snprintf(name, sizeof name, fd == AT_FDCWD ? "cwd" : "fd/%d", fd);
    int folder = process_open(follower->message.tid, name, O_PATH);
    struct stat status;
    bool found = folder >= 0 && fstatat(folder, follower->path, &status, AT_EMPTY_PATH) == 0;
    if (folder >= 0)
        close(folder);
    return found && (((status.st_mode & S_ISUID) && status.st_uid != geteuid()) ||
                     ((status.st_mode & S_ISGID) && status.st_gid != getegid()));
}

static bool start_thread(struct follower *follower)
{
    pthread_t thread;
    bool started = thread_spawn(&thread, follow, follower) == 0;
    if (started)
        pthread_detach(thread);
    return started;
}

void follow_exec(struct session *session, struct mailbox *mailbox, const struct message *message)
{
    size_t filters_size = MIN(message->request.exec.filters_size, FILTERS_CAPACITY);
    struct follower *follower = calloc(1, sizeof *follower + filters_size);
    if (follower) {
        *follower = (struct follower){session, mailbox, *message};
        process_read(message->tid, message->request.exec.path, follower->path,
                     sizeof follower->path - 1);
        follower->filters_size = process_read(message->tid, message->request.exec.filters,
                                              follower->filters, filters_size);
        session->state.has_children = true;
        if (gains_privilege(follower)) {
            report_untraced(session, follower->path, "it is setuid or setgid");
        } else if (start_thread(follower)) {
            session->followers.count++;
            return;
        } else {
            report_untraced(session, follower->path, "hwcov cannot start a thread to follow it");
        }
    }
    free(follower);
    answer(mailbox, false);
}

void follow_finish(struct session *session)
{
    while (session->followers.count)
        pthread_cond_wait(&session->followers.done, &session->lock);
}

static bool is_in_use(const struct session *session, const struct program *program)
{
    vec_each (lane, &session->channel.lanes)
        if (lane->space && lane->program == program->id && process_is_running(lane->tid))
            return true;
    return clock_now() - program->last_heard < QUIET_TIME;
}

int follow_drop_program(struct session *session, struct program *program)
{
    int result = 0;
    for (uint32_t i = 0; i < session->channel.lanes.count; i++) {
        struct lane_owner *lane = &session->channel.lanes.items[i];
        if (!lane->space || lane->program != program->id)
            continue;
        result = feedback_drain(session->feedback, i, true) ?: result;
        lane->space = NULL;
    }
    vec_each (space, &program->spaces)
        result = feedback_forget(session->feedback, *space) ?: result;
    program_destroy(program);
    return result;
}

int follow_drop_programs(struct session *session, bool all)
{
    /* Hardware decodes behind the run, so its spaces have to last until the end. */
    if (!all && (session->programs.count < PROGRAMS_KEPT || !session->context.coverage))
        return 0;
    int result = 0;
    size_t kept = 1;
    for (size_t i = 1; i < session->programs.count; i++) {
        struct program *program = session->programs.items[i];
        if (!all && is_in_use(session, program))
            session->programs.items[kept++] = program;
        else
            result = follow_drop_program(session, program) ?: result;
    }
    session->programs.count = MIN(kept, session->programs.count);
    return result;
}
