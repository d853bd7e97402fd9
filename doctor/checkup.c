/* A run in a fresh fork is the reference, since it has no earlier run to depend on. The other ways
 * (untraced, snapshot, a later entry point) are compared with it; one that fails is a finding, and
 * no error. The first runs of each way are not timed, as they translate code and fault pages in. */
#include "doctor/checkup.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "forkserver/stack/unwind.h"
#include "image/symbols.h"

#define TRIAL_TIME (300 * MILLISECOND)
#define KEPT_OUTPUT (256 * MIB)

enum {
    WARM_RUNS = 3,
    MOST_RUNS = 1000,
    EXACT_RUNS = 20, /* to see a difference again */
    STACK_DEPTH = 64
};

struct setup {
    struct checkup *checkup;
    struct target target;
    const void *input;
    size_t size;
    int output;
    struct runner *runner;
    enum reset_kind wanted_reset;
};

static const char *const in_turn[] = {"the first run", "a later run"};

/* Which slots were hit, and which of them changed from run to run. */
struct map_stability {
    size_t size;
    uint8_t *first, *changed;
};

static int run_once(const struct setup *setup, struct run_result *result)
{
    if (ftruncate(setup->output, 0) < 0 || lseek(setup->output, 0, SEEK_SET) < 0)
        return fail_errno("cannot keep the program's output");
    return runner_run(setup->runner, setup->input, setup->size, CHECKUP_TIME_LIMIT_MS, result);
}

static int append(run_output *output, const void *bytes, size_t size)
{
    int result = vec_reserve(output, output->count + size);
    if (result == 0 && size)
        memcpy(output->items + output->count, bytes, size);
    output->count += result == 0 ? size : 0;
    return result;
}

/* The input's name is new for each runner, so it is left out. */
static int keep_output(const struct setup *setup, run_output *output)
{
    struct file_view view;
    int result = file_view_init_fd(&view, setup->output, "the output");
    if (result < 0)
        return result;
    const char *name = runner_input_path(setup->runner);
    const uint8_t *rest = view.bytes, *found;
    size_t size = MIN(view.size, KEPT_OUTPUT);
    output->count = 0;
    while (result == 0 && name && size && (found = memmem(rest, size, name, strlen(name)))) {
        result = append(output, rest, found - rest);
        if (result == 0)
            result = append(output, "@@", 2);
        size -= found + strlen(name) - rest;
        rest = found + strlen(name);
    }
    if (result == 0)
        result = append(output, rest, size);
    file_view_finish(&view);
    return result;
}

static int compare_results(const struct checkup_trial *a, const struct checkup_trial *b,
                           const char *const names[2], text_list *lines)
{
    int result = differences_in_status((int[]){a->status, b->status}, names, lines);
    if (result < 0)
        return result;
    return differences_in_output((const run_output *[]){&a->output, &b->output}, names, lines);
}

static void note_stability(const struct map_stability *map, struct checkup_trial *trial)
{
    size_t hit = 0, changed = 0;
    for (size_t i = 0; i < map->size; i++) {
        trial->slots += map->first[i] != 0;
        hit += map->first[i] || map->changed[i];
        changed += map->changed[i] != 0;
    }
    trial->stability = hit ? 1 - (double)changed / (double)hit : 1;
}

static int measure(const struct setup *setup, struct map_stability *map,
                   struct checkup_trial *first, struct checkup_trial *trial)
{
    struct run_result run = {0};
    uint64_t runs = 0, timed = 0, time = 0, kept = 0;
    for (; runs < MOST_RUNS && (runs <= WARM_RUNS || time < TRIAL_TIME) && !run.timed_out; runs++) {
        uint64_t start = clock_now();
        int result = run_once(setup, &run);
        time += runs >= WARM_RUNS ? clock_now() - start : 0;
        if (result == 0 && !runs)
            result = keep_output(setup, &first->output);
        if (result < 0)
            return result;
        first->status = runs ? first->status : run.status;
        timed += runs >= WARM_RUNS;
        kept += run.process_survives;
        if (!runs)
            memcpy(map->first, run.map, map->size);
        for (size_t i = 0; i < map->size; i++)
            map->changed[i] |= map->first[i] ^ run.map[i];
    }
    *trial = (struct checkup_trial){
        .was_tried = true,
        .status = run.status,
        .timed_out = run.timed_out,
        .read_input = run.read_input,
        .runs_per_second = time ? 1e9 * (double)timed / (double)time : 0,
        .lost_runs = runner_stats(setup->runner)->lost_runs,
        .keeps_process = kept > runs / 2,
        .map_hash = XXH3_64bits(run.map, map->size),
        .first_map_hash = XXH3_64bits(map->first, map->size),
    };
    note_stability(map, trial);
    int result = keep_output(setup, &trial->output);
    return result < 0 ? result : compare_results(first, trial, in_turn, &trial->variation);
}

static int describe_scope(const struct setup *setup)
{
    struct checkup *checkup = setup->checkup;
    const struct space *space = runner_space(setup->runner);
    const struct module *last = NULL;
    checkup->start = runner_stats(setup->runner)->start;
    memcpy(checkup->start_obstacle, runner_stats(setup->runner)->start_obstacle,
           sizeof checkup->start_obstacle);
    checkup->loops = runner_loops(setup->runner);
    checkup->source = runner_source(setup->runner);
    checkup->layout = *numbering_layout(runner_numbering(setup->runner));
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        if (!placement->in_scope || placement->module == last)
            continue;
        last = placement->module;
        if (text_list_adopt(&checkup->modules, strdup(last->path)) < 0)
            return -ERROR_MEMORY;
    }
    return 0;
}

/* An untraced run still has the agent in it. Only a whole run can be had without. */
static int check_without_agent(const struct setup *setup, struct checkup_trial *trial)
{
    const struct target *target = &setup->target;
    if (target->persistent || target->exits.count || target->input_path || target->socket ||
        target->replacements.count || trial->status != setup->checkup->fork.status)
        return 0;
    return runner_run_alone(setup->runner, setup->input, setup->size, CHECKUP_TIME_LIMIT_MS,
                            &trial->status);
}

static int try_target(struct setup setup, struct checkup_trial *trial)
{
    struct runner_options options = {.target = &setup.target, .stdout_fd = setup.output};
    int result = runner_create(&options, &setup.runner);
    if (result < 0)
        return result;
    struct map_stability map = {numbering_layout(runner_numbering(setup.runner))->size};
    map.first = calloc(2, map.size);
    map.changed = map.first ? map.first + map.size : NULL;
    struct checkup_trial first = {0};
    result = map.first ? measure(&setup, &map, &first, trial) : fail_memory();
    vec_finish(&first.output);
    const char *why_retired = runner_stats(setup.runner)->why_retired;
    if (why_retired && trial == &setup.checkup->snapshot)
        setup.checkup->why_retired = strdup(why_retired);
    const char *teardown = runner_stats(setup.runner)->teardown;
    if (teardown[0] && !setup.checkup->teardown)
        setup.checkup->teardown = strdup(teardown);
    const char *advice = trial->read_input ? NULL : runner_socket_advice(setup.runner);
    if (advice && trial == &setup.checkup->fork)
        setup.checkup->socket_advice = strdup(advice);
    if (result == 0 && trial == &setup.checkup->fork)
        result = describe_scope(&setup);
    if (result == 0 && trial == &setup.checkup->untraced)
        result = check_without_agent(&setup, trial);
    free(map.first);
    runner_destroy(setup.runner);
    return result;
}

static int start_exact(struct setup *setup, struct edge_set *first)
{
    struct runner_options options = {
        .target = &setup->target, .exact = true, .skips_reviews = true, .stdout_fd = setup->output};
    struct run_result run;
    int result = runner_create(&options, &setup->runner);
    if (result == 0)
        result = run_once(setup, &run);
    if (result < 0 || !run.edges)
        return result;
    vec_each (edge, &run.edges->edges)
        if (result == 0)
            result = edge_set_add(first, edge);
    return result;
}

/* A map cannot name an edge, so this runs the program again, exactly, until a run differs from the
 * first, which is in a fresh fork. */
static void find_other_edges(struct setup *setup, const char *const names[2], text_list *lines)
{
    struct edge_set first = {0};
    size_t known = lines->count;
    int result = start_exact(setup, &first);
    for (int i = 0; result == 0 && i < EXACT_RUNS && lines->count == known; i++) {
        struct run_result run;
        result = run_once(setup, &run);
        if (result == 0 && run.edges)
            result =
                differences_in_edges((const struct edge_set *[]){&first, run.edges}, names, lines);
    }
    if (result < 0)
        log_info("cannot tell which edges differ: %s", error_message());
    else if (lines->count == known)
        text_list_adopt(lines, text_format("the maps differ, but the edges of %d more runs do not",
                                           EXACT_RUNS));
    edge_set_finish(&first);
    runner_destroy(setup->runner);
    setup->runner = NULL;
}

/* Two starts of a program may differ, as where it hashes addresses. That is no fault of the reset,
 * if a fork of the same start gives the same map. */
static bool maps_agree(const struct checkup_trial *forked, const struct checkup_trial *other)
{
    return other->map_hash == forked->map_hash || other->map_hash == other->first_map_hash;
}

/* `reused` is the setup of the trial with snapshots. */
static void explain_differences(struct setup reused)
{
    static const char *const by_reset[] = {"a fork", "a snapshot"};
    static const char *const by_tracing[] = {"a traced run", "a native run"};
    struct checkup *checkup = reused.checkup;
    struct setup forked = reused;
    forked.target.reset = RESET_FORK;
    if (checkup->untraced.was_tried)
        compare_results(&checkup->fork, &checkup->untraced, by_tracing,
                        &checkup->untraced_differences);
    if (checkup->fork.stability < 1)
        find_other_edges(&forked, in_turn, &checkup->fork.variation);
    if (!checkup->snapshot.was_tried)
        return;
    compare_results(&checkup->fork, &checkup->snapshot, by_reset, &checkup->snapshot_differences);
    if (!maps_agree(&checkup->fork, &checkup->snapshot))
        find_other_edges(&reused, by_reset, &checkup->snapshot_differences);
    else if (checkup->snapshot.stability < 1)
        find_other_edges(&reused, in_turn, &checkup->snapshot.variation);
}

static char *name_function(const struct frame *frame)
{
    const struct module *module = frame->module;
    const struct symbol *symbol = symbols_at(module, frame->offset);
    struct range function = frame_function(frame);
    if (function.start == module->entry || function.end - function.start == 1)
        return NULL;
    return symbol && symbols_find(module, symbol->name) == symbol
               ? text_format("%s:%s", module->name, symbol->name)
               : text_format("%s+%#lx", module->name, function.start);
}

/* Whatever is on the stack was entered before the input was touched; the innermost, last. */
static void suggest_entry(void *context, const struct runner_crash *stop)
{
    struct checkup *checkup = context;
    struct unwinder *unwinder = NULL;
    frame_list frames = {0};
    if (stop->code == CODE_INPUT_TOUCHED && unwinder_create(&unwinder) == 0) {
        unwinder_load(unwinder, stop->space);
        unwinder_walk(unwinder, stop, STACK_DEPTH, &frames);
    }
    vec_each (frame, &frames)
        if (!checkup->later_entry && frame->in_scope)
            checkup->later_entry = name_function(frame);
    vec_finish(&frames);
    unwinder_destroy(unwinder);
}

static void try_later_entry(struct setup setup)
{
    struct checkup *checkup = setup.checkup;
    struct runner_options options = {.target = &setup.target,
                                     .single_run = true,
                                     .stops_at_input = true,
                                     .on_crash = suggest_entry,
                                     .context = checkup};
    struct run_result run;
    if (runner_create(&options, &setup.runner) == 0)
        run_once(&setup, &run);
    runner_destroy(setup.runner);
    setup.target.entry = checkup->later_entry;
    if (checkup->later_entry &&
        (try_target(setup, &checkup->later) < 0 || checkup->later.status != checkup->fork.status)) {
        free(checkup->later_entry);
        checkup->later_entry = NULL;
    }
}

/* What the start point gains, and what --exit auto would. */
static void try_other_bounds(struct setup setup)
{
    struct checkup *checkup = setup.checkup;
    struct setup whole = setup, short_end = setup;
    whole.target.start = START_KIND_ENTRY;
    short_end.target.exits = (text_list){(const char *[]){TARGET_EXIT_AUTO}, 1};
    if (!setup.target.exits.count && try_target(short_end, &checkup->without_clean_up) < 0)
        log_info("no trial of --exit auto: %s", error_message());
    if (setup.target.entry)
        return;
    if (setup.target.start == START_KIND_AUTO && try_target(whole, &checkup->from_entry) < 0)
        log_info("no trial of --start entry: %s", error_message());
    try_later_entry(setup);
}

static void try_other_ways(struct setup setup)
{
    struct checkup *checkup = setup.checkup;
    struct setup untraced = setup;
    untraced.target.source = SOURCE_NONE;
    if (try_target(untraced, &checkup->untraced) < 0)
        log_info("no comparison with an untraced run: %s", error_message());
    setup.target.reset = checkup->loops ? setup.wanted_reset : RESET_SNAPSHOT;
    if (try_target(setup, &checkup->snapshot) < 0)
        checkup->no_snapshot = strdup(error_message());
    explain_differences(setup);
    if (!checkup->snapshot.keeps_process)
        setup.target.reset = RESET_FORK;
    if (!checkup->loops && !setup.target.socket)
        try_other_bounds(setup);
}

int checkup_init(struct checkup *checkup, const struct target *target, const void *input,
                 size_t size)
{
    *checkup = (struct checkup){0};
    struct setup setup = {checkup,
                          *target,
                          input,
                          size,
                          memfd_create("output", MFD_CLOEXEC),
                          .wanted_reset = target->reset};
    if (setup.output < 0)
        return fail_errno("cannot keep the program's output");
    setup.target.reset = RESET_FORK;
    setup.target.start = target->start ?: START_KIND_AUTO;
    int result = try_target(setup, &checkup->fork);
    if (result == 0 && checkup->socket_advice)
        log_warning("the input is not read: %s", checkup->socket_advice);
    else if (result == 0 && !checkup->fork.read_input)
        runner_warn_of_unread_input(target);
    if (result == 0 && !checkup->fork.timed_out)
        try_other_ways(setup);
    close(setup.output);
    return result;
}

void checkup_finish(struct checkup *checkup)
{
    text_list_free(&checkup->modules);
    struct checkup_trial *trials[] = {&checkup->fork,       &checkup->snapshot,
                                      &checkup->untraced,   &checkup->later,
                                      &checkup->from_entry, &checkup->without_clean_up};
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        vec_finish(&trials[i]->output);
        text_list_free(&trials[i]->variation);
    }
    text_list_free(&checkup->snapshot_differences);
    text_list_free(&checkup->untraced_differences);
    free(checkup->no_snapshot);
    free(checkup->why_retired);
    free(checkup->socket_advice);
    free(checkup->teardown);
    free(checkup->later_entry);
}

bool checkup_agree(const struct checkup_trial *a, const struct checkup_trial *b, bool maps)
{
    return a->status == b->status && a->output.count == b->output.count &&
           (!a->output.count || memcmp(a->output.items, b->output.items, a->output.count) == 0) &&
           (!maps || maps_agree(a, b));
}
