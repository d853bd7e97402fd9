/* A client starts each run with a word on the request pipe, and expects a pid and then a wait
 * status. With a futex, one request covers all the runs that one process survives.
 *
 * - The client's time limit runs from the pid to the status. Reviews and the next fork therefore
 *   happen outside that span.
 * - It ends a late run by killing that pid. The kill may land after the run, so a worker that may
 *   have been aimed at gets no further input.
 * - It takes any signal but its own for a crash, and an empty map for an uninstrumented program.
 *
 * The input that first reaches new code waits for its translation, so hwcov's limit is put off
 * by twice that wait, up to 3 seconds. The client's is put off only by what is translated at the
 * beginning of the run, and not with a futex. The CmpLog server does each run before it reports
 * the pid, as that limit is made for plain runs; a run of more than a second is done again under
 * it. */
#include "forkserver/afl/server.h"

#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/futex.h"
#include "base/text.h"
#include "forkserver/afl/cmplog.h"
#include "forkserver/afl/handshake.h"
#include "forkserver/afl/input.h"
#include "forkserver/afl/screening.h"
#include "forkserver/afl/status.h"
#include "forkserver/contest/contest.h"
#include "forkserver/feedback/probes.h"
#include "forkserver/input/history.h"
#include "probes/dictionary.h"

enum futex_state {
    FUTEX_IDLE,
    FUTEX_RUN,
    FUTEX_DONE,
    FUTEX_EXITED
};

enum {
    EARLY_RUN_MS = 1000,
    GUESSED_LIMIT_MS = 100,
    CHECKED_SLOWDOWN = 10,
    RUNS_TO_READ = 64, /* for the program to show that it reads its input */
};

struct server {
    struct afl_client *client;
    struct target target;
    struct runner_options options;
    struct runner *runner;
    struct contest *contest; /* until --source auto has made its choice */
    VEC(uint8_t) end_input;  /* by which --exit auto has chosen */
    struct afl_terms terms;
    struct afl_input input;
    struct runner_client timekeeper;
    char *unconfirmed_folder;
    uint64_t status_due;
    pid_t unsent_pid;
    uint64_t pid_time;                 /* when the client got the last one */
    uint64_t status_time, status_runs; /* when it was last written */
    struct dictionary dictionary;
    struct cmplog_map cmplog;
    struct milestones milestones;
    bool screens;
    struct screening screening;
    bool runs_early, has_read_input;
};

/* The client needs the pid only to kill a run that hangs. Sent together with the status, it wakes
 * the client once and not twice, which is a tenth of a short run. */
static void send_pid(void *context)
{
    struct server *server = context;
    if (!server->unsent_pid)
        return;
    server->pid_time = clock_now();
    afl_send(server->unsent_pid);
    server->unsent_pid = 0;
}

/* By futex it says so first. Otherwise it needs the pid, and its time limit runs from then. */
static bool may_have_killed(void *context)
{
    const struct server *server = context;
    if (server->terms.futex)
        return __atomic_load_n(server->client->futex, __ATOMIC_ACQUIRE) == FUTEX_EXITED;
    uint64_t waited_ms = (clock_now() - server->pid_time) / MILLISECOND;
    return !server->unsent_pid && waited_ms + 1 >= afl_client_time_limit_ms(server->client);
}

/* Its clock starts with the pid. */
static bool allows(void *context, uint64_t duration)
{
    const struct server *server = context;
    return server->unsent_pid || server->runs_early ||
           duration / MILLISECOND < (afl_client_time_limit_ms(server->client) ?: GUESSED_LIMIT_MS);
}

static bool send_status(struct server *server, int status)
{
    const int32_t words[] = {server->unsent_pid, status};
    size_t skipped = server->unsent_pid ? 0 : 1;
    server->unsent_pid = 0;
    return file_write_all(AFL_STATUS_FD, words + skipped, sizeof words - skipped * sizeof *words);
}

size_t afl_largest_default_map(void)
{
    return NUMBERING_DEFAULT_LIMIT + FEEDBACK_MAX_SIZE;
}

static void fit_target_to_client(struct server *server)
{
    const struct afl_client *client = server->client;
    size_t limit = afl_client_map_limit(client);
    /* What CmpLog runs is checked by the main server too. */
    if (client->cmplog.memory)
        server->target.heap = (struct heap_options){0};
    if (getenv("AFL_NO_IJON"))
        server->target.ijon = NULL;
    size_t added = server->target.compcov || server->target.ijon ? FEEDBACK_MAX_SIZE : 0;
    if (limit && limit < (server->target.map_size ?: NUMBERING_DEFAULT_LIMIT + added))
        server->target.map_size = limit;
    /* The mutator hands each input over itself, so a repeat would have none. */
    if (getenv("AFL_CUSTOM_MUTATOR_LATE_SEND") && server->target.reset == RESET_AUTO &&
        !server->target.persistent)
        server->target.reset = RESET_FORK;
}

static int create_runner(struct server *server)
{
    int result = runner_create(&server->options, &server->runner);
    if (result == 0 && server->client->map.memory)
        runner_use_map(server->runner, server->client->map.memory);
    return result;
}

static int start_contest(struct server *server)
{
    enum source_kind found = runner_source(server->runner);
    if (server->options.single_run || server->options.logs_comparisons ||
        !contest_is_due(&server->target, found))
        return 0;
    uint64_t timeout_ms = MAX(afl_client_time_limit_ms(server->client), EARLY_RUN_MS);
    return contest_create(&server->options, found, timeout_ms, &server->contest);
}

static int start_screening(struct server *server)
{
    const struct afl_client *client = server->client;
    if (!server->screens || !client->output_folder || client->cmplog.memory)
        return 0;
    if (afl_input_is_known(&server->input))
        return screening_init(&server->screening, &server->options, client->output_folder);
    log_info("going on without the memory checks, as afl-fuzz hands the inputs past hwcov");
    return 0;
}

static int check_screened(struct server *server)
{
    uint64_t limit_ms = afl_client_time_limit_ms(server->client) * CHECKED_SLOWDOWN;
    return screening_check(&server->screening, MAX(limit_ms, EARLY_RUN_MS));
}

static int start_runner(struct server *server)
{
    const struct afl_client *client = server->client;
    fit_target_to_client(server);
    server->target.date = target_date(&server->target);
    server->timekeeper = (struct runner_client){
        .fd = AFL_REQUEST_FD,
        .kill_signal = client->kill_signal,
        .on_long_run = client->futex ? NULL : send_pid,
        .may_have_killed = may_have_killed,
        .allows = allows,
        .context = server,
    };
    if (client->output_folder &&
        !(server->unconfirmed_folder = text_format("%s/" HISTORY_FOLDER, client->output_folder)))
        return -ERROR_MEMORY;
    int result = client->has_pipes ? afl_input_init(&server->input, client, &server->target) : 0;
    server->target.files = server->target.files ?: FILES_PRIVATE;
    /* Without the inputs, the hardware cannot be checked. */
    server->target.prefers_soft = client->has_pipes && (!afl_input_is_known(&server->input) ||
                                                        getenv("AFL_CUSTOM_MUTATOR_LATE_SEND"));
    server->options = (struct runner_options){
        .target = &server->target,
        .input = afl_input_is_known(&server->input) ? RUNNER_INPUT_GIVEN : RUNNER_INPUT_INHERITED,
        .single_run = !client->has_pipes,
        .logs_comparisons = client->cmplog.memory != NULL,
        .skips_startup = client->output_folder != NULL,
        .folds_extremes = !client->speaks_new_protocol,
        .unconfirmed_folder = server->unconfirmed_folder ?: HISTORY_FOLDER,
        .stdout_fd = STDOUT_FILENO,
        .stderr_fd = STDERR_FILENO,
        .environment = client->environment.items,
        .client = client->has_pipes ? &server->timekeeper : NULL,
    };
    if (result == 0 && client->cmplog.memory)
        result = cmplog_map_init(&server->cmplog, client->cmplog.memory, client->cmplog.size);
    if (result == 0 && client->output_folder && client->has_pipes)
        result =
            milestones_init(&server->milestones, client->output_folder, !client->cmplog.memory);
    server->runs_early = client->cmplog.memory != NULL;
    result = result ?: create_runner(server);
    result = result ?: start_screening(server);
    return result ?: start_contest(server);
}

static int take_input(struct server *server, const uint8_t **input, size_t *size)
{
    if (!server->terms.shared_input)
        return afl_input_is_known(&server->input) ? afl_input_read(&server->input, input, size) : 0;
    *input = afl_input_shared(&server->client->input, size);
    return 0;
}

static void note_reading(struct server *server, const struct run_result *outcome, size_t size)
{
    server->has_read_input |= outcome->read_input && (size || !afl_input_is_known(&server->input));
    if (!server->has_read_input && runner_stats(server->runner)->runs == RUNS_TO_READ)
        runner_warn_of_unread_input(&server->target);
}

static int run(struct server *server, uint64_t timeout_ms, struct run_result *outcome)
{
    size_t size = 0;
    const uint8_t *input = NULL;
    int result = take_input(server, &input, &size)
                     ?: runner_run(server->runner, input, size, timeout_ms, outcome);
    if (result < 0)
        return result;
    note_reading(server, outcome, size);
    /* Every later run would fare the same. */
    if (outcome->out_of_memory && runner_stats(server->runner)->runs == 1)
        return fail(ERROR_LIMIT, "the first run was stopped: %s",
                    runner_stats(server->runner)->why_abandoned);
    /* A client takes any kill but its own for a crash. */
    if (outcome->timed_out)
        outcome->status = 0;
    /* It knows of no exit code but the one in its own variable. */
    if (target_exit_is_crash(&server->target, outcome->status) &&
        !target_exit_is_crash(&(struct target){0}, outcome->status)) {
        outcome->status = SIGABRT;
        outcome->process_survives = false;
    }
    if (server->client->cmplog.memory && !outcome->timed_out)
        cmplog_map_write(&server->cmplog, runner_findings(server->runner), input, size,
                         &server->milestones);
    /* An empty map means "not instrumented" to the client. */
    if (server->client->map.memory)
        server->client->map.memory[0] = 1;
    if (trace_losses_total(&outcome->losses))
        log_warning_once(
            "a run has lost trace, so its map is incomplete; hwcov-status.json counts such runs");
    if (outcome->timed_out || WIFSIGNALED(outcome->status) ||
        target_exit_is_crash(&server->target, outcome->status))
        return 0;
    result = screening_look(&server->screening, outcome->map, runner_map_size(server->runner),
                            input, size);
    if (result < 0 || server->client->cmplog.memory || !server->client->map.memory)
        return result;
    return milestones_mark(&server->milestones, input, size, server->client->map.memory,
                           numbering_layout(runner_numbering(server->runner))->size);
}

static void update_status(struct server *server)
{
    const struct afl_client *client = server->client;
    if (!client->output_folder || client->cmplog.memory || clock_now() < server->status_due)
        return;
    uint64_t now = clock_now(), runs = runner_stats(server->runner)->runs;
    uint64_t speed = (runs - server->status_runs) * SECOND / (now - server->status_time);
    afl_status_write(client->output_folder, server->runner, speed, server->target.date,
                     server->screening.runs);
    server->status_time = now;
    server->status_runs = runs;
    server->status_due = now + SECOND;
}

/* Tells the client that the run is over, and waits for the next. False if there is to be none. */
static bool hand_back_by_futex(uint32_t *futex)
{
    uint32_t state = __atomic_load_n(futex, __ATOMIC_RELAXED);
    if (state == FUTEX_EXITED || !__atomic_compare_exchange_n(futex, &state, FUTEX_DONE, false,
                                                              __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        return false;
    futex_wake(futex);
    for (bool has_slept = false; (state = __atomic_load_n(futex, __ATOMIC_ACQUIRE)) == FUTEX_DONE;
         has_slept = true) {
        if (has_slept && poll(&(struct pollfd){AFL_REQUEST_FD, POLLIN}, 1, 0) > 0)
            return false;
        futex_wait(futex, FUTEX_DONE, SECOND);
    }
    return state == FUTEX_RUN;
}

/* The maps of both sources are alike, so the client need not know. */
static int change_to_soft(struct server *server)
{
    runner_destroy(server->runner);
    server->runner = NULL;
    server->target.prefers_soft = true;
    server->status_runs = server->status_due = 0;
    int result = create_runner(server);
    if (result == 0 && runner_map_size(server->runner) != server->terms.map_size)
        return fail(ERROR_INTERNAL, "the map has changed its size; give --source soft");
    if (result == 0 && server->end_input.count)
        result =
            runner_choose_end(server->runner, server->end_input.items, server->end_input.count);
    return result;
}

static int choose_source(struct server *server, const uint8_t *input, size_t size)
{
    if (!server->contest || !contest_try(server->contest, NULL, input, size))
        return 0;
    struct contest_verdict verdict;
    contest_decide(server->contest, &verdict);
    contest_destroy(server->contest);
    server->contest = NULL;
    return contest_chose_soft(&verdict) ? change_to_soft(server) : 0;
}

static int choose_end(struct server *server, const uint8_t *input, size_t size)
{
    if (!runner_awaits_end(server->runner))
        return 0;
    if (server->contest && size) {
        if (vec_reserve(&server->end_input, size) < 0)
            return -ERROR_MEMORY;
        memcpy(server->end_input.items, input, size);
        server->end_input.count = size;
    }
    return runner_choose_end(server->runner, input, size);
}

/* Before the client gets the pid of a run, and so before its clock runs. */
static int make_choices(struct server *server)
{
    size_t size = 0;
    const uint8_t *input = NULL;
    if (!server->contest && !runner_awaits_end(server->runner))
        return 0;
    int result = take_input(server, &input, &size);
    result = result ?: choose_source(server, input, size);
    return result ?: choose_end(server, input, size);
}

/* From one request on the pipe to its status: one run, or by futex as many as one process does.
 * Gives 1 if the client is still there. */
static int serve_request(struct server *server)
{
    uint32_t *futex = server->terms.futex ? server->client->futex : NULL;
    pid_t pid, next;
    int result = make_choices(server) ?: runner_prepare(server->runner, &pid);
    if (result < 0)
        return result;
    if (futex)
        __atomic_store_n(futex, FUTEX_IDLE, __ATOMIC_RELEASE);
    server->unsent_pid = pid;
    if (server->client->futex)
        send_pid(server);
    struct run_result outcome;
    while ((result = run(server, 0, &outcome)) == 0) {
        update_status(server);
        /* The futex has no way to tell a status. */
        if (!futex || server->contest || server->screening.is_due || !outcome.process_survives ||
            target_exit_is_crash(&server->target, outcome.status) ||
            (result = runner_prepare(server->runner, &next)) < 0 || next != pid)
            break;
        if (!hand_back_by_futex(futex)) {
            /* The client is about to kill it, which must not hit a later run. */
            runner_retire(server->runner);
            outcome.status = SIGKILL;
            break;
        }
    }
    /* Before the status if the client has no clock running, since it may stop at a crash. */
    if (result == 0 && server->unsent_pid)
        result = runner_review(server->runner);
    if (result < 0 || !send_status(server, outcome.status))
        return MIN(result, 0);
    if (futex) {
        __atomic_store_n(futex, FUTEX_EXITED, __ATOMIC_RELEASE);
        futex_wake(futex);
    }
    /* The next process gets ready while the client reads the map. */
    result = runner_review(server->runner) ?: check_screened(server);
    result = result ?: runner_prepare(server->runner, &next);
    return result < 0 ? result : 1;
}

/* The client's time limit is made for plain runs, and starts when it gets the pid. So a CmpLog run
 * comes before that. One that takes long even so is left to the client's own limit. */
static int serve_early(struct server *server)
{
    struct run_result outcome;
    pid_t pid;
    int result = run(server, EARLY_RUN_MS, &outcome) ?: runner_review(server->runner);
    result = result ?: runner_prepare(server->runner, &pid);
    if (result < 0)
        return result;
    if (!outcome.timed_out)
        return afl_send(pid) && afl_send(outcome.status);
    server->runs_early = false;
    return serve_request(server);
}

static int make_dictionary(struct server *server)
{
    return server->client->cmplog.memory || getenv("AFL_NO_AUTODICT")
               ? 0
               : runner_fill_dictionary(server->runner, &server->dictionary);
}

static bool agree_on_terms(struct server *server)
{
    const struct afl_client *client = server->client;
    bool wants_shared = server->input.may_be_shared;
    server->terms = (struct afl_terms){
        .map_size = runner_map_size(server->runner),
        .shared_input = wants_shared && !client->cmplog.memory,
        .futex = client->futex != NULL,
        .ijon = runner_has_extremes(server->runner),
        .dictionary = server->dictionary.records.items,
        .dictionary_size = server->dictionary.records.count,
    };
    if (!afl_handshake(client, &server->terms))
        return false;
    /* The CmpLog server has no say: it gets inputs the way that the main one chose. */
    server->terms.shared_input |= wants_shared && client->cmplog.memory;
    return true;
}

static int serve_pipes(struct server *server)
{
    if (!agree_on_terms(server))
        return 0;
    uint32_t was_killed = 0;
    int result = 1;
    for (bool asked = server->terms.has_request; result > 0 && (asked || afl_receive(&was_killed));
         asked = false) {
        /* The kill may have come just too late to show in that run. */
        if (was_killed)
            runner_retire(server->runner);
        server->runs_early |= was_killed && server->client->cmplog.memory;
        result = server->runs_early ? serve_early(server) : serve_request(server);
    }
    server->status_due = 0;
    if (result >= 0)
        update_status(server);
    return MIN(result, 0);
}

int afl_serve(struct afl_client *client, const struct target *target, bool screens, int *status)
{
    struct server server = {client, *target, .screens = screens};
    struct run_result outcome = {0};
    int result = start_runner(&server);
    if (result == 0 && client->has_pipes)
        result = make_dictionary(&server) ?: serve_pipes(&server);
    else if (result == 0)
        result = run(&server, 0, &outcome);
    *status = outcome.status;
    screening_finish(&server.screening);
    contest_destroy(server.contest);
    vec_finish(&server.end_input);
    runner_destroy(server.runner);
    afl_input_finish(&server.input);
    dictionary_finish(&server.dictionary);
    cmplog_map_finish(&server.cmplog);
    milestones_finish(&server.milestones);
    free(server.unconfirmed_folder);
    return result;
}
