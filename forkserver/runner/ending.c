/* Moves the end of runs from exit() to where teardown begins, once, before the first result. */
#include "base/error.h"
#include "forkserver/runner/parts.h"
#include "forkserver/teardown/search.h"
#include "image/code.h"

static bool has_exit_auto(const struct target *target)
{
    vec_each (location, &target->exits)
        if (strcmp(*location, TARGET_EXIT_AUTO) == 0)
            return true;
    return false;
}

/* A run that ends there has no exit code, and has not freed its memory. Replays and logs of
 * comparisons lose nothing by going on to exit(). Rehearsals need the translator. */
bool runner_awaits_end(const struct runner *runner)
{
    const struct runner_options *options = &runner->options;
    const struct target *target = &runner->target;
    if (runner->has_chosen_end || !has_exit_auto(target) || target->persistent ||
        target->heap.leaks || target_crash_exit_code(target))
        return false;
    return runner->delivery.is_given && !options->single_run && !options->exact &&
           !options->logs_comparisons && !options->on_crash && !options->watches &&
           !options->record_folder && !options->labels;
}

static void describe(struct runner *runner, const struct module *executable, struct teardown found)
{
    char *place = runner->stats.teardown;
    snprintf(place, sizeof runner->stats.teardown, "%s+%#lx", executable->name, found.site);
    struct insn call = {0};
    code_decode(executable, found.site, &call);
    const char *callee = call.target ? code_callee_name(executable, call.target) : NULL;
    log_info("--exit auto ends runs at %s, with status 0: %lu frees follow that call%s%s", place,
             found.frees, callee ? " of " : "", callee ? callee : "");
}

int runner_choose_end(struct runner *runner, const void *input, size_t size)
{
    if (!runner_awaits_end(runner))
        return 0;
    runner->has_chosen_end = true;
    struct teardown found = {0};
    /* exit() is right for any program, so a search that fails costs only speed. */
    if (size && teardown_search(&runner->target, runner->options.environment,
                                runner_input_path(runner), input, size, &found) < 0)
        log_info("--exit auto ends runs in exit(): %s", error_message());
    int result = 0;
    session_lock(runner->session);
    if (found.site) {
        describe(runner, session_program(runner->session)->executable, found);
        result =
            session_add_probe(runner->session, found.site, (struct probe_site){PROBE_TEARDOWN});
    } else if (found.exit) {
        result =
            session_add_probe(runner->session, found.exit, (struct probe_site){PROBE_CLEAN_UP});
    }
    session_unlock(runner->session);
    return result;
}
