#include "solver/smt.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/installed.h"

enum {
    START_TIMEOUT_MS = 30000,
    MAX_UNDOINGS = 1 << 20, /* evaluations of a node */
};

static bool receive(struct smt *smt, uint64_t *value, uint64_t timeout_ms)
{
    struct pollfd ready = {smt->socket, POLLIN};
    return poll(&ready, 1, (int)timeout_ms) == 1 &&
           recv(smt->socket, value, sizeof *value, MSG_WAITALL) == sizeof *value;
}

static int spawn(struct smt *smt, const char *path)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a socket for %s", path);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    /* No environment, which may be meant for the target. */
    errno = posix_spawn(&smt->pid, path, &actions, NULL, (char *[]){(char *)path, NULL},
                        (char *[]){NULL});
    int result = errno ? fail_errno("cannot start %s", path) : 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    smt->socket = ends[0];
    if (result < 0) {
        close(ends[0]);
        smt->pid = 0;
    }
    return result;
}

/* The program greets once it is loaded, so that no query pays for that. */
static int start(struct smt *smt)
{
    char *path = installed_find("solver", SMT_PROGRAM);
    smt->is_missing = !path;
    if (!path) {
        log_warning("this hwcov has no " SMT_PROGRAM ", so only the cheap methods solve; install "
                    "Z3 (Debian: libz3-dev), and build it again");
        return 0;
    }
    int result = spawn(smt, path);
    free(path);
    uint64_t greeting;
    if (result == 0 && !receive(smt, &greeting, START_TIMEOUT_MS))
        smt_finish(smt);
    return result;
}

void smt_finish(struct smt *smt)
{
    if (!smt->pid)
        return;
    kill(smt->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(smt->pid, NULL, 0));
    close(smt->socket);
    smt->pid = 0;
}

static bool send_all(struct smt *smt, const void *bytes, size_t size, uint64_t timeout_ms)
{
    struct pollfd ready = {smt->socket, POLLOUT};
    for (const uint8_t *rest = bytes; size;) {
        ssize_t sent = poll(&ready, 1, (int)timeout_ms) == 1
                           ? send(smt->socket, rest, size, MSG_NOSIGNAL | MSG_DONTWAIT)
                           : -1;
        if (sent < 0)
            return false;
        rest += sent;
        size -= sent;
    }
    return true;
}

/* A trace's tables may be large, so they go only as far as the formula uses them. */
static size_t used_tables_size(const struct formula *formula)
{
    size_t size = 0;
    vec_each (node, &formula->nodes)
        if (node->op == LABEL_LOOKUP)
            size = MAX(size, (size_t)node->detail + node->third);
    return size;
}

static bool ask(struct smt *smt, struct formula *formula, uint64_t timeout_ms, uint64_t *outcome)
{
    struct smt_request request = {formula->nodes.count, formula->demands.count,
                                  used_tables_size(formula)};
    bool is_well = send_all(smt, &request, sizeof request, timeout_ms) &&
                   send_all(smt, formula->nodes.items,
                            request.node_count * sizeof(struct label_node), timeout_ms) &&
                   send_all(smt, formula->demands.items,
                            request.demand_count * sizeof(struct demand), timeout_ms) &&
                   send_all(smt, formula->tables, request.tables_size, timeout_ms) &&
                   receive(smt, outcome, timeout_ms);
    vec_each (variable, &formula->variables)
        is_well = is_well && receive(smt, &formula->values.items[*variable], timeout_ms);
    return is_well;
}

/* Z3 changes bytes at will, and each change may upset what the formula does not show. */
static void undo_needless_changes(struct formula *formula)
{
    size_t evaluations = 0;
    vec_each (variable, &formula->variables) {
        uint64_t *value = &formula->values.items[*variable], found = *value;
        if (evaluations > MAX_UNDOINGS || found == formula->nodes.items[*variable].value)
            continue;
        *value = formula->nodes.items[*variable].value;
        evaluations += formula->nodes.count;
        if (!formula_holds(formula))
            *value = found;
    }
    formula_evaluate(formula);
}

int smt_solve(struct smt *smt, struct formula *formula, uint64_t timeout_ms)
{
    int result = smt->pid || smt->is_missing ? 0 : start(smt);
    if (result < 0 || !smt->pid)
        return result ?: OUTCOME_UNKNOWN;
    uint64_t outcome;
    if (!ask(smt, formula, timeout_ms, &outcome)) {
        smt_finish(smt);
        return OUTCOME_TIMED_OUT;
    }
    if (outcome == OUTCOME_SOLVED)
        undo_needless_changes(formula);
    return (int)outcome;
}
