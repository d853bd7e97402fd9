#include "solver/seeds.h"

#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "translator/label_trace.h"

enum {
    RANKING_PAUSE = 10 /* times what the last one took */
};

void seeds_finish(struct seeds *seeds)
{
    vec_each (seed, &seeds->list)
        free(seed->path);
    vec_finish(&seeds->list);
    table_finish(&seeds->paths);
    table_finish(&seeds->contents);
    tally_destroy(seeds->tally);
    profile_finish(&seeds->profile);
    attempts_finish(&seeds->attempts);
    table_finish(&seeds->worths);
}

static int meet(struct table *met, const void *bytes, size_t size)
{
    uint64_t *meetings = table_insert(met, XXH3_64bits(bytes, size), size);
    return meetings ? !(*meetings)++ : -ERROR_MEMORY;
}

int seeds_meet_path(struct seeds *seeds, const char *path)
{
    return meet(&seeds->paths, path, strlen(path));
}

int seeds_meet_content(struct seeds *seeds, const void *input, size_t size)
{
    return meet(&seeds->contents, input, size);
}

int seeds_add(struct seeds *seeds, char *path, const struct judge *judge,
              const struct judgement *judgement)
{
    struct seed seed = {path, .has_new_edge = judgement->novelty == NOVELTY_EDGE};
    /* A profile orders its inputs by time, so that tells which seed each one is. */
    struct tally_run run = {path, seeds->list.count, judgement->run.edges, judgement->run.arrivals,
                            judgement->run.stops};
    int result = vec_push(&seeds->list, seed);
    if (result < 0)
        free(path);
    if (result < 0 || seeds->cannot_rank)
        return result;
    result = seeds->tally ? 0 : tally_create(&judge->target->scope, &seeds->tally);
    result = result ?: tally_add_space(seeds->tally, runner_space(judge->runner));
    return result ?: tally_add_run(seeds->tally, &run);
}

static int update_profile(struct seeds *seeds)
{
    if (!seeds->tally)
        return 0;
    struct profile parts[2] = {seeds->profile};
    seeds->profile = (struct profile){0};
    int result = tally_take_profile(seeds->tally, &parts[1]);
    result = result ?: profile_merge(&seeds->profile, parts, COUNT_OF(parts));
    profile_finish(&parts[0]);
    profile_finish(&parts[1]);
    tally_destroy(seeds->tally);
    seeds->tally = NULL;
    return result;
}

static int take_scores(struct seeds *seeds, const struct frontier *frontier)
{
    int result = 0;
    table_clear(&seeds->worths);
    vec_each (branch, &frontier->branches) {
        uint64_t site = branch->module->module->identity + branch->block->last;
        result =
            result
                ?: table_set(&seeds->worths, site, 0, label_from_real(frontier_worth(branch), 64));
    }
    vec_each (scored, &frontier->seeds)
        seeds->list.items[seeds->profile.inputs.items[scored->input].time_ms].score = scored->score;
    return result;
}

static int rank(struct seeds *seeds, const struct verdicts *verdicts)
{
    uint64_t start = clock_now();
    struct analysis analysis = {0};
    struct frontier frontier = {0};
    int result = update_profile(seeds);
    result = result
                 ?: analysis_init(&analysis, &seeds->profile,
                                  &(struct analysis_options){.skips_lines = true});
    if (result == 0 && seeds->changes)
        changes_mark(seeds->changes, &analysis);
    result = result ?: frontier_init(&frontier, &analysis, &seeds->attempts, verdicts);
    result = result ?: take_scores(seeds, &frontier);
    frontier_finish(&frontier);
    analysis_finish(&analysis);
    seeds->ranked = seeds->list.count;
    seeds->next_ranking = clock_now() + (clock_now() - start) * RANKING_PAUSE;
    /* Such as code that is in no file. Any order will do then. */
    seeds->cannot_rank = result == -ERROR_INPUT;
    if (seeds->cannot_rank)
        log_info("the solver takes its seeds as they come: %s", error_message());
    return seeds->cannot_rank ? 0 : result;
}

static int compare_seeds(const struct seeds *seeds, size_t left, size_t right)
{
    const struct seed *a = &seeds->list.items[left], *b = &seeds->list.items[right];
    int order = COMPARE(a->patience, b->patience);
    order = order ?: COMPARE(b->has_new_edge, a->has_new_edge);
    order = order ?: COMPARE(right < seeds->ranked, left < seeds->ranked);
    return order ?: COMPARE(b->score, a->score);
}

int seeds_choose(struct seeds *seeds, const struct verdicts *verdicts, size_t *index)
{
    size_t waiting = 0;
    vec_each (seed, &seeds->list)
        waiting += !seed->is_done;
    if (waiting && !seeds->cannot_rank && clock_now() >= seeds->next_ranking) {
        int result = rank(seeds, verdicts);
        if (result < 0)
            return result;
    }
    *index = SIZE_MAX;
    for (size_t i = 0; i < seeds->list.count; i++)
        if (!seeds->list.items[i].is_done &&
            (*index == SIZE_MAX || compare_seeds(seeds, i, *index) < 0))
            *index = i;
    return waiting > 0;
}

int seeds_note_attempt(struct seeds *seeds, const struct edge_set *edges)
{
    int result = 0;
    vec_each (edge, &edges->edges)
        if (edge->from.module && table_find(&seeds->worths, site_key(edge->from), 0))
            result = result
                         ?: attempts_add(&seeds->attempts, edge->from.module->build_id,
                                         edge->from.offset, 1);
    return result;
}

double seeds_worth(const struct seeds *seeds, uint64_t site)
{
    const uint64_t *worth = table_find(&seeds->worths, site, 0);
    return worth ? label_to_real(*worth, 64) : 0;
}
