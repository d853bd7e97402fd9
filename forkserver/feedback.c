#include "forkserver/feedback.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/shared_memory.h"
#include "forkserver/session.h"
#include "probes/dictionary.h"
#include "probes/ijon.h"
#include "probes/plant.h"

enum {
    SMALLEST_MAP = 1024,
    SMALLEST_MATCHED = 1024,
    EXTREMES_SIZE = EXTREMES_CAPACITY * sizeof(uint64_t),
    EXTREME_PRECISION = 10, /* bits */
};

static int create_findings(struct feedback *feedback)
{
    feedback->fd = shared_memory_create("hwcov-findings");
    return feedback->fd < 0 ? feedback->fd
                            : shared_memory_map(feedback->fd, 0, sizeof(struct findings),
                                                (void **)&feedback->findings);
}

/* The CmpLog server needs no coverage, so it runs in the way that suits its probes. */
enum source_kind feedback_source(const struct runner *runner)
{
    if (!runner->options.logs_comparisons)
        return runner->target.source;
    return runner->target.probes == PROBES_AUTO && codegen_available() ? SOURCE_SOFT : SOURCE_NONE;
}

int feedback_prepare(struct runner *runner)
{
    const struct target *target = &runner->target;
    struct program_context *context = &runner->context;
    bool logs = runner->options.logs_comparisons, extends = target->compcov || target->ijon;
    if (extends && target->map_size && target->map_size < SMALLEST_MAP)
        return fail(ERROR_USAGE, "--compcov and --ijon need a --map-size of at least %d",
                    SMALLEST_MAP);
    context->comparisons = (struct comparison_list){.logs = logs, .matches = target->compcov};
    context->uses_jumps = logs && target->probes != PROBES_TRAPS;
    context->is_traced = !runner->ops->translates && runner->ops->kind != SOURCE_NONE;
    int result = target->ijon && !logs ? ijon_read(target->ijon, &context->plan) : 0;
    bool may_decide = context->is_traced && context->plan.probes.count;
    return result == 0 && (logs || extends || may_decide) ? create_findings(&runner->feedback)
                                                          : result;
}

void feedback_finish(struct feedback *feedback)
{
    if (feedback->findings)
        munmap(feedback->findings, sizeof(struct findings));
    if (feedback->fd > 0)
        close(feedback->fd);
    *feedback = (struct feedback){0};
}

/* The smallest power of two that holds `wanted`, or the largest that `limit` allows. */
static uint32_t fit_power_of_two(uint64_t wanted, uint64_t limit)
{
    uint32_t size = 64;
    while (size < wanted && size * 2ULL <= limit)
        size *= 2;
    return size;
}

static uint32_t added_size(const struct feedback *feedback)
{
    return feedback->matched_size + feedback->annotated_size + feedback->extremes_size;
}

uint32_t feedback_divide_map(struct runner *runner)
{
    const struct target *target = &runner->target;
    struct feedback *feedback = &runner->feedback;
    uint64_t limit = target->map_size ?: NUMBERING_MAX_SIZE;
    /* The rest is for code that is loaded later. */
    uint64_t wanted = runner->context.comparisons.slot_count + SMALLEST_MATCHED;
    if (target->compcov)
        feedback->matched_size = fit_power_of_two(wanted, MIN(limit / 4, MATCHED_CAPACITY));
    if (target->ijon && limit / 2 >= ANNOTATED_CAPACITY + EXTREMES_SIZE) {
        feedback->annotated_size = ANNOTATED_CAPACITY;
        feedback->extremes_size = EXTREMES_SIZE;
    } else if (target->ijon) {
        feedback->annotated_size = fit_power_of_two(ANNOTATED_CAPACITY, limit / 4);
    }
    return target->map_size ? target->map_size - added_size(feedback) : 0;
}

size_t runner_map_size(const struct runner *runner)
{
    return numbering_layout(runner->numbering)->size + added_size(&runner->feedback);
}

bool runner_has_extremes(const struct runner *runner)
{
    return runner->feedback.extremes_size && !runner->options.folds_extremes;
}

const struct findings *runner_findings(const struct runner *runner)
{
    return runner->feedback.findings;
}

int runner_fill_dictionary(struct runner *runner, struct dictionary *dictionary)
{
    const struct program *program = session_root(runner);
    const struct module *last = NULL;
    int result = 0;
    pthread_mutex_lock(&runner->lock);
    vec_each (region, &program->regions) {
        if (result == 0 && (*region)->module && (*region)->module != last)
            result = dictionary_add(dictionary, (*region)->module, &(*region)->scope);
        last = (*region)->module;
    }
    pthread_mutex_unlock(&runner->lock);
    return result;
}

int feedback_begin(struct runner *runner, pid_t pid)
{
    const struct feedback *feedback = &runner->feedback;
    struct findings *findings = feedback->findings;
    if (!findings)
        return 0;
    memset(findings, 0, offsetof(struct findings, annotated) + feedback->annotated_size);
    memset(findings->matched, 0, feedback->matched_size);
    memset(findings->gauges, 0, runner->context.comparisons.sites.count * sizeof(struct gauge));
    struct probe_set *probes = &session_root(runner)->probes;
    return plant_again(probes, pid) ?: plant_deferred(probes, pid);
}

static const struct space *find_space(const struct runner *runner,
                                      const struct decided_branch *branch)
{
    vec_each (program, &runner->programs)
        if ((*program)->id == branch->program && branch->space < (*program)->spaces.count)
            return (*program)->spaces.items[branch->space];
    return NULL;
}

static bool is_in_scope(const struct space *space, uint64_t address)
{
    const struct placement *placement = space_find(space, address);
    return placement && placement->in_scope;
}

static int credit_decision(const struct runner *runner, struct decided_branch branch,
                           struct source_output *output)
{
    const struct space *space = find_space(runner, &branch);
    if (!space || !is_in_scope(space, branch.from) || !is_in_scope(space, branch.to))
        return 0;
    struct edge edge = {edge_end_at(space, branch.from), edge_end_at(space, branch.to), 1,
                        EDGE_INDIRECT};
    if (branch.size)
        edge.kind = branch.to == branch.from + branch.size ? EDGE_NOT_TAKEN : EDGE_TAKEN;
    output->map[edge_slot(&edge, runner->numbering)]++;
    return output->edges ? edge_set_add(output->edges, &edge) : 0;
}

/* For a client that takes every byte for an edge: a new best value is a new edge. Large values
 * are rounded, or they would fill the map. */
static void fold_extremes(const struct feedback *feedback, uint8_t *annotated)
{
    for (uint32_t id = 0; id < EXTREMES_CAPACITY; id++) {
        uint64_t stored = feedback->findings->extremes[id], value = MIN(stored, ~stored);
        unsigned dropped = 0;
        while (value >> dropped >> EXTREME_PRECISION)
            dropped++;
        value = value >> dropped | (uint64_t)dropped << EXTREME_PRECISION;
        if (stored)
            annotated[annotated_slot(id, value, feedback->annotated_size)] = 1;
    }
}

int feedback_collect(struct runner *runner, struct source_output *output)
{
    const struct feedback *feedback = &runner->feedback;
    const struct findings *findings = feedback->findings;
    if (!findings || runner->options.logs_comparisons)
        return 0;
    uint8_t *matched = output->map + numbering_layout(runner->numbering)->size;
    uint8_t *annotated = matched + feedback->matched_size;
    memcpy(matched, findings->matched, feedback->matched_size);
    memcpy(annotated, findings->annotated, feedback->annotated_size);
    if (runner_has_extremes(runner))
        memcpy(annotated + feedback->annotated_size, findings->extremes, EXTREMES_SIZE);
    else if (feedback->annotated_size)
        fold_extremes(feedback, annotated);
    uint32_t count = *(const volatile uint32_t *)&findings->decisions_count;
    output->losses.truncations += count > DECISIONS_CAPACITY;
    int result = 0;
    for (uint32_t i = 0; result == 0 && i < MIN(count, DECISIONS_CAPACITY); i++)
        result = credit_decision(runner, findings->decisions[i], output);
    return result;
}
