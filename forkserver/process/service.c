/* The supervisor's one way to wait: it serves the agents meanwhile, and notices who has gone. */
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "forkserver/process/state.h"

/* How often to look whether the keeper itself was killed. */
#define LONGEST_SLEEP (100 * MILLISECOND)
#define CLIENT_CHECK_ROUNDS 256

void service_fail(struct session *session, int result)
{
    if (session->service.failure)
        return;
    session->service.failure = result;
    session->service.failure_message = strdup(error_message());
    channel_ring(&session->channel);
}

void service_forget_failure(struct session *session)
{
    free(session->service.failure_message);
    session->service.failure_message = NULL;
    session->service.failure = 0;
}

bool session_root_ended(const struct session *session)
{
    return __atomic_load_n(&session->keeper.news->root_ended, __ATOMIC_ACQUIRE);
}

static void serve_all(struct session *session)
{
    struct mailbox *mailboxes = session->channel.block->mailboxes;
    /* The forkserver's comes last: what a worker said before it died still counts. */
    for (size_t i = MAILBOX_COUNT; i-- > 0;)
        if (__atomic_load_n(&mailboxes[i].state, __ATOMIC_ACQUIRE) == MAILBOX_POSTED)
            requests_serve(session, &mailboxes[i]);
}

static bool has_client_gone(const struct session *session)
{
    const struct runner_client *client = session->options->client;
    return client && poll(&(struct pollfd){client->fd}, 1, 0) > 0;
}

/* Called without the lock. False if it stayed silent. */
static bool await_doorbell(struct session *session, uint32_t seen, uint64_t now, uint64_t deadline)
{
    const uint32_t *doorbell = &session->channel.block->doorbell;
    for (; now < session->service.spin_until; now = clock_now())
        if (__atomic_load_n(doorbell, __ATOMIC_ACQUIRE) != seen)
            return true;
    channel_wait(&session->channel, seen,
                 deadline ? MIN(deadline - MIN(now, deadline), LONGEST_SLEEP) : LONGEST_SLEEP);
    return __atomic_load_n(doorbell, __ATOMIC_ACQUIRE) != seen;
}

/* Ids are used again, so only a process that has the channel is surely the target's. */
static bool has_channel(const struct session *session, pid_t tid)
{
    struct stat channel;
    struct mappings mappings = {0};
    bool found = false;
    if (fstat(session->channel.fd, &channel) == 0 && mappings_init(&mappings, tid) == 0)
        vec_each (mapping, &mappings.list)
            found |= mapping->inode == channel.st_ino && strstr(mapping->path, "hwcov-channel");
    mappings_finish(&mappings);
    return found;
}

/* The first process and the worker die with the keeper. The others have nobody left to end them. */
static void stand_in_for_keeper(struct session *session)
{
    volatile struct keeper_news *news = session->keeper.news;
    log_warning("hwcov's keeper process was killed, and the program with it");
    session->state.lost_keeper = true;
    if (has_channel(session, news->root))
        kill(news->root, SIGKILL);
    vec_each (lane, &session->channel.lanes)
        if (lane->tid > 0 && has_channel(session, lane->tid))
            kill(lane->tid, SIGKILL);
    if (!news->root_ended)
        news->root_status = SIGKILL;
    news->root_ended = news->is_alone = true;
}

static void look_into_silence(struct session *session)
{
    const struct process_state *state = &session->state;
    if (!state->lost_keeper && !keeper_is_alive(&session->keeper))
        stand_in_for_keeper(session);
    /* A run may have stopped its parent or its group, and then nobody would report its end. */
    if (state->at_entry && session_forks(session) && !session_root_ended(session))
        kill(session->keeper.news->root, SIGCONT);
}

int service_until(struct session *session, service_goal goal, uint64_t deadline)
{
    for (unsigned rounds = 1;; rounds++) {
        uint32_t seen = __atomic_load_n(&session->channel.block->doorbell, __ATOMIC_ACQUIRE);
        serve_all(session);
        if (session->service.failure)
            return fail(-session->service.failure, "%s",
                        session->service.failure_message ?: "out of memory");
        if (goal(session))
            return 1;
        uint64_t now = deadline || session->service.may_spin ? clock_now() : UINT64_MAX;
        if (deadline && now >= deadline)
            return 0;
        pthread_mutex_unlock(&session->lock);
        bool rang = await_doorbell(session, seen, now, deadline);
        pthread_mutex_lock(&session->lock);
        if (!rang)
            look_into_silence(session);
        /* A run that hangs is silent, or else rings on and on, as when it fills a trace buffer. */
        if ((!rang || rounds % CLIENT_CHECK_ROUNDS == 0) && has_client_gone(session))
            return fail(ERROR_TARGET, "the fuzzer has gone in the middle of a run");
    }
}
