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

enum {
    TIME_LIMIT_MS = 5000,
    WARM_RUNS = 3,
    MOST_RUNS = 1000,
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

/* Which slots were hit, and which of them changed from run to run. */
struct map_stability {
    size_t size;
    uint8_t *first, *changed;
};

static int run_once(const struct setup *setup, struct run_result *result)
{
    if (ftruncate(setup->output, 0) < 0 || lseek(setup->output, 0, SEEK_SET) < 0)
        return fail_errno("cannot keep the program's output");
    return runner_run(setup->runner, setup->input, setup->size, TIME_LIMIT_MS, result);
}

/* The input's name is new for each runner, so it is left out. */
static uint64_t hash_output(const struct setup *setup)
{
    struct file_view view;
    if (file_view_init_fd(&view, setup->output, "the output") < 0)
        return 0;
    const char *name = runner_input_path(setup->runner);
    const uint8_t *rest = view.bytes, *found;
    size_t size = view.size;
    uint64_t hash = 0;
    while (name && size && (found = memmem(rest, size, name, strlen(name)))) {
        hash = XXH3_64bits_withSeed(rest, found - rest, hash);
        size -= found + strlen(name) - rest;
        rest = found + strlen(name);
    }
    hash = XXH3_64bits_withSeed(rest, size, hash);
    file_view_finish(&view);
    return hash;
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
                   struct checkup_trial *trial)
{
    struct run_result run = {0};
    uint64_t runs = 0, timed = 0, time = 0, kept = 0;
    for (; runs < MOST_RUNS && (runs <= WARM_RUNS || time < TRIAL_TIME) && !run.timed_out; runs++) {
        uint64_t start = clock_now();
        int result = run_once(setup, &run);
        if (result < 0)
            return result;
        time += runs >= WARM_RUNS ? clock_now() - start : 0;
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
        .output_hash = hash_output(setup),
    };
    note_stability(map, trial);
    return 0;
}

static int describe_scope(const struct setup *setup)
{
    struct checkup *checkup = setup->checkup;
    const struct space *space = runner_space(setup->runner);
    const struct module *last = NULL;
    checkup->start = runner_stats(setup->runner)->start;
    memcpy(checkup->start_obstacle, runner_stats(setup->runner)->start_obstacle,
           sizeof checkup->start_obstacle);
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
    if (target->persistent || target->exits.count || target->input_path ||
        trial->status != setup->checkup->fork.status)
        return 0;
    return runner_run_alone(setup->runner, setup->input, setup->size, TIME_LIMIT_MS,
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
    result = map.first ? measure(&setup, &map, trial) : fail_memory();
    if (result == 0 && trial == &setup.checkup->fork)
        result = describe_scope(&setup);
    if (result == 0 && trial == &setup.checkup->untraced)
        result = check_without_agent(&setup, trial);
    free(map.first);
    runner_destroy(setup.runner);
    return result;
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
    setup.target.reset = setup.target.persistent ? setup.wanted_reset : RESET_SNAPSHOT;
    if (try_target(setup, &checkup->snapshot) < 0)
        checkup->no_snapshot = strdup(error_message());
    if (!checkup->snapshot.keeps_process)
        setup.target.reset = RESET_FORK;
    if (!setup.target.persistent)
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
    if (result == 0 && !checkup->fork.read_input)
        runner_warn_of_unread_input(target);
    if (result == 0 && !checkup->fork.timed_out)
        try_other_ways(setup);
    close(setup.output);
    return result;
}

void checkup_finish(struct checkup *checkup)
{
    text_list_free(&checkup->modules);
    free(checkup->no_snapshot);
    free(checkup->later_entry);
}

bool checkup_agree(const struct checkup_trial *a, const struct checkup_trial *b, bool maps)
{
    return a->status == b->status && a->output_hash == b->output_hash &&
           (!maps || a->map_hash == b->map_hash);
}
