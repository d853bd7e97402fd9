/* From the target's options to a process that waits at its entry point. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/shared_memory.h"
#include "forkserver/executable.h"
#include "forkserver/loop.h"
#include "forkserver/session.h"
#include "image/dynamic.h"

/* afl-fuzz gives up after 10 seconds, and its message says less. */
#define SLOW_START (5 * SECOND)
#define LONGEST_START (120 * SECOND)

const char *launch_entry(const struct runner *runner)
{
    return runner->target.persistent ?: runner->target.entry;
}

static const char *entry_option(const struct runner *runner)
{
    return runner->target.persistent ? "--persistent" : "--entry";
}

static int plan_probes(struct runner *runner)
{
    struct probe_plan *plan = &runner->context.plan;
    const struct target *target = &runner->target;
    struct probe_site entry = {PROBE_ENTRY}, end = {PROBE_EXIT};
    int result = probe_plan_add(plan, entry_option(runner), launch_entry(runner), entry);
    vec_each (location, &target->exits)
        result = result ?: probe_plan_add(plan, "--exit", *location, end);
    return result ?: probe_plan_add(plan, "--persistent-end", target->persistent_end, end);
}

static int choose_source(struct runner *runner)
{
    enum source_kind kind = feedback_source(runner);
    int result = source_choose(kind, &runner->ops);
    /* A recording needs packets. */
    if (result == 0 && runner->options.record_folder && kind == SOURCE_AUTO &&
        runner->ops->kind == SOURCE_SOFT)
        result = source_choose(SOURCE_SOFT_PT, &runner->ops);
    if (result < 0)
        return result;
    if (runner->options.record_folder && !runner->ops->save_recording)
        return fail(ERROR_USAGE, "--source %s writes no trace to record; use soft-pt, pt or etm",
                    source_names[kind]);
    if (runner->ops->translates)
        runner->context.coverage = runner->ops->kind == SOURCE_SOFT_PT ? COVERAGE_PT
                                   : runner->options.exact             ? COVERAGE_EXACT
                                                                       : COVERAGE_MAP;
    return 0;
}

/* Without one, a side that spins only keeps the other from running. */
static bool has_spare_core(void)
{
    cpu_set_t cpus;
    char *load = NULL;
    int runnable = 0;
    if (file_read("/proc/loadavg", KIB, &load, NULL) == 0)
        sscanf(load, "%*s %*s %*s %d", &runnable);
    free(load);
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 1 &&
           runnable < sysconf(_SC_NPROCESSORS_ONLN);
}

int launch_prepare(struct runner *runner)
{
    struct target *target = &runner->target;
    if (!target->argv || !target->argv[0])
        return fail(ERROR_USAGE, "no program is given");
    if (target->map_size &&
        (target->map_size < NUMBERING_MIN_SIZE || target->map_size > NUMBERING_MAX_SIZE))
        return fail(ERROR_USAGE, "--map-size must be from %d to %d", NUMBERING_MIN_SIZE,
                    NUMBERING_MAX_SIZE);
    if (target->clock == CLOCK_KIND_DEFAULT)
        target->clock = CLOCK_KIND_FIXED;
    runner->may_spin = runner->options.single_run && has_spare_core();
    runner->null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct program_context *context = &runner->context;
    const struct module *executable = NULL;
    context->unpacked.folder = target->unpacked_folder;
    int result = module_store_create(&context->modules);
    result = result ?: scope_create(&target->scope, &context->scope) ?: plan_probes(runner);
    result = result
                 ?: executable_find(context->modules, target->argv, target->directory,
                                    &runner->path, &executable);
    result = result ?: loop_configure(target, executable, context, &runner->loop, &runner->hook);
    result = result ?: choose_source(runner) ?: feedback_prepare(runner);
    runner->loop.takes_input &= runner->options.input == RUNNER_INPUT_GIVEN;
    return result ?: launch_build_command(runner, executable) ?: channel_init(&runner->channel);
}

static bool can_load_more(const struct space *space)
{
    for (size_t i = 0; i < space_count(space); i++) {
        const struct module *module = space_at(space, i)->module;
        if (module && (dynamic_imports(module, "dlopen") || dynamic_imports(module, "dlmopen")))
            return true;
    }
    return false;
}

static bool has_code_in_scope(const struct space *space)
{
    for (size_t i = 0; i < space_count(space); i++)
        if (space_at(space, i)->in_scope)
            return true;
    return false;
}

int launch_check_found(struct runner *runner)
{
    int result =
        scope_check_matched(runner->context.scope) ?: probe_plan_check_found(&runner->context.plan);
    const struct space *space = session_root(runner)->spaces.items[0];
    if (result == 0 && !has_code_in_scope(space) && !runner->target.scope.modules.count &&
        !runner->target.scope.ranges.count)
        return fail(ERROR_USAGE,
                    "no code is in scope, so there would be no coverage; check --exclude");
    return result;
}

static int create_source(struct runner *runner, const struct space *space)
{
    int result = numbering_create(space, feedback_divide_map(runner), &runner->numbering);
    if (result < 0)
        return result;
    runner->map = runner->own_map = calloc(1, runner_map_size(runner));
    if (!runner->map)
        return fail_memory();
    channel_size_lanes(&runner->channel, runner->context.coverage, runner->numbering);
    struct source_config config = {.numbering = runner->numbering,
                                   .decoder = runner->target.decoder,
                                   .record_folder = runner->options.record_folder,
                                   .exact = runner->options.exact,
                                   .keep_tails = runner->options.last_branches,
                                   .soft_pt = runner->target.soft_pt,
                                   .channel = &runner->channel};
    return channel_add_lane(&runner->channel) ?: runner->ops->create(&config, &runner->source);
}

/* A module may also come with a program that the target starts. */
static bool can_start_programs(const struct module *executable)
{
    static const char *const names[] = {"execve",       "execv",  "execvp", "execvpe",
                                        "execl",        "execlp", "execle", "posix_spawn",
                                        "posix_spawnp", "system", "popen"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (dynamic_imports(executable, names[i]))
            return true;
    return !executable->interpreter;
}

int launch_loaded(struct runner *runner, const struct program *program, struct loop_options *loop)
{
    const struct space *space = program->spaces.items[0];
    int result = 0;
    if (!can_load_more(space) && !can_start_programs(program->executable))
        result = launch_check_found(runner);
    if (result == 0 && runner->hook)
        result = loop_find_hook(runner->hook, space, loop);
    /* A target that is started again keeps the numbering that it has announced. */
    return result ?: runner->source ? 0 : create_source(runner, space);
}

static int explain_early_end(const struct runner *runner, int status, const char *where)
{
    const char *program = runner->target.argv[0];
    if (runner->keeper.news->launch_error)
        return fail(ERROR_INPUT, "cannot run %s: %s", program,
                    strerror(runner->keeper.news->launch_error));
    if (WIFSIGNALED(status))
        return fail(ERROR_TARGET, "%s was killed by signal %d (%s) before %s", program,
                    WTERMSIG(status), strsignal(WTERMSIG(status)), where);
    return fail(ERROR_TARGET, "%s exited with status %d before %s", program, WEXITSTATUS(status),
                where);
}

static struct launch describe_launch(const struct runner *runner)
{
    const struct runner_options *options = &runner->options;
    bool is_given = options->input == RUNNER_INPUT_GIVEN;
    return (struct launch){
        .path = runner->path,
        .argv = runner->argv.items,
        .environment = runner->environment.items,
        .directory = runner->target.directory,
        .streams = {!is_given             ? -1
                    : runner->names_input ? runner->null_fd
                                          : runner->input.fd,
                    options->stdout_fd ?: runner->null_fd, options->stderr_fd ?: runner->null_fd},
        .is_detached = !options->single_run || is_given,
    };
}

int runner_run_alone(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
                     int *status)
{
    struct launch launch = describe_launch(runner);
    struct keeper keeper = {0};
    int result = input_file_write(&runner->input, input, size);
    result = result ?: keeper_init(&keeper, &launch, &runner->channel);
    if (result == 0) {
        keeper_release(&keeper);
        for (uint64_t waited = 0; waited < timeout_ms && !keeper.news->root_ended; waited++)
            usleep(1000);
        *status = keeper.news->root_ended ? keeper.news->root_status : SIGKILL;
    }
    keeper_finish(&keeper);
    return result;
}

static int start_process(struct runner *runner)
{
    const struct runner_options *options = &runner->options;
    struct launch launch = describe_launch(runner);
    launch.temporary_file = runner->input.path;
    launch.temporary_folder = runner->input.folder;
    struct tracee tracee = {0};
    int result = keeper_init(&runner->keeper, &launch, &runner->channel)
                     ?: tracee_seize(&tracee, runner->keeper.news->root, runner->keeper.news->root);
    if (result < 0)
        return result;
    keeper_release(&runner->keeper);
    result = tracee_run_to_entry(&tracee, runner->target.clock == CLOCK_KIND_FIXED);
    if (result == TRACEE_AT_ENTRY)
        result = inject_agent(runner, &tracee, options->single_run ? ROLE_SINGLE : ROLE_SERVER, 0);
    else if (result == TRACEE_FOREIGN)
        result = fail(ERROR_UNSUPPORTED, "%s starts a 32-bit program, which hwcov cannot run",
                      runner->path);
    else if (result > 0)
        result =
            explain_early_end(runner, tracee.status,
                              "its entry point; run it alone to see whether its libraries load");
    if (result < 0 && tracee.is_attached && !process_is_running(tracee.tid))
        result = fail(ERROR_TARGET, "%s was killed while hwcov entered it", runner->path);
    if (result < 0 && tracee.is_attached)
        kill(tracee.tid, SIGKILL);
    tracee_detach(&tracee, NULL);
    return result;
}

static bool has_started(const struct runner *runner)
{
    return runner->standing.server_waits || runner->standing.worker_waits ||
           session_root_ended(runner);
}

static int explain_unreached(struct runner *runner, bool has_ended)
{
    if (!launch_entry(runner))
        return explain_early_end(runner, runner->keeper.news->root_status, "its first run");
    int result = probe_plan_check_found(&runner->context.plan);
    if (result < 0)
        return result;
    if (has_ended)
        explain_early_end(runner, runner->keeper.news->root_status, "that");
    return fail(ERROR_TARGET,
                "%s %s is never reached: %s. Choose a location that the program "
                "reaches whatever its input",
                entry_option(runner), launch_entry(runner),
                has_ended ? error_message() : "the program has run for two minutes");
}

/* A program that just fits natively may then fail, which must not pass for its own fault. */
static void warn_of_memory_limit(const struct runner *runner)
{
    uint64_t limit = shared_memory_limit(RLIMIT_AS);
    uint64_t own = runner->pages.hot_bytes + program_agent_size(session_root(runner));
    if (limit != RLIM_INFINITY && !runner->options.single_run)
        log_warning_once("hwcov takes %lu MiB of the %lu MiB that the program may map; if it runs "
                         "out of memory only here, raise the limit (`ulimit -v`, afl-fuzz -m)",
                         own / MIB, limit / MIB);
}

int launch_start(struct runner *runner)
{
    service_forget_failure(runner);
    runner->standing = (struct standing){0};
    memset(runner->channel.block->mailboxes, 0, sizeof runner->channel.block->mailboxes);
    /* The program may read its input on the way to a late entry point. */
    int result =
        runner->options.input == RUNNER_INPUT_GIVEN
            ? input_file_write(&runner->input, RUNNER_PLACEHOLDER, strlen(RUNNER_PLACEHOLDER))
            : 0;
    runner->channel.block->input_watch =
        (struct input_watch){.device = runner->input.device, .inode = runner->input.inode};
    result = result ?: start_process(runner);
    uint64_t start = clock_now();
    runner->channel.block->run_time = clock_time_of_day();
    bool has_limit = !runner->options.single_run;
    result = result ?: service_until(runner, has_started, has_limit ? start + SLOW_START : 0);
    if (result == 0) {
        log_warning("%s %s is not reached after 5 seconds; the program may never get there",
                    entry_option(runner), launch_entry(runner) ?: "_start");
        result = service_until(runner, has_started, start + LONGEST_START);
    }
    if (result == 0 || (result > 0 && session_root_ended(runner)))
        return explain_unreached(runner, result > 0);
    if (result < 0)
        return result;
    runner->standing.has_other_tasks = false;
    warn_of_memory_limit(runner);
    return runner->ops->discard ? runner->ops->discard(runner->source) : 0;
}

void launch_stop(struct runner *runner)
{
    /* A process on its way through exec is reaped only once its follower has seen it die. */
    pthread_mutex_unlock(&runner->lock);
    keeper_finish(&runner->keeper);
    pthread_mutex_lock(&runner->lock);
    follow_finish(runner);
    listener_destroy(runner->listener);
    runner->listener = NULL;
    vec_each (program, &runner->programs)
        follow_drop_program(runner, *program);
    runner->programs.count = 0;
    pages_finish(&runner->pages);
}
