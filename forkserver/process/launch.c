/* From the target's options to a process that waits at its entry point. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "abi/call.h"
#include "arch/labelling.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/shared_memory.h"
#include "forkserver/process/executable.h"
#include "forkserver/process/heap.h"
#include "forkserver/process/loop.h"
#include "forkserver/process/preloads.h"
#include "forkserver/process/state.h"
#include "forkserver/process/sysroot.h"
#include "forkserver/process/timeline.h"
#include "forkserver/process/vdso.h"
#include "image/dynamic.h"

/* afl-fuzz gives up after 10 seconds, and its message says less. */
#define SLOW_START (5 * SECOND)
#define LONGEST_AUTO_START (7 * SECOND)
#define LONGEST_START (120 * SECOND)

const char *launch_entry(const struct session *session)
{
    return session->target->persistent ?: session->target->entry;
}

static const char *entry_option(const struct session *session)
{
    return session->target->persistent ? "--persistent" : "--entry";
}

static int plan_if_present(struct probe_plan *plan, const char *function, struct probe_site site)
{
    int result = probe_plan_add(plan, "--exit auto", function, site);
    if (result == 0)
        plan->probes.items[plan->probes.count - 1].is_optional = true;
    return result;
}

/* Clean-up begins in exit(): handlers, destructors, and the libraries' own. runner/ending.c adds
 * what only a run can show. */
static int plan_exit(struct probe_plan *plan, const char *location)
{
    if (strcmp(location, TARGET_EXIT_AUTO) != 0)
        return probe_plan_add(plan, "--exit", location, (struct probe_site){PROBE_EXIT});
    return plan_if_present(plan, "exit", (struct probe_site){PROBE_CLEAN_UP});
}

int session_add_probe(struct session *session, uint64_t offset, struct probe_site site)
{
    char address[32];
    snprintf(address, sizeof address, "%#lx",
             session_root(session)->executable->link_base + offset);
    session->has_new_probes = true;
    return plan_if_present(&session->context.plan, address, site);
}

static int plan_probes(struct session *session)
{
    struct probe_plan *plan = &session->context.plan;
    const struct target *target = session->target;
    struct probe_site entry = {PROBE_ENTRY}, end = {PROBE_EXIT};
    int result = probe_plan_add(plan, entry_option(session), launch_entry(session), entry);
    for (const struct runner_watch *watch = session->options->watches; watch && watch->function;
         watch++) {
        struct probe_site site = {PROBE_WATCH, .id = watch->id,
                                  .traits = watch->ignores_null ? PROBE_IGNORES_NULL : 0};
        result = result ?: plan_if_present(plan, watch->function, site);
    }
    vec_each (location, &target->exits)
        result = result ?: plan_exit(plan, *location);
    return result ?: probe_plan_add(plan, "--persistent-end", target->persistent_end, end);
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

static int build_environment(struct session *session, const struct module *executable)
{
    struct environment *environment = &session->environment;
    int result = environment_init(environment, session->options->environment);
    if (result == 0 && loop_preloads(session->hook, &session->loop))
        result = environment_preload(environment, session->hook->path);
    result = result
                 ?: replace_init(&session->replacements, &session->target->replacements,
                                 &session->context, environment);
    result = result ?: heap_prepare(session, executable);
    if (result == 0 && (session->options->labels || session->target->heap.uninit) &&
        labelling_tunable())
        result = environment_append(environment, "GLIBC_TUNABLES", labelling_tunable());
    if (result == 0 && session->target->sysroot)
        result = sysroot_adapt_environment(session->target->sysroot, executable,
                                           session->context.modules, environment);
    return result ?: environment_complete(environment);
}

static int prepare_context(struct session *session, const struct module **executable)
{
    const struct target *target = session->options->target;
    struct program_context *context = &session->context;
    context->unpacked.folder = target->unpacked_folder;
    int result = module_store_create(&context->modules);
    result = result ?: scope_create(&target->scope, &context->scope);
    result = result ?: plan_probes(session);
    if (result == 0)
        result = executable_find(context->modules, target, &session->path, executable);
    if (result == 0)
        context->isa = (*executable)->isa;
    return result ?: loop_configure(target, *executable, context, &session->loop, &session->hook);
}

static bool skips_startup(const struct session *session)
{
    const struct runner_options *options = session->options;
    return (options->skips_startup && !options->exact) ||
           (options->skips_server_startup && session->target->socket);
}

static enum start_point choose_start(const struct session *session)
{
    const struct runner_options *options = session->options;
    if (launch_entry(session))
        return START_AT_PROBE;
    if (session->target->start == START_KIND_ENTRY || !session_forks(session) ||
        !session->delivery->is_given || options->record_folder)
        return START_AT_ENTRY;
    /* A server's start-up may take longer than a run is given. */
    if (options->skips_server_startup && session->target->socket)
        return START_AT_INPUT;
    /* Exact counts and a crash's last branches are of the whole run. A server's start-up is too
     * slow to repeat, so its counts are added to each run's. */
    if (options->last_branches || (options->exact && !session->target->socket))
        return START_AT_ENTRY;
    /* A trace and a log of comparisons are taken run by run, so they could not show the start-up.
     */
    bool can_show_startup = !session->context.is_traced &&
                            session->context.coverage != COVERAGE_PT && !options->logs_comparisons;
    return skips_startup(session) || can_show_startup ? START_AT_INPUT : START_AT_ENTRY;
}

int launch_prepare(struct session *session)
{
    session->service.may_spin = !session_forks(session) && has_spare_core();
    session->null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    const struct module *executable = NULL;
    int result = prepare_context(session, &executable);
    result = result ?: feedback_init(session->feedback, session->options, &session->context);
    session->start = choose_start(session);
    session->loop.takes_input &= session->delivery->is_given;
    result = result ?: build_environment(session, executable);
    return result ?: channel_init(&session->channel);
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

int session_check_found(struct session *session)
{
    int result = scope_check_matched(session->context.scope)
                     ?: probe_plan_check_found(&session->context.plan);
    result = result ?: replace_check_found(&session->replacements, session_root(session));
    result = result ?: heap_check_found(session);
    const struct space *space = session_root(session)->spaces.items[0];
    if (result == 0 && !has_code_in_scope(space) && !session->target->scope.modules.count &&
        !session->target->scope.ranges.count)
        return fail(ERROR_USAGE,
                    "no code is in scope, so there would be no coverage; check --exclude");
    return result;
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

int launch_loaded(struct session *session, const struct program *program, struct loop_options *loop)
{
    const struct space *space = program->spaces.items[0];
    int result = 0;
    if (!can_load_more(space) && !can_start_programs(program->executable))
        result = session_check_found(session);
    result = result ?: loop_attach(session->target, session->hook, program, loop);
    return result ?: feedback_start(session->feedback, space, program->isa, &session->channel);
}

static int explain_early_end(const struct session *session, int status, const char *where)
{
    const char *program = session->target->argv[0];
    if (session->keeper.news->launch_error)
        return executable_explain_refusal(session->context.modules, session->path,
                                          session->keeper.news->launch_error);
    if (WIFSIGNALED(status))
        return fail(ERROR_TARGET, "%s was killed by signal %d (%s) before %s", program,
                    WTERMSIG(status), strsignal(WTERMSIG(status)), where);
    return fail(ERROR_TARGET, "%s exited with status %d before %s", program, WEXITSTATUS(status),
                where);
}

static struct launch describe_launch(const struct session *session)
{
    const struct runner_options *options = session->options;
    /* The replies take the place of a server's output. */
    int stdout_fd = session->target->socket ? options->stderr_fd : options->stdout_fd;
    return (struct launch){
        .path = session->path,
        .argv = session->delivery->argv.items,
        .environment = session->environment.variables.items,
        .directory = session->target->directory,
        .streams = {delivery_stdin(session->delivery, session->null_fd),
                    stdout_fd ?: session->null_fd, options->stderr_fd ?: session->null_fd},
        .is_detached = session_forks(session) || options->input == RUNNER_INPUT_GIVEN,
    };
}

int session_run_alone(struct session *session, const void *input, size_t size, uint64_t timeout_ms,
                      int *status)
{
    struct launch launch = describe_launch(session);
    launch.changes_no_files = session->target->files == FILES_PRIVATE;
    struct keeper keeper = {0};
    int result = input_file_write(&session->delivery->file, input, size);
    result = result ?: keeper_init(&keeper, &launch, &session->channel);
    if (result == 0) {
        keeper_release(&keeper);
        for (uint64_t waited = 0; waited < timeout_ms && !keeper.news->root_ended; waited++)
            usleep(1000);
        *status = keeper.news->root_ended ? keeper.news->root_status : SIGKILL;
    }
    keeper_finish(&keeper);
    return result;
}

static int after_exec(void *context, struct tracee *tracee)
{
    struct session *session = context;
    if (tracee->early.is_active && tracee->vdso)
        vdso_divert_early(tracee);
    return tracee->is_descendant ? preloads_adapt(session, tracee) : 0;
}

int launch_run_to_entry(struct session *session, struct tracee *tracee)
{
    tracee->after_exec = after_exec;
    tracee->context = session;
    if (session->target->clock == CLOCK_KIND_FIXED)
        tracee->early.timeline = &session->channel.block->timeline;
    tracee->early.fixes_random = session->target->has_fixed_random;
    int result = replace_list_early(&session->replacements, tracee) ?: tracee_run_to_entry(tracee);
    early_returns_finish(&tracee->returns);
    return result;
}

static int start_process(struct session *session)
{
    struct launch launch = describe_launch(session);
    launch.temporary_folders[0] = session->delivery->file.folder.path;
    launch.temporary_folders[1] = session->files.folder.path;
    struct tracee tracee = {0};
    int result =
        keeper_init(&session->keeper, &launch, &session->channel)
            ?: tracee_seize(&tracee, session->keeper.news->root, session->keeper.news->root);
    result = result ?: sysroot_watch(&tracee, session->target->sysroot, false);
    if (result < 0)
        return result;
    keeper_release(&session->keeper);
    result = launch_run_to_entry(session, &tracee);
    if (result == TRACEE_AT_ENTRY)
        result = inject_agent(session, &tracee, session->role, 0);
    else if (result == TRACEE_FOREIGN)
        result = fail(ERROR_UNSUPPORTED,
                      "%s starts a 32-bit program, and this hwcov has no agent for those",
                      session->path);
    else if (result > 0)
        result = explain_early_end(
            session, tracee.status,
            session->target->sysroot
                ? "its entry point; `hwcov run` shows whether --sysroot lacks one of its libraries"
                : "its entry point; run it alone to see whether its libraries load");
    if (result < 0 && tracee.is_attached && !process_is_running(tracee.tid))
        result = fail(ERROR_TARGET, "%s was killed while hwcov entered it", session->path);
    if (result < 0 && tracee.is_attached)
        kill(tracee.tid, SIGKILL);
    tracee_detach(&tracee, NULL);
    return result;
}

static bool has_started(const struct session *session)
{
    return session->state.server_waits || session->state.worker_waits ||
           session_root_ended(session);
}

static int explain_unreached(struct session *session, bool has_ended)
{
    if (!launch_entry(session))
        return explain_early_end(session, session->keeper.news->root_status, "its first run");
    int result = probe_plan_check_found(&session->context.plan);
    if (result < 0)
        return result;
    if (has_ended && strcmp(launch_entry(session), CALLER_TURN) == 0)
        return explain_early_end(session, session->keeper.news->root_status,
                                 "its first call of the library; `hwcov run` shows what it says");
    if (has_ended)
        explain_early_end(session, session->keeper.news->root_status, "that");
    return fail(ERROR_TARGET,
                "%s %s is never reached: %s. Choose a location that the program "
                "reaches whatever its input",
                entry_option(session), launch_entry(session),
                has_ended ? error_message() : "the program has run for two minutes");
}

/* A program that just fits natively may then fail, which must not pass for its own fault. */
static void warn_of_memory_limit(const struct session *session)
{
    uint64_t limit = shared_memory_limit(RLIMIT_AS);
    uint64_t own = session->pages.hot_bytes + program_agent_size(session_root(session));
    if (limit != RLIM_INFINITY && session_forks(session))
        log_warning_once("hwcov takes %lu MiB of the %lu MiB that the program may map; if it runs "
                         "out of memory only here, raise the limit (`ulimit -v`, afl-fuzz -m)",
                         own / MIB, limit / MIB);
}

static int await_location(struct session *session)
{
    uint64_t start = clock_now();
    int result =
        service_until(session, has_started, session_forks(session) ? start + SLOW_START : 0);
    if (result == 0) {
        log_warning("%s %s is not reached after 5 seconds; the program may never get there",
                    entry_option(session), launch_entry(session) ?: "_start");
        result = service_until(session, has_started, start + LONGEST_START);
    }
    if (result == 0 || (result > 0 && session_root_ended(session)))
        return explain_unreached(session, result > 0);
    return MIN(result, 0);
}

/* Whatever keeps the program from its input, runs from the entry point will show it. */
static int await_input(struct session *session)
{
    if (session->target->socket)
        return serving_await_start(session);
    int result = service_until(session, has_started, clock_now() + LONGEST_AUTO_START);
    const char *obstacle = session->stats->start_obstacle;
    if (result > 0 && !session_root_ended(session)) {
        if (obstacle[0])
            log_info_once(
                "runs start at the program's %s, before it uses its input, since they could "
                "not share what that does",
                obstacle);
        return 0;
    }
    log_info_once("runs start at the entry point, since the program %s before it uses its input",
                  result == 0 ? "runs for 7 seconds" : "ends");
    session_stop(session);
    session->start = START_AT_ENTRY;
    return 1;
}

int session_start(struct session *session)
{
    static const char *const names[] = {
        [START_AT_ENTRY] = "entry", [START_AT_PROBE] = "location", [START_AT_INPUT] = "input"};
    service_forget_failure(session);
    session->state = (struct process_state){0};
    session->has_new_probes = false;
    memset(session->channel.block->mailboxes, 0, sizeof session->channel.block->mailboxes);
    timeline_launch(&session->channel.block->timeline, session->target);
    session->stats->start = names[session->start];
    int result = delivery_start(session->delivery, session->channel.block, &session->loop);
    result = result ?: file_store_start(&session->files, &session->channel.block->files);
    result = result ?: start_process(session);
    if (result < 0)
        return result;
    bool is_auto = session->start == START_AT_INPUT;
    result = is_auto ? await_input(session) : await_location(session);
    if (result != 0)
        return result < 0 ? result : session_start(session);
    session->state.has_children = false;
    warn_of_memory_limit(session);
    return feedback_reach_start(session->feedback, &session->programs,
                                is_auto && !skips_startup(session));
}

void session_stop(struct session *session)
{
    /* A process on its way through exec is reaped only once its follower has seen it die. */
    pthread_mutex_unlock(&session->lock);
    keeper_finish(&session->keeper);
    pthread_mutex_lock(&session->lock);
    follow_finish(session);
    listener_destroy(session->listener);
    session->listener = NULL;
    vec_each (program, &session->programs)
        follow_drop_program(session, *program);
    session->programs.count = 0;
    pages_finish(&session->pages);
}
