#include <unistd.h>

#include "base/error.h"
#include "base/process.h"
#include "forkserver/process/heap.h"
#include "forkserver/process/state.h"

int session_create(const struct runner_options *options, struct delivery *delivery,
                   struct feedback *feedback, struct runner_stats *stats, struct session **created)
{
    struct session *session = *created = malloc(sizeof *session);
    if (!session)
        return fail_memory();
    *session = (struct session){options,  options->target,
                                delivery, feedback,
                                stats,    options->single_run ? ROLE_SINGLE : ROLE_SERVER};
    session->visible_patches.run = 1;
    pthread_mutex_init(&session->lock, NULL);
    pthread_cond_init(&session->followers.done, NULL);
    int result = options->target->files == FILES_PRIVATE ? file_store_init(&session->files) : 0;
    return result ?: launch_prepare(session);
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    session_lock(session);
    session_stop(session);
    session_unlock(session);
    feedback_finish(session->feedback);
    file_store_finish(&session->files);
    channel_finish(&session->channel);
    comparison_list_finish(&session->context.comparisons);
    probe_plan_finish(&session->context.plan);
    replace_finish(&session->replacements);
    heap_finish(session);
    scope_destroy(session->context.scope);
    unpacked_finish(&session->context.unpacked);
    module_store_destroy(session->context.modules);
    environment_finish(&session->environment);
    vec_finish(&session->programs);
    if (session->null_fd > 0)
        close(session->null_fd);
    pthread_cond_destroy(&session->followers.done);
    pthread_mutex_destroy(&session->lock);
    service_forget_failure(session);
    free(session->path);
    vec_finish(&session->released);
    free(session);
}

void session_lock(struct session *session)
{
    pthread_mutex_lock(&session->lock);
}

void session_unlock(struct session *session)
{
    pthread_mutex_unlock(&session->lock);
}

const char *session_obstacle(const struct session *session)
{
    return session->pages.obstacle;
}

const struct loop_options *session_loop(const struct session *session)
{
    return &session->loop;
}

const struct program *session_program(const struct session *session)
{
    return session_root(session);
}

bool session_has_changed_files(const struct session *session)
{
    return file_store_is_used(&session->files);
}

uint64_t session_visible_patches(const struct session *session)
{
    return session->patch_showing == PATCHES_NEVER ? 0 : session->visible_patches.count;
}

void session_show_patches(struct session *session, enum patch_showing showing)
{
    const uint64_t before[] = {[PATCHES_ALL] = UINT64_MAX,
                               [PATCHES_AS_BEFORE] = session->visible_patches.run,
                               [PATCHES_NONE] = 0,
                               [PATCHES_NEVER] = 0};
    session->patch_showing = showing;
    if (session->programs.count && !session_root_ended(session))
        patches_show(session_root(session), session->keeper.news->root, before[showing],
                     session->channel.block->trap_counts);
}

pid_t session_worker(const struct session *session)
{
    return session->state.worker;
}

bool session_worker_is_fresh(const struct session *session)
{
    return !session->state.worker_runs;
}

void session_retire(struct session *session)
{
    session->state.is_suspect = true;
}

void session_signal(struct session *session, int signal)
{
    if (!session->keeper.news)
        return;
    if (!session_root_ended(session)) {
        pid_t pid = session->state.worker ?: session->keeper.news->root;
        kill(pid, signal);
        /* The news of its end may be on its way. */
        if (!session_forks(session) && !process_is_running(pid))
            keeper_signal_strays(&session->keeper, signal);
        return;
    }
    /* Daemons get one chance to end by themselves. */
    session->stops_waiting = session->was_signalled;
    session->was_signalled = true;
    keeper_signal_strays(&session->keeper, signal);
    channel_ring(&session->channel);
}
