#include "forkserver/runner.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "forkserver/input_name.h"
#include "forkserver/session.h"

int runner_create(const struct runner_options *options, struct runner **created)
{
    struct runner *runner = calloc(1, sizeof *runner);
    if (!runner)
        return fail_memory();
    runner->options = *options;
    runner->target = *options->target;
    pthread_mutex_init(&runner->lock, NULL);
    pthread_cond_init(&runner->followers_done, NULL);
    pthread_mutex_lock(&runner->lock);
    int result = launch_prepare(runner) ?: launch_start(runner) ?: policy_init(runner);
    pthread_mutex_unlock(&runner->lock);
    if (result < 0) {
        runner_destroy(runner);
        return result;
    }
    *created = runner;
    return 0;
}

void runner_destroy(struct runner *runner)
{
    if (!runner)
        return;
    pthread_mutex_lock(&runner->lock);
    launch_stop(runner);
    pthread_mutex_unlock(&runner->lock);
    if (runner->source)
        runner->ops->destroy(runner->source);
    channel_finish(&runner->channel);
    numbering_destroy(runner->numbering);
    feedback_finish(&runner->feedback);
    comparison_list_finish(&runner->context.comparisons);
    probe_plan_finish(&runner->context.plan);
    scope_destroy(runner->context.scope);
    unpacked_finish(&runner->context.unpacked);
    module_store_destroy(runner->context.modules);
    input_file_finish(&runner->input);
    review_finish(&runner->review);
    edge_set_finish(&runner->edges);
    edge_set_finish(&runner->arrivals);
    edge_set_finish(&runner->stops);
    vec_each (text, &runner->strings)
        free(*text);
    vec_finish(&runner->strings);
    vec_finish(&runner->argv);
    vec_finish(&runner->environment);
    vec_finish(&runner->programs);
    if (runner->null_fd > 0)
        close(runner->null_fd);
    if (runner->heap_library_fd > 0)
        close(runner->heap_library_fd);
    pthread_cond_destroy(&runner->followers_done);
    pthread_mutex_destroy(&runner->lock);
    service_forget_failure(runner);
    free(runner->own_map);
    free(runner->path);
    free(runner->input_path);
    free(runner);
}

int session_deliver(struct runner *runner, const void *input, size_t size, bool again)
{
    struct channel_block *block = runner->channel.block;
    if (runner->loop.takes_input) {
        if (size > INPUT_CAPACITY)
            return fail(ERROR_LIMIT, "--input-args and --hook take inputs of up to %d bytes",
                        INPUT_CAPACITY);
        if (size)
            memcpy(block->input, input, size);
        block->input_size = size;
        if (runner->loop.data_argument)
            return 0;
    }
    if (runner->options.input == RUNNER_INPUT_GIVEN)
        return input_file_write(&runner->input, input, size);
    if (again)
        lseek(STDIN_FILENO, 0, SEEK_SET);
    return 0;
}

int runner_name_input(struct runner *runner, const char *path)
{
    const struct target *target = &runner->target;
    char name[INPUT_NAME_SIZE];
    snprintf(name, sizeof name, INPUT_STEM "%s", input_extension(path));
    if (target->input_name || target->input_path || !runner->input.path ||
        strcmp(text_base_name(runner->input.path), name) == 0)
        return 0;
    pthread_mutex_lock(&runner->lock);
    launch_stop(runner);
    int result = input_file_rename(&runner->input, name) ?: launch_build_arguments(runner);
    result = result ?: launch_start(runner);
    pthread_mutex_unlock(&runner->lock);
    return result;
}

int runner_prepare(struct runner *runner, pid_t *pid)
{
    pthread_mutex_lock(&runner->lock);
    int result = attempt_prepare(runner, false);
    *pid = runner->standing.worker;
    pthread_mutex_unlock(&runner->lock);
    return result;
}

/* What is loaded late can be missed only after a run. A campaign may find it later still. */
static int check_first_run(struct runner *runner)
{
    int result = launch_check_found(runner);
    const uint8_t *map = runner->map;
    size_t size = numbering_layout(runner->numbering)->size;
    if (result == 0 || runner->options.single_run ||
        (!runner->options.logs_comparisons && !map[0] && memcmp(map, map + 1, size - 1) == 0))
        return result;
    log_warning("after the first run, %s", error_message());
    return 0;
}

int runner_run(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
               struct run_result *result)
{
    pthread_mutex_lock(&runner->lock);
    if (runner->map == runner->own_map)
        memset(runner->map, 0, runner_map_size(runner));
    int outcome = attempt_prepare(runner, false) ?: session_deliver(runner, input, size, false)
                      ?: policy_run(runner, input, size, timeout_ms, result);
    if (outcome == 0 && runner->stats.runs == 1)
        outcome = check_first_run(runner);
    if (outcome == 0 && !runner->options.client)
        outcome = review_last_run(runner);
    pthread_mutex_unlock(&runner->lock);
    return outcome;
}

int runner_review(struct runner *runner)
{
    pthread_mutex_lock(&runner->lock);
    int result = review_last_run(runner);
    pthread_mutex_unlock(&runner->lock);
    return result;
}

int runner_last_branches(struct runner *runner, pid_t tid, struct edge *edges, size_t limit)
{
    if (!runner->options.last_branches || !runner->ops->last_branches)
        return 0;
    pthread_mutex_lock(&runner->lock);
    int count = runner->ops->last_branches(runner->source, tid, edges, limit);
    pthread_mutex_unlock(&runner->lock);
    return count;
}

void runner_retire(struct runner *runner)
{
    runner->standing.is_suspect = true;
}

void runner_use_map(struct runner *runner, uint8_t *map)
{
    runner->map = map;
}

void runner_signal(struct runner *runner, int signal)
{
    if (!runner->keeper.news)
        return;
    if (!session_root_ended(runner)) {
        pid_t pid = runner->standing.worker ?: runner->keeper.news->root;
        kill(pid, signal);
        /* The news of its end may be on its way. */
        if (runner->options.single_run && !process_is_running(pid))
            keeper_signal_strays(&runner->keeper, signal);
        return;
    }
    /* Daemons get one chance to end by themselves. */
    runner->stops_waiting = runner->was_signalled;
    runner->was_signalled = true;
    keeper_signal_strays(&runner->keeper, signal);
    channel_ring(&runner->channel);
}

bool runner_has_exited(const struct runner *runner)
{
    return session_root_ended(runner);
}

void runner_warn_of_unread_input(const struct target *target)
{
    const char *way_out = "put @@ where it takes a file name, or give --input-path";
    for (const char *const *word = target->argv; *word; word++)
        if (strstr(*word, "@@"))
            way_out = "check its arguments, and whether it needs an extension (--input-name)";
    if (target->input_path)
        way_out = "check its arguments and --input-path";
    if (target->entry || target->persistent)
        way_out = "runs must start before it does, and it must have @@ or read standard input";
    log_warning_once("the program never read its input; %s", way_out);
}

int runner_save_recording(struct runner *runner)
{
    return runner->options.record_folder ? runner->ops->save_recording(runner->source) : 0;
}

const struct numbering *runner_numbering(const struct runner *runner)
{
    return runner->numbering;
}

const struct space *runner_space(const struct runner *runner)
{
    return session_root(runner)->spaces.items[0];
}

const char *runner_input_path(const struct runner *runner)
{
    return runner->input.path;
}

enum source_kind runner_source(const struct runner *runner)
{
    return runner->ops->kind;
}

const struct runner_stats *runner_stats(struct runner *runner)
{
    const struct loop_options *loop = &runner->loop;
    runner->stats.reset = !runner->policy.resets                    ? "fork"
                          : loop->enabled && !loop->restores_memory ? "persistent"
                                                                    : "snapshot";
    return &runner->stats;
}
