/* Two branches are one entry if four fifths of the blocks behind one lie behind the other too,
 * and are half of those. */
#include "coverage/frontier/groups.h"

#include "base/error.h"

/* A branch joins a group if this much of its code lies behind the group's first branch, and it
 * has this much of the code there. */
#define LEAST_INSIDE 0.8
#define LEAST_SHARE 0.5

enum {
    MAX_COMPARED = 1000 /* later branches are alike only if they block the same instruction */
};

struct leader {
    const struct frontier_branch *branch;
    reach_set code;
};

struct grouping {
    struct reach_graph *graph;
    VEC(struct leader) leaders;
    struct table by_blocked;
};

static int search_again(struct reach_graph *graph, const struct frontier_branch *branch)
{
    struct reach reach;
    if (branch->edge->kind != EDGE_INDIRECT)
        return reach_measure(graph, branch->module, branch->blocked, &reach, NULL, 0);
    uint32_t first_case;
    return reach_measure_cases(graph, branch->module, branch->block, &first_case, &reach, NULL, 0);
}

static int join_by_code(struct grouping *grouping, struct frontier_branch *branch)
{
    int result = search_again(grouping->graph, branch);
    if (result < 0)
        return result;
    vec_each (leader, &grouping->leaders) {
        double least =
            MAX(LEAST_INSIDE * branch->reach.blocks, LEAST_SHARE * leader->branch->reach.blocks);
        if (MIN(branch->reach.blocks, leader->branch->reach.blocks) >= least &&
            reach_common_blocks(grouping->graph, &leader->code) >= least) {
            branch->group = leader->branch->group;
            return 0;
        }
    }
    return vec_push(&grouping->leaders, (struct leader){branch})
               ?: reach_keep(grouping->graph,
                             &grouping->leaders.items[grouping->leaders.count - 1].code);
}

static int join(struct grouping *grouping, struct frontier_branch *branch, uint32_t index)
{
    const uint64_t *same =
        table_find(&grouping->by_blocked, (uintptr_t)branch->module, branch->blocked);
    branch->group = same ? *same : index;
    /* With nothing new behind them, branches have nothing in common. */
    if (same || !branch->reach.blocks)
        return 0;
    int result = index < MAX_COMPARED ? join_by_code(grouping, branch) : 0;
    return result
               ?: table_set(&grouping->by_blocked, (uintptr_t)branch->module, branch->blocked,
                            branch->group);
}

int groups_find(struct frontier *frontier, struct reach_graph *graph)
{
    struct grouping grouping = {graph};
    struct frontier_branch *branches = frontier->branches.items;
    int result = 0;
    for (size_t i = 0; i < frontier->branches.count && result == 0; i++) {
        result = join(&grouping, &branches[i], i);
        branches[branches[i].group].group_size++;
    }
    vec_each (branch, &frontier->branches)
        branch->group_size = branches[branch->group].group_size;
    vec_each (leader, &grouping.leaders)
        vec_finish(&leader->code);
    vec_finish(&grouping.leaders);
    table_finish(&grouping.by_blocked);
    return result;
}

/* A branch that the input decides is the best way to a group's code; one that it may decide is the
 * next best. Either counts for less than leading to changed code. */
static int merit(const struct frontier_branch *branch)
{
    int for_changes = frontier_changes(branch) ? 3 : 0;
    if (!branch->verdict)
        return for_changes + 1;
    return for_changes + (branch->verdict->kind == VERDICT_SETTING ? 0 : 2);
}

int groups_list(struct frontier *frontier)
{
    const struct frontier_branch **best = calloc(frontier->branches.count + 1, sizeof(void *));
    if (!best)
        return fail_memory();
    vec_each (branch, &frontier->branches)
        if (!best[branch->group] || merit(branch) > merit(best[branch->group]))
            best[branch->group] = branch;
    frontier->entries.count = frontier->settings.count = 0;
    int result = 0;
    vec_each (branch, &frontier->branches) {
        frontier_list *list =
            frontier_is_setting(branch) ? &frontier->settings : &frontier->entries;
        if (best[branch->group] == branch)
            result = result ?: vec_push(list, branch);
    }
    free((void *)best);
    return result;
}
