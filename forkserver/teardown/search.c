/* sites.c proposes calls by the code around them. This judges them by what runs from there on.
 *
 * A private copy of the program runs up to six times, on the first input and on variations of it.
 * Runs end at a call in the executable if all of these hold:
 *
 * - At least 100 frees follow, with few allocations, few other branches, no other thread's
 *   allocations and no reading of the input. A variation that frees as much takes as many branches.
 * - The call runs at most once: neither it nor a call on the way from main() lies in a loop, and
 *   each function on that way has one caller.
 * - On every path from there to the end of main(), taken or not, each call was seen to free memory,
 *   or only closes a file. Neither that code nor its callees in the executable load a single byte,
 *   as a parser would.
 *
 * Of such calls, the last that skips nearly all the frees is taken. Work that hides deep inside
 * the teardown, and that none of these inputs reaches, is skipped with it. */
#include "forkserver/teardown/search.h"

#include <string.h>

#include "base/error.h"
#include "forkserver/teardown/sites.h"
#include "forkserver/teardown/static_exit.h"
#include "image/symbols.h"

enum {
    BRANCHES_A_FREE = 64, /* a stretch between two events that is longer may be other work */
    OTHER_WORK_SHARE = 8, /* which may be one part in so many */
};

/* What follows a site in one run. */
struct rest {
    unsigned visits;
    uint64_t frees, allocations, branches;
    uint64_t other_work; /* branches */
    bool ends_work;
};

static struct rest measure_rest(const event_list *events, size_t site)
{
    struct rest rest = {0};
    vec_each (event, events) {
        if (rest.visits) {
            rest.frees += event->kind == EVENT_FREE;
            rest.allocations += event->kind == EVENT_ALLOCATION;
            rest.branches += event->branches;
            rest.other_work += event->branches - MIN(event->branches, BRANCHES_A_FREE);
            rest.ends_work |= event->ends_work;
        }
        rest.visits += event->kind == EVENT_SITE + site;
    }
    return rest;
}

static bool is_teardown(struct rest rest)
{
    return rest.visits == 1 && !rest.ends_work &&
           rest.allocations * OTHER_WORK_SHARE <= rest.frees &&
           rest.other_work * OTHER_WORK_SHARE <= rest.branches;
}

/* Another input may leave more to free, or less. If it frees the same by another path, something
 * there looks at the input. */
static bool agrees(struct rest first, struct rest other)
{
    if (!other.visits)
        return true;
    return is_teardown(other) && other.allocations <= first.allocations &&
           (other.frees != first.frees || other.branches == first.branches);
}

/* Clears the `visits` of each site that this input speaks against. */
static int cross_check(struct rehearsal *rehearsal, const void *input, size_t size,
                       struct rest *rests, size_t count)
{
    int result = rehearsal_run(rehearsal, input, size);
    for (size_t i = 0; result >= 0 && i < count; i++) {
        struct rest rest = measure_rest(&rehearsal->events, i);
        /* A run that gets to the site, but not to exit(), has found something after it. */
        if (!agrees(rests[i], rest) || (rest.visits && result == 0))
            rests[i].visits = 0;
    }
    return MIN(result, 0);
}

/* The input twice over, its first half, and with every byte changed. */
static int try_variations(struct rehearsal *rehearsal, const uint8_t *input, size_t size,
                          struct rest *rests, size_t count)
{
    uint8_t *other = malloc(2 * size);
    if (!other)
        return fail_memory();
    memcpy(mempcpy(other, input, size), input, size);
    int result = cross_check(rehearsal, other, 2 * size, rests, count);
    result = result ?: cross_check(rehearsal, other, size / 2, rests, count);
    for (size_t i = 0; i < size; i++)
        other[i] = ~input[i];
    result = result ?: cross_check(rehearsal, other, size, rests, count);
    free(other);
    return result;
}

static int choose(struct rehearsal *rehearsal, const site_list *sites, const void *input,
                  size_t size, struct teardown *found)
{
    int result = rehearsal_watch_sites(rehearsal, sites) ?: rehearsal_run(rehearsal, input, size);
    if (result <= 0)
        return result;
    struct rest rests[TEARDOWN_MAX_SITES];
    for (size_t i = 0; i < sites->count; i++)
        rests[i] = measure_rest(&rehearsal->events, i);
    result = try_variations(rehearsal, input, size, rests, sites->count);
    /* The last site that skips nearly as much as any. An earlier call that frees little may be the
     * last piece of real work. */
    uint64_t most = 0;
    for (size_t i = 0; result == 0 && i < sites->count; i++) {
        uint64_t frees = is_teardown(rests[i]) ? rests[i].frees : 0;
        most = MAX(most, frees);
        if (frees >= TEARDOWN_MIN_FREES && frees >= most - most / OTHER_WORK_SHARE)
            *found = (struct teardown){sites->items[i], frees};
    }
    return result;
}

/* Then its calls of free cannot be seen either. */
static bool is_static_and_stripped(const struct module *executable)
{
    return !executable->interpreter && !symbols_find(executable, "exit");
}

int teardown_search(const struct target *target, const char *const *environment,
                    const char *input_path, const void *input, size_t size, struct teardown *found)
{
    struct rehearsal rehearsal;
    site_list sites = {0};
    *found = (struct teardown){0};
    int result = rehearsal_init(&rehearsal, target, environment, input_path);
    if (result == 0 && is_static_and_stripped(rehearsal_executable(&rehearsal)))
        result = static_exit_find(&rehearsal, input, size, &found->exit);
    else if (result == 0)
        result = sites_propose(&rehearsal, input, size, &sites);
    if (result == 0 && sites.count)
        result = choose(&rehearsal, &sites, input, size, found);
    vec_finish(&sites);
    rehearsal_finish(&rehearsal);
    return result;
}
