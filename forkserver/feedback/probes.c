#include "forkserver/feedback/probes.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/shared_memory.h"
#include "probes/ijon.h"
#include "probes/plant.h"

enum {
    SMALLEST_MAP = 1024,
    SMALLEST_MATCHED = 1024,
    EXTREMES_SIZE = EXTREMES_CAPACITY * sizeof(uint64_t),
    EXTREME_PRECISION = 10, /* bits */
};

static int create_findings(struct probe_feedback *feedback)
{
    feedback->fd = shared_memory_create("hwcov-findings");
    return feedback->fd < 0 ? feedback->fd
                            : shared_memory_map(feedback->fd, 0, sizeof(struct findings),
                                                (void **)&feedback->findings);
}

int probe_feedback_init(struct probe_feedback *feedback, const struct runner_options *options,
                        struct program_context *context)
{
    *feedback = (struct probe_feedback){options, context};
    const struct target *target = feedback->options->target;
    bool logs = feedback->options->logs_comparisons, extends = target->compcov || target->ijon;
    if (extends && target->map_size && target->map_size < SMALLEST_MAP)
        return fail(ERROR_USAGE, "--compcov and --ijon need a --map-size of at least %d",
                    SMALLEST_MAP);
    context->comparisons = (struct comparison_list){.logs = logs, .matches = target->compcov};
    context->uses_jumps = logs && target->probes != PROBES_TRAPS;
    int result = target->ijon && !logs ? ijon_read(target->ijon, context->isa, &context->plan) : 0;
    bool may_decide = context->is_traced && context->plan.probes.count;
    return result == 0 && (logs || extends || may_decide) ? create_findings(feedback) : result;
}

void probe_feedback_finish(struct probe_feedback *feedback)
{
    if (feedback->findings)
        munmap(feedback->findings, sizeof(struct findings));
    if (feedback->fd > 0)
        close(feedback->fd);
    *feedback = (struct probe_feedback){0};
}

/* The smallest power of two that holds `wanted`, or the largest that `limit` allows. */
static uint32_t fit_power_of_two(uint64_t wanted, uint64_t limit)
{
    uint32_t size = 64;
    while (size < wanted && size * 2ULL <= limit)
        size *= 2;
    return size;
}

uint32_t probe_feedback_size(const struct probe_feedback *feedback)
{
    return feedback->matched_size + feedback->annotated_size + feedback->extremes_size;
}

uint32_t probe_feedback_divide_map(struct probe_feedback *feedback)
{
    const struct target *target = feedback->options->target;
    uint64_t limit = target->map_size ?: NUMBERING_MAX_SIZE;
    /* The rest is for code that is loaded later. */
    uint64_t wanted = feedback->context->comparisons.slot_count + SMALLEST_MATCHED;
    if (target->compcov)
        feedback->matched_size = fit_power_of_two(wanted, MIN(limit / 4, MATCHED_CAPACITY));
    if (target->ijon && limit / 2 >= ANNOTATED_CAPACITY + EXTREMES_SIZE) {
        feedback->annotated_size = ANNOTATED_CAPACITY;
        feedback->extremes_size = EXTREMES_SIZE;
    } else if (target->ijon) {
        feedback->annotated_size = fit_power_of_two(ANNOTATED_CAPACITY, limit / 4);
    }
    return target->map_size ? target->map_size - probe_feedback_size(feedback) : 0;
}

bool probe_feedback_has_extremes(const struct probe_feedback *feedback)
{
    return feedback->extremes_size && !feedback->options->folds_extremes;
}

void probe_feedback_reach_start(struct probe_feedback *feedback)
{
    struct findings *findings = feedback->findings;
    if (!findings)
        return;
    feedback->start_state = findings->state;
    memcpy(feedback->start_extremes, findings->extremes, sizeof findings->extremes);
    memset(findings->extremes, 0, sizeof findings->extremes);
}

int probe_feedback_begin(const struct probe_feedback *feedback, struct probe_set *probes, pid_t pid)
{
    struct findings *findings = feedback->findings;
    if (!findings)
        return 0;
    memset(findings, 0, offsetof(struct findings, annotated) + feedback->annotated_size);
    findings->state = feedback->start_state;
    memcpy(findings->extremes, feedback->start_extremes, sizeof findings->extremes);
    memset(findings->matched, 0, feedback->matched_size);
    memset(findings->gauges, 0, feedback->context->comparisons.sites.count * sizeof(struct gauge));
    return plant_again(probes, pid);
}

static const struct space *find_space(const program_list *programs,
                                      const struct decided_branch *branch)
{
    vec_each (program, programs)
        if ((*program)->id == branch->program && branch->space < (*program)->spaces.count)
            return (*program)->spaces.items[branch->space];
    return NULL;
}

static bool is_in_scope(const struct space *space, uint64_t address)
{
    const struct placement *placement = space_find(space, address);
    return placement && placement->in_scope;
}

static int credit_decision(const program_list *programs, const struct numbering *numbering,
                           struct decided_branch branch, struct source_output *output)
{
    const struct space *space = find_space(programs, &branch);
    if (!space || !is_in_scope(space, branch.from) || !is_in_scope(space, branch.to))
        return 0;
    struct edge edge = {edge_end_at(space, branch.from), edge_end_at(space, branch.to), 1,
                        EDGE_INDIRECT};
    if (branch.size)
        edge.kind = branch.to == branch.from + branch.size ? EDGE_NOT_TAKEN : EDGE_TAKEN;
    numbering_counters(numbering, output->map)[edge_slot(&edge, numbering)]++;
    return output->edges ? edge_set_add(output->edges, &edge) : 0;
}

/* For a client that takes every byte for an edge: a new best value is a new edge. Large values
 * are rounded, or they would fill the map. */
static void fold_extremes(const struct probe_feedback *feedback, uint8_t *annotated)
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

int probe_feedback_collect(const struct probe_feedback *feedback, const program_list *programs,
                           const struct numbering *numbering, struct source_output *output)
{
    const struct findings *findings = feedback->findings;
    if (!findings || feedback->options->logs_comparisons)
        return 0;
    uint8_t *matched = output->map + numbering_layout(numbering)->size;
    uint8_t *annotated = matched + feedback->matched_size;
    memcpy(matched, findings->matched, feedback->matched_size);
    memcpy(annotated, findings->annotated, feedback->annotated_size);
    if (probe_feedback_has_extremes(feedback))
        memcpy(annotated + feedback->annotated_size, findings->extremes, EXTREMES_SIZE);
    else if (feedback->annotated_size)
        fold_extremes(feedback, annotated);
    uint32_t count = *(const volatile uint32_t *)&findings->decisions_count;
    output->losses.truncations += count > DECISIONS_CAPACITY;
    int result = 0;
    for (uint32_t i = 0; result == 0 && i < MIN(count, DECISIONS_CAPACITY); i++)
        result = credit_decision(programs, numbering, findings->decisions[i], output);
    return result;
}
