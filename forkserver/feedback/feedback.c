#include "forkserver/feedback/feedback.h"

#include "base/error.h"

/* The CmpLog server needs no coverage, so it runs in the way that suits its probes. */
static enum source_kind wanted_source(const struct runner_options *options)
{
    if (!options->logs_comparisons)
        return target_source(options->target);
    return options->target->probes == PROBES_AUTO ? SOURCE_SOFT : SOURCE_NONE;
}

static int choose_source(struct feedback *feedback)
{
    bool records = feedback->options->record_folder != NULL;
    enum source_kind kind = wanted_source(feedback->options);
    int result = source_take(kind, &feedback->ops, &feedback->seat);
    /* A recording needs packets, and so does the order of branches. */
    if (result == 0 && (records || feedback->options->last_branches) && kind == SOURCE_AUTO &&
        feedback->ops->kind == SOURCE_SOFT)
        result = source_choose(SOURCE_SOFT_PT, &feedback->ops);
    if (result == 0 && records && !feedback->ops->save_recording)
        return fail(ERROR_USAGE, "--source %s writes no trace to record; use soft-pt, pt or etm",
                    source_names[kind]);
    return result;
}

static enum coverage_mode coverage_mode(const struct feedback *feedback)
{
    if (!feedback->ops->translates)
        return COVERAGE_NONE;
    if (feedback->ops->kind == SOURCE_SOFT_PT)
        return COVERAGE_PT;
    return feedback->options->exact ? COVERAGE_EXACT : COVERAGE_MAP;
}

int feedback_init(struct feedback *feedback, const struct runner_options *options,
                  struct program_context *context)
{
    *feedback = (struct feedback){options};
    int result = options->labels ? label_feedback_init(&feedback->labels) : 0;
    result = result ?: choose_source(feedback);
    if (result < 0)
        return result;
    context->coverage = coverage_mode(feedback);
    context->is_traced = !feedback->ops->translates && feedback->ops->kind != SOURCE_NONE;
    return probe_feedback_init(&feedback->probes, options, context);
}

void run_coverage_finish_sets(struct run_coverage *coverage)
{
    edge_set_finish(&coverage->edges);
    edge_set_finish(&coverage->arrivals);
    edge_set_finish(&coverage->stops);
}

static void forget_startup(struct feedback *feedback)
{
    run_coverage_finish_sets(&feedback->startup);
    free(feedback->startup.map);
    feedback->startup = (struct run_coverage){0};
}

void feedback_finish(struct feedback *feedback)
{
    if (feedback->source)
        feedback->ops->destroy(feedback->source);
    source_seat_release(&feedback->seat);
    numbering_destroy(feedback->numbering);
    probe_feedback_finish(&feedback->probes);
    label_feedback_finish(&feedback->labels);
    run_coverage_finish_sets(&feedback->output);
    free(feedback->own_map);
    forget_startup(feedback);
}

int feedback_start(struct feedback *feedback, const struct space *space, enum isa isa,
                   struct channel *channel)
{
    const struct runner_options *options = feedback->options;
    if (feedback->source)
        return 0;
    int result = numbering_create_packed(space, probe_feedback_divide_map(&feedback->probes),
                                         &feedback->numbering);
    if (result < 0)
        return result;
    numbering_share(feedback->numbering);
    feedback->output.map = feedback->own_map = calloc(1, feedback_map_size(feedback));
    if (!feedback->own_map)
        return fail_memory();
    channel_size_lanes(channel, coverage_mode(feedback), feedback->numbering, isa);
    struct source_config config = {.numbering = feedback->numbering,
                                   .decoder = options->target->decoder,
                                   .record_folder = options->record_folder,
                                   .exact = options->exact,
                                   .keep_tails = options->last_branches,
                                   .seat = feedback->seat,
                                   .soft_pt = options->target->soft_pt,
                                   .channel = channel};
    return channel_add_lane(channel) ?: feedback->ops->create(&config, &feedback->source);
}

size_t feedback_map_size(const struct feedback *feedback)
{
    return numbering_layout(feedback->numbering)->size + probe_feedback_size(&feedback->probes);
}

int feedback_before_fork(struct feedback *feedback, pid_t server, const struct space *space)
{
    return feedback->ops->before_fork ? feedback->ops->before_fork(feedback->source, server, space)
                                      : 0;
}

int feedback_begin(struct feedback *feedback, struct program *program, pid_t pid,
                   const struct space *space)
{
    label_feedback_begin(&feedback->labels);
    int result = probe_feedback_begin(&feedback->probes, &program->probes, pid);
    if (result < 0 || !feedback->ops->begin)
        return result;
    return feedback->ops->begin(feedback->source, pid, space);
}

int feedback_code_changed(struct feedback *feedback, pid_t pid, const struct space *space)
{
    return feedback->ops->code_changed ? feedback->ops->code_changed(feedback->source, pid, space)
                                       : 0;
}

int feedback_drain(struct feedback *feedback, uint32_t lane, bool ends)
{
    return feedback->ops->drain ? feedback->ops->drain(feedback->source, lane, ends) : 0;
}

static int fill_map(struct feedback *feedback, const program_list *programs,
                    struct source_output *output)
{
    uint8_t *map = output->map;
    output->map = numbering_counters(feedback->numbering, map);
    int result = feedback->ops->end ? feedback->ops->end(feedback->source, output) : 0;
    output->map = map;
    if (result == 0)
        result = probe_feedback_collect(&feedback->probes, programs, feedback->numbering, output);
    return result ?: numbering_settle(feedback->numbering, map);
}

static struct source_output output_to(const struct feedback *feedback,
                                      struct run_coverage *coverage)
{
    struct source_output output = {coverage->map};
    if (feedback->options->exact) {
        edge_set_clear(&coverage->edges);
        output.edges = &coverage->edges;
        output.arrivals = &coverage->arrivals;
        output.stops = &coverage->stops;
    }
    return output;
}

int feedback_reach_start(struct feedback *feedback, const program_list *programs,
                         bool counts_startup)
{
    probe_feedback_reach_start(&feedback->probes);
    forget_startup(feedback);
    if (!counts_startup || !feedback->ops->translates)
        return feedback->ops->discard ? feedback->ops->discard(feedback->source) : 0;
    feedback->startup.map = calloc(1, feedback_map_size(feedback));
    if (!feedback->startup.map)
        return fail_memory();
    struct source_output output = output_to(feedback, &feedback->startup);
    return fill_map(feedback, programs, &output);
}

static void add_startup_map(const struct feedback *feedback, uint8_t *restrict map)
{
    const uint8_t *restrict startup = feedback->startup.map;
    size_t size = feedback_map_size(feedback) - feedback->probes.extremes_size;
    size_t done = 0;
    /* A loop of a fixed length becomes vector instructions. */
    for (; done + NUMBERING_MIN_SIZE <= size; done += NUMBERING_MIN_SIZE)
        for (size_t i = 0; i < NUMBERING_MIN_SIZE; i++)
            map[done + i] += startup[done + i];
    for (; done < size; done++)
        map[done] += startup[done];
}

static int add_edges(struct edge_set *set, const struct edge_set *more)
{
    int result = 0;
    vec_each (edge, &more->edges)
        result = result ?: edge_set_add(set, edge);
    return result;
}

static int add_startup(struct feedback *feedback)
{
    const struct run_coverage *startup = &feedback->startup;
    struct run_coverage *run = &feedback->output;
    add_startup_map(feedback, run->map);
    int result = add_edges(&run->edges, &startup->edges);
    result = result ?: add_edges(&run->arrivals, &startup->arrivals);
    return result ?: add_edges(&run->stops, &startup->stops);
}

int feedback_forget(struct feedback *feedback, const struct space *space)
{
    return feedback->source && feedback->ops->forget
               ? feedback->ops->forget(feedback->source, space)
               : 0;
}

int feedback_collect(struct feedback *feedback, const program_list *programs,
                     struct run_result *result)
{
    struct source_output output = output_to(feedback, &feedback->output);
    output.process_waits = result->process_survives;
    int outcome = fill_map(feedback, programs, &output);
    if (outcome == 0 && feedback->startup.map)
        outcome = add_startup(feedback);
    result->losses = output.losses;
    result->map = output.map;
    result->edges = output.edges;
    if (coverage_mode(feedback) == COVERAGE_EXACT) {
        result->arrivals = output.arrivals;
        result->stops = output.stops;
    }
    return outcome;
}
