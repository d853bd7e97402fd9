#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "forkserver/process/sysroot.h"
#include "forkserver/runner/parts.h"
#include "forkserver/runner/uninit.h"
#include "probes/dictionary.h"

static int settle_target(struct target *target)
{
    if (!target->argv || !target->argv[0])
        return fail(ERROR_USAGE, "no program is given");
    if (target->map_size &&
        (target->map_size < NUMBERING_MIN_SIZE || target->map_size > NUMBERING_MAX_SIZE))
        return fail(ERROR_USAGE, "--map-size must be from %d to %d", NUMBERING_MIN_SIZE,
                    NUMBERING_MAX_SIZE);
    /* A file that stays would take the next run's random name. */
    target->has_fixed_random = target->clock == CLOCK_KIND_FIXED ||
                               (target->clock == CLOCK_KIND_DEFAULT && target->files != FILES_REAL);
    if (target->clock == CLOCK_KIND_DEFAULT)
        target->clock = CLOCK_KIND_FIXED;
    target->date = target_date(target);
    return 0;
}

static int start(struct runner *runner)
{
    struct session *session = runner->session;
    session_lock(session);
    int result = session_start(session);
    session_unlock(session);
    if (result < 0 || runner->options.single_run)
        return result;
    return policy_init(&runner->policy, runner->target.reset, session_loop(session),
                       session_obstacle(session));
}

int runner_create(const struct runner_options *options, struct runner **created)
{
    struct runner *runner = malloc(sizeof *runner);
    if (!runner)
        return fail_memory();
    *runner = (struct runner){*options, *options->target};
    runner->options.target = &runner->target;
    runner->options.skips_startup |= runner->target.start == START_KIND_AUTO;
    runner->options.skips_startup |= options->skips_server_startup && runner->target.socket;
    if (options->labels) {
        runner->target.source = SOURCE_SOFT;
        runner->target.compcov = false;
        runner->target.ijon = NULL;
        runner->target.heap.uninit = false;
    }
    bool is_given = options->input == RUNNER_INPUT_GIVEN || runner->target.socket;
    bool is_command = options->single_run && !is_given;
    if (runner->target.files == FILES_DEFAULT)
        runner->target.files = is_command ? FILES_REAL : FILES_PRIVATE;
    int result = settle_target(&runner->target);
    result = result ?: sysroot_settle(&runner->target.sysroot, runner->sysroot);
    result = result ?: uninit_settle_target(&runner->target);
    result = result ?: harness_init(&runner->harness, &runner->target, &runner->options);
    if (result == 0)
        result = delivery_init(&runner->delivery, &runner->target, is_given);
    if (result == 0)
        result = session_create(&runner->options, &runner->delivery, &runner->feedback,
                                &runner->stats, &runner->session);
    result = result ?: start(runner);
    if (result < 0)
        runner_destroy(runner);
    else
        *created = runner;
    return result;
}

void runner_destroy(struct runner *runner)
{
    if (!runner)
        return;
    session_destroy(runner->session);
    delivery_finish(&runner->delivery);
    review_finish(&runner->review);
    patch_trial_finish(&runner->patch_trial);
    free(runner->standard_input);
    harness_finish(&runner->harness);
    free(runner);
}

int runner_name_input(struct runner *runner, const char *path)
{
    if (!delivery_needs_renaming(&runner->delivery, path))
        return 0;
    session_lock(runner->session);
    session_stop(runner->session);
    int result = delivery_rename(&runner->delivery, path) ?: session_start(runner->session);
    session_unlock(runner->session);
    return result;
}

int runner_add_watch(struct runner *runner, uint64_t offset, uint32_t id)
{
    session_lock(runner->session);
    int result =
        session_add_probe(runner->session, offset, (struct probe_site){PROBE_WATCH, .id = id});
    session_unlock(runner->session);
    return result;
}

int runner_prepare(struct runner *runner, pid_t *pid)
{
    session_lock(runner->session);
    int result = session_prepare(runner->session, runner->policy.way);
    *pid = session_worker(runner->session);
    session_unlock(runner->session);
    return result;
}

/* What is loaded late can be missed only after a run. A campaign may find it later still. */
static int check_first_run(struct runner *runner)
{
    int result = session_check_found(runner->session);
    const uint8_t *map = runner->feedback.output.map;
    size_t size = numbering_layout(runner->feedback.numbering)->size;
    if (result == 0 ||
        (!runner->options.logs_comparisons && !map[0] && memcmp(map, map + 1, size - 1) == 0))
        return result;
    log_warning("after the first run, %s", error_message());
    return 0;
}

static int run_single(struct runner *runner, struct job *job)
{
    if (runner->stats.runs > 1)
        return fail(ERROR_USAGE, "this runner does only one run");
    return run_once(runner, job) ?: session_check_found(runner->session);
}

static int run_in_worker(struct runner *runner, struct job *job)
{
    int result = session_prepare(runner->session, runner->policy.way);
    result = result ?: review_note_input(runner, job->input, job->size);
    result = result ?: run_once(runner, job);
    result = result ?: repeat_until_settled(runner, job);
    result = result ?: patch_trial_settle(runner, job);
    result = result ?: review_note_result(runner, &job->attempt);
    if (job->was_repeated || runner->review.due != REVIEW_NONE)
        job->attempt.result.process_survives = false;
    if (result == 0 && runner->stats.runs == 1)
        result = check_first_run(runner);
    if (result == 0 && !runner->options.client)
        result = review_last_run(runner);
    return result;
}

/* No descriptor leads a program to the socket's input, so hwcov reads its own standard input. */
static int read_standard_input(struct runner *runner, struct job *job)
{
    free(runner->standard_input);
    runner->standard_input = NULL;
    if (isatty(STDIN_FILENO))
        log_warning_once("reading the input for --socket from the terminal; end it with Ctrl-D");
    int result = file_read_fd(STDIN_FILENO, "standard input", INPUT_CAPACITY,
                              &runner->standard_input, &job->size);
    job->input = runner->standard_input;
    return result;
}

int runner_run(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
               struct run_result *result)
{
    struct job job = {input, size, {.timeout_ms = timeout_ms}};
    bool reads_input = runner->target.socket && runner->options.input == RUNNER_INPUT_INHERITED;
    int chosen = reads_input ? read_standard_input(runner, &job) : 0;
    chosen = chosen ?: runner_choose_end(runner, job.input, job.size);
    if (chosen < 0)
        return chosen;
    if (runner->feedback.output.map == runner->feedback.own_map)
        memset(runner->feedback.own_map, 0, runner_map_size(runner));
    runner->stats.runs++;
    runner->feedback.labels.input_size = job.size;
    session_lock(runner->session);
    int outcome =
        runner->options.single_run ? run_single(runner, &job) : run_in_worker(runner, &job);
    session_unlock(runner->session);
    *result = job.attempt.result;
    /* A program may go by the size alone to see that there is nothing to read. */
    result->read_input |= size == 0;
    if (outcome == 0 && trace_losses_total(&result->losses))
        runner->stats.lost_runs++;
    return outcome;
}

int runner_review(struct runner *runner)
{
    session_lock(runner->session);
    int result = review_last_run(runner);
    session_unlock(runner->session);
    return result;
}

/* One run of the program's own code, with real time, in which the agent only redirects files. */
static int run_sheltered(const struct runner *runner, struct job *job, bool *changes_files)
{
    const struct target *given = &runner->target;
    const char *path = runner->delivery.file.path;
    struct target target = {given->argv,
                            given->directory,
                            given->sysroot,
                            .source = SOURCE_NONE,
                            .start = START_KIND_ENTRY,
                            .input_name = path ? text_base_name(path) : NULL,
                            .input_path = given->input_path,
                            .clock = CLOCK_KIND_REAL,
                            .heap = given->heap};
    target.heap.enabled = heap_is_wanted(&given->heap);
    target.heap.uninit = false;
    struct runner_options options = {&target, .single_run = true,
                                     .environment = runner->options.environment};
    if (!job->attempt.is_muted) {
        options.stdout_fd = runner->options.stdout_fd;
        options.stderr_fd = runner->options.stderr_fd;
    }
    struct runner *shelter = NULL;
    int result = runner_create(&options, &shelter);
    if (result == 0)
        result = runner_run(shelter, job->input ?: "", job->size, job->attempt.timeout_ms,
                            &job->attempt.result);
    *changes_files = result == 0 && session_has_changed_files(shelter->session);
    runner_destroy(shelter);
    return result;
}

/* Only the agent can lead a program to a sysroot, or keep it from the user's files. A silent trial
 * shows whether it changes any. */
int runner_run_alone(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
                     int *status)
{
    if (runner->target.socket)
        return fail(ERROR_UNSUPPORTED, "a program with --socket cannot run without the agent");
    struct job job = {input, size, {timeout_ms, .is_muted = true}};
    bool needs_agent = runner->target.sysroot, changes_files;
    int result = !needs_agent && runner->target.files == FILES_PRIVATE
                     ? run_sheltered(runner, &job, &needs_agent)
                     : 0;
    if (result < 0 || !needs_agent)
        return result ?: session_run_alone(runner->session, input, size, timeout_ms, status);
    job.attempt.is_muted = false;
    result = run_sheltered(runner, &job, &changes_files);
    *status = job.attempt.result.status;
    return result;
}

int runner_last_branches(struct runner *runner, pid_t tid, struct edge *edges, size_t limit)
{
    const struct feedback *feedback = &runner->feedback;
    if (!runner->options.last_branches || !feedback->ops->last_branches)
        return 0;
    session_lock(runner->session);
    int count = feedback->ops->last_branches(feedback->source, tid, edges, limit);
    session_unlock(runner->session);
    return count;
}

int runner_fill_dictionary(struct runner *runner, struct dictionary *dictionary)
{
    VEC(struct dictionary_source) sources = {0};
    const struct module *last = NULL;
    int result = 0;
    session_lock(runner->session);
    const struct program *program = session_program(runner->session);
    vec_each (region, &program->regions) {
        struct dictionary_source source = {(*region)->module, &(*region)->scope};
        if (result == 0 && source.module && source.module != last)
            result = vec_push(&sources, source);
        last = source.module;
    }
    if (result == 0)
        result = dictionary_fill(dictionary, program->executable, sources.items, sources.count);
    vec_finish(&sources);
    session_unlock(runner->session);
    return result;
}

void runner_retire(struct runner *runner)
{
    session_retire(runner->session);
}

void runner_use_map(struct runner *runner, uint8_t *map)
{
    runner->feedback.output.map = map;
}

void runner_signal(struct runner *runner, int signal)
{
    session_signal(runner->session, signal);
}

bool runner_has_exited(const struct runner *runner)
{
    return session_root_ended(runner->session);
}

void runner_warn_of_unread_input(const struct target *target)
{
    const char *way_out = "put @@ where it takes a file name, or give --input-path";
    if (target_has_placeholder(target))
        way_out = "check its arguments, and whether it needs an extension (--input-name)";
    if (target->input_path)
        way_out = "check its arguments and --input-path";
    if (target->input_path && target->files == FILES_REAL)
        way_out = "check its arguments and --input-path; if it looks through the folder first, as "
                  "make does, put any file at that path";
    if (target->socket)
        way_out =
            "check --socket, and whether it turns the peer away; `hwcov run` shows its replies";
    if (target->entry || target->persistent)
        way_out = "runs must start before it does, and it must have @@ or read standard input";
    log_warning_once("the program never read its input; %s", way_out);
}

int runner_save_recording(struct runner *runner)
{
    const struct feedback *feedback = &runner->feedback;
    return runner->options.record_folder ? feedback->ops->save_recording(feedback->source) : 0;
}

const struct numbering *runner_numbering(const struct runner *runner)
{
    return runner->feedback.numbering;
}

size_t runner_map_size(const struct runner *runner)
{
    return feedback_map_size(&runner->feedback);
}

bool runner_has_extremes(const struct runner *runner)
{
    return probe_feedback_has_extremes(&runner->feedback.probes);
}

const struct findings *runner_findings(const struct runner *runner)
{
    return runner->feedback.probes.findings;
}

const struct label_trace *runner_labels(struct runner *runner)
{
    return label_feedback_trace(&runner->feedback.labels);
}

const struct space *runner_space(const struct runner *runner)
{
    return session_program(runner->session)->spaces.items[0];
}

const struct socket_exchange *runner_exchange(const struct runner *runner)
{
    return runner->target.socket ? &runner->delivery.socket.exchange : NULL;
}

const char *runner_socket_advice(struct runner *runner)
{
    if (!runner->target.socket)
        socket_input_advise(&runner->delivery.channel->network, runner->socket_advice,
                            sizeof runner->socket_advice);
    return runner->socket_advice[0] ? runner->socket_advice : NULL;
}

const char *runner_input_path(const struct runner *runner)
{
    return runner->delivery.file.path;
}

bool runner_loops(const struct runner *runner)
{
    return runner->target.persistent != NULL;
}

enum source_kind runner_source(const struct runner *runner)
{
    return runner->feedback.ops->kind;
}

const struct runner_stats *runner_stats(struct runner *runner)
{
    static const char *const ways[] = {
        [RESET_BY_FORK] = "fork", [RESET_BY_SNAPSHOT] = "snapshot", [RESET_BY_LOOP] = "persistent"};
    runner->stats.reset = ways[runner->policy.way];
    runner->stats.why_fork = runner->policy.why_fork;
    runner->stats.why_retired = runner->policy.why_retired;
    return &runner->stats;
}
