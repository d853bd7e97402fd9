/* Starting a program whose input comes on a socket, and checking that it takes it.
 *
 * A daemon that is alone when it first waits becomes the forkserver. If it is not alone, the
 * program is started again, and runs start before the fork that made the second process. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "forkserver/process/state.h"

#define LONGEST_START (120 * SECOND)

/* A program that has become a daemon leaves its first process waiting. */
static bool has_started(const struct session *session)
{
    return session->state.server_waits || session_root_ended(session);
}

static int explain(const struct session *session, int status)
{
    const struct network *network = &session->channel.block->network;
    const char *program = session->target->argv[0];
    char what[RUNNER_REASON_SIZE];
    if (network->problem)
        snprintf(what, sizeof what, "%s is idle", program);
    else if (WIFSIGNALED(status))
        snprintf(what, sizeof what, "%s was killed by signal %d (%s)", program, WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(what, sizeof what, "%s has exited with status %d", program, WEXITSTATUS(status));
    return socket_input_explain(session->target, network, what);
}

int serving_await_start(struct session *session)
{
    const struct network *network = &session->channel.block->network;
    struct network_options *options = &session->delivery->socket.options;
    int result = service_until(session, has_started, clock_now() + LONGEST_START);
    if (result == 0)
        return socket_input_explain(session->target, network,
                                    "the program has run for two minutes");
    if (result < 0 || !session_root_ended(session))
        return MIN(result, 0);
    if (!network->was_opened && network->problem != NETWORK_NEEDS_EARLIER_START)
        return explain(session, session->keeper.news->root_status);
    uint32_t fork = network->start_fork;
    if (network->problem == NETWORK_NEEDS_EARLIER_START)
        log_info_once("the server has several processes, so each run starts them anew; it is "
                      "faster if it can be told to use one");
    /* Each try starts earlier than the last. */
    if (fork && (!options->start_fork || fork < options->start_fork))
        options->start_fork = fork;
    else
        session->start = START_AT_ENTRY;
    session_stop(session);
    return 1;
}

int serving_end_run(struct session *session, const struct attempt *attempt)
{
    struct socket_input *socket = &session->delivery->socket;
    struct network *network = &session->channel.block->network;
    const struct run_result *outcome = &attempt->result;
    if (!network->was_opened && !outcome->timed_out && WIFEXITED(outcome->status))
        return explain(session, outcome->status);
    int result = exchange_take_log(&socket->exchange, network, &socket->messages);
    if (!session->options->stdout_fd || attempt->is_muted)
        return result;
    if (socket->exchange.is_cut)
        log_warning_once("only the first %zu MiB of a run's replies are shown",
                         LARGEST_EXCHANGE / MIB);
    if (!exchange_write_replies(&socket->exchange, session->options->stdout_fd))
        log_warning_once("cannot write the program's replies: %m");
    return result;
}
