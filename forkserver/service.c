/* The supervisor's one way to wait: it serves the agents meanwhile, and notices who has gone. */
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "forkserver/session.h"

/* How often to look whether the keeper itself was killed. */
#define LONGEST_SLEEP (100 * MILLISECOND)
#define CLIENT_CHECK_ROUNDS 256

void service_fail(struct runner *runner, int result)
{
    if (runner->failure)
        return;
    runner->failure = result;
    runner->failure_message = strdup(error_message());
    channel_ring(&runner->channel);
}

void service_forget_failure(struct runner *runner)
{
    free(runner->failure_message);
    runner->failure_message = NULL;
    runner->failure = 0;
}

bool session_root_ended(const struct runner *runner)
{
    return __atomic_load_n(&runner->keeper.news->root_ended, __ATOMIC_ACQUIRE);
}

static void serve_all(struct runner *runner)
{
    struct mailbox *mailboxes = runner->channel.block->mailboxes;
    /* The forkserver's comes last: what a worker said before it died still counts. */
    for (size_t i = MAILBOX_COUNT; i-- > 0;)
        if (__atomic_load_n(&mailboxes[i].state, __ATOMIC_ACQUIRE) == MAILBOX_POSTED)
            requests_serve(runner, &mailboxes[i]);
}

static bool has_client_gone(const struct runner *runner)
{
    const struct runner_client *client = runner->options.client;
    return client && poll(&(struct pollfd){client->fd}, 1, 0) > 0;
}

/* Called without the lock. False if it stayed silent. */
static bool await_doorbell(struct runner *runner, uint32_t seen, uint64_t now, uint64_t deadline)
{
    const uint32_t *doorbell = &runner->channel.block->doorbell;
    for (; now < runner->spin_until; now = clock_now())
        if (__atomic_load_n(doorbell, __ATOMIC_ACQUIRE) != seen)
            return true;
    channel_wait(&runner->channel, seen,
                 deadline ? MIN(deadline - MIN(now, deadline), LONGEST_SLEEP) : LONGEST_SLEEP);
    return __atomic_load_n(doorbell, __ATOMIC_ACQUIRE) != seen;
}

/* Ids are used again, so only a process that has the channel is surely the target's. */
static bool has_channel(const struct runner *runner, pid_t tid)
{
    struct stat channel;
    struct mappings mappings = {0};
    bool found = false;
    if (fstat(runner->channel.fd, &channel) == 0 && mappings_init(&mappings, tid) == 0)
        vec_each (mapping, &mappings.list)
            found |= mapping->inode == channel.st_ino && strstr(mapping->path, "hwcov-channel");
    mappings_finish(&mappings);
    return found;
}

/* The first process and the worker die with the keeper. The others have nobody left to end them. */
static void stand_in_for_keeper(struct runner *runner)
{
    volatile struct keeper_news *news = runner->keeper.news;
    log_warning("hwcov's keeper process was killed, and the program with it");
    runner->standing.lost_keeper = true;
    if (has_channel(runner, news->root))
        kill(news->root, SIGKILL);
    vec_each (lane, &runner->channel.lanes)
        if (lane->tid > 0 && has_channel(runner, lane->tid))
            kill(lane->tid, SIGKILL);
    if (!news->root_ended)
        news->root_status = SIGKILL;
    news->root_ended = news->is_alone = true;
}

static void look_into_silence(struct runner *runner)
{
    const struct standing *standing = &runner->standing;
    if (!standing->lost_keeper && !keeper_is_alive(&runner->keeper))
        stand_in_for_keeper(runner);
    /* A run may have stopped its parent or its group, and then nobody would report its end. */
    if (standing->at_entry && !runner->options.single_run && !session_root_ended(runner))
        kill(runner->keeper.news->root, SIGCONT);
}

int service_until(struct runner *runner, service_goal goal, uint64_t deadline)
{
    for (unsigned rounds = 1;; rounds++) {
        uint32_t seen = __atomic_load_n(&runner->channel.block->doorbell, __ATOMIC_ACQUIRE);
        serve_all(runner);
        if (runner->failure)
            return fail(-runner->failure, "%s", runner->failure_message ?: "out of memory");
        if (goal(runner))
            return 1;
        uint64_t now = deadline || runner->may_spin ? clock_now() : UINT64_MAX;
        if (deadline && now >= deadline)
            return 0;
        pthread_mutex_unlock(&runner->lock);
        bool rang = await_doorbell(runner, seen, now, deadline);
        pthread_mutex_lock(&runner->lock);
        if (!rang)
            look_into_silence(runner);
        /* A run that hangs is silent, or else rings on and on, as when it fills a trace buffer. */
        if ((!rang || rounds % CLIENT_CHECK_ROUNDS == 0) && has_client_gone(runner))
            return fail(ERROR_TARGET, "the fuzzer has gone in the middle of a run");
    }
}
