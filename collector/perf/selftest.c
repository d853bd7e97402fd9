#include "collector/perf/selftest.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/known_flow.h"
#include "base/error.h"
#include "collector/perf/trial.h"

#define PATTERN 0x9e3779b97f4a7c15
/* Hardware may overflow now and then, and says so. That is no fault unless it always does. */
#define ATTEMPTS 3

struct test_case {
    const char *name;
    uint64_t rounds;
    bool forks, is_killed;
    bool may_lose; /* gaps are no fault, if they are reported */
};

struct selftest {
    struct module_store *store;
    struct space *space;
    struct numbering *numbering;
    struct source *source;
    struct edge_set edges;
    uint8_t *map;
};

/* The routine alone, which needs no file: this may be the library, in any host. */
static int add_routine(struct selftest *test)
{
    const struct known_flow_labels *at = &known_flow_labels;
    struct placement code = {{at->start, at->end}, (const uint8_t *)at->start, .in_scope = true};
    return space_create(&test->space) ?: space_add(test->space, &code);
}

/* The whole program, so that a recording also explains trace from outside the routine. */
static int add_own_code(struct selftest *test)
{
    const struct known_flow_labels *at = &known_flow_labels;
    const struct module *module;
    Dl_info object;
    char path[PATH_MAX];
    if (!dladdr((const void *)at->start, &object) || !realpath("/proc/self/exe", path))
        return fail(ERROR_SYSTEM, "cannot find hwcov's own code; mount /proc");
    uintptr_t base = (uintptr_t)object.dli_fbase;
    range_list scope = {&(struct range){at->start - base, at->end - base}, 1, 1};
    int result = module_store_create(&test->store);
    result = result ?: module_store_open(test->store, path, &module);
    result = result ?: space_create(&test->space);
    return result ?: space_add_module(test->space, module, base, &scope);
}

static int selftest_init(struct selftest *test, const struct source_ops *ops,
                         const char *record_folder)
{
    int result = numbering_create(test->space, 0, &test->numbering);
    if (result != 0)
        return result;
    test->map = calloc(1, numbering_layout(test->numbering)->size);
    if (!test->map)
        return fail_memory();
    struct source_config config = {.numbering = test->numbering,
                                   .record_folder = record_folder,
                                   .exact = true,
                                   .is_trial = !record_folder};
    return ops->create(&config, &test->source);
}

static void selftest_finish(struct selftest *test)
{
    if (test->source)
        test->source->ops->destroy(test->source);
    edge_set_finish(&test->edges);
    free(test->map);
    numbering_destroy(test->numbering);
    space_destroy(test->space);
    module_store_destroy(test->store);
}

static _Noreturn void be_traced(const struct test_case *test_case, const int gate[2])
{
    char go;
    close(gate[1]);
    if (TEMP_FAILURE_RETRY(read(gate[0], &go, 1)) != 1)
        _exit(1);
    pid_t child = test_case->forks ? _Fork() : 0;
    known_flow(test_case->rounds, PATTERN);
    if (child > 0)
        waitpid(child, NULL, 0);
    if (test_case->is_killed)
        kill(getpid(), SIGKILL);
    _exit(0);
}

static int trace_once(struct selftest *test, const struct test_case *test_case,
                      struct source_output *output)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) < 0)
        return fail_errno("cannot create a pipe");
    pid_t pid = fork();
    if (pid == 0)
        be_traced(test_case, gate);
    int result = pid < 0 ? fail_errno("cannot start a process")
                         : test->source->ops->begin(test->source, pid, test->space);
    if (result == 0 && write(gate[1], "", 1) != 1)
        result = fail_errno("cannot start the traced process");
    close(gate[0]);
    close(gate[1]);
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    edge_set_clear(&test->edges);
    *output = (struct source_output){.map = test->map, .edges = &test->edges};
    return result ?: test->source->ops->end(test->source, output);
}

/* Gives the number of decisions in `total`. */
static int compare(const struct edge_set *found, const struct test_case *test_case, bool has_gaps,
                   uint64_t *total)
{
    struct known_edge known[KNOWN_FLOW_EDGES];
    known_flow_edges(&known_flow_labels, test_case->rounds, PATTERN, known);
    *total = 0;
    for (size_t i = 0; i < KNOWN_FLOW_EDGES; i++) {
        uint64_t count = 0, wanted = known[i].count * (1 + test_case->forks);
        vec_each (edge, &found->edges)
            if (edge->from.address == known[i].from && edge->to.address == known[i].to)
                count += edge->count;
        if (has_gaps ? count > wanted : count != wanted)
            return fail(ERROR_INTERNAL,
                        "the edge 0x%" PRIx64 " -> 0x%" PRIx64 " ran %" PRIu64
                        " times, but the trace says %" PRIu64,
                        known[i].from, known[i].to, wanted, count);
        *total += count;
    }
    uint64_t all = 0;
    vec_each (edge, &found->edges)
        all += edge->count;
    if (all != *total)
        return fail(ERROR_INTERNAL, "the trace has %" PRIu64 " edges that never ran", all - *total);
    return 0;
}

static int run_case(struct selftest *test, const struct test_case *test_case,
                    struct selftest_case *outcome)
{
    struct source_output output;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int result = trace_once(test, test_case, &output);
        if (result < 0)
            return result;
        outcome->gaps = trace_losses_total(&output.losses);
        if (outcome->gaps == 0 || (test_case->may_lose && !output.is_silent))
            return compare(&test->edges, test_case, outcome->gaps, &outcome->decisions);
    }
    if (output.is_silent)
        return fail(ERROR_SYSTEM,
                    "the trace unit opens, but writes no trace, as under a hypervisor "
                    "or firmware that keeps it to itself");
    return fail(ERROR_LIMIT,
                "each of %d attempts lost trace; the last had %" PRIu64 " overflows, %" PRIu64
                " truncations and %" PRIu64 " places that could not be decoded",
                ATTEMPTS, output.losses.overflows, output.losses.truncations,
                output.losses.damage + output.losses.missing_code);
}

int selftest_prove(const struct source_ops *ops)
{
    static const struct test_case test_case = {"a known routine", 10};
    struct selftest test = {0};
    int result = add_routine(&test);
    result = result ?: selftest_init(&test, ops, NULL);
    result = result ?: run_case(&test, &test_case, &(struct selftest_case){0});
    if (result < 0)
        error_set("it fails on a known routine: %s; use --source soft, or see 'hwcov doctor "
                  "--selftest'",
                  error_message());
    selftest_finish(&test);
    return result;
}

static int run_cases(struct selftest *test, const struct trial *trial, selftest_progress progress,
                     void *context)
{
    const struct test_case cases[] = {
        {"a short run", 10},
        {"a second run in the same buffer", 500},
        {"two processes", 500, .forks = true},
        {"a run that is killed", 100, .is_killed = true},
        /* A round takes three bytes of trace or more. TRBE always leaves a gap where it wraps. */
        {"more trace than the buffer holds", trial->buffer_size / 2,
         .may_lose = trial->pmu.format.protocol == TRACE_ETM},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct selftest_case outcome = {cases[i].name};
        int result = run_case(test, &cases[i], &outcome);
        if (result < 0)
            return fail(-result, "the self-test failed on %s: %s", cases[i].name, error_message());
        progress(context, &outcome);
    }
    return 0;
}

static int find_hardware(enum source_kind *kind, struct trial *trial)
{
    if (*kind != SOURCE_AUTO)
        return trial_run(*kind == SOURCE_PT ? pmu_discover_pt : pmu_discover_etm, trial);
    *kind = SOURCE_PT;
    int result = trial_run(pmu_discover_pt, trial);
    if (result != -ERROR_UNSUPPORTED)
        return result;
    *kind = SOURCE_ETM;
    result = trial_run(pmu_discover_etm, trial);
    if (result != -ERROR_UNSUPPORTED)
        return result;
    return fail(ERROR_UNSUPPORTED, "the self-test needs Intel PT or CoreSight, and this machine "
                                   "has neither; 'hwcov doctor' says why");
}

int selftest_run(enum source_kind kind, const char *record_folder, selftest_progress progress,
                 void *context)
{
    if (kind != SOURCE_AUTO && kind != SOURCE_PT && kind != SOURCE_ETM)
        return fail(ERROR_USAGE, "the self-test is for the sources pt and etm");
    struct selftest test = {0};
    struct trial trial;
    int result = find_hardware(&kind, &trial) ?: add_own_code(&test);
    result = result ?: selftest_init(&test, source_find(kind), record_folder);
    if (result == 0) {
        result = run_cases(&test, &trial, progress, context);
        char message[512];
        snprintf(message, sizeof message, "%s", error_message());
        int saved = test.source->ops->save_recording(test.source);
        if (result < 0)
            error_set("%s; %s %s", message,
                      saved < 0 ? "there is no whole recording in" : "please report it, with",
                      record_folder);
        result = result ?: saved;
    }
    selftest_finish(&test);
    return result;
}
