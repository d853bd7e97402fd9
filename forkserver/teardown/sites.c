#include "forkserver/teardown/sites.h"

#include <string.h>

#include "base/error.h"
#include "forkserver/stack/unwind.h"
#include "forkserver/teardown/flow.h"
#include "image/code.h"

enum {
    STACK_DEPTH = 256,
    PATH_DEPTH = 4,
    /* Walking a stack is slow. A call that is missed counts as real work, which is safe. */
    DENSE_SAMPLES = 256, /* at either end of the tail */
    SPREAD_SAMPLES = 256,
};

/* The outermost frames of a stack, from main on, while they are in the executable. */
struct path {
    struct frame frames[PATH_DEPTH];
    size_t count;
};

struct sampler {
    const struct module *executable;
    struct range tail; /* indices of events */
    struct unwinder *unwinder;
    frame_list stack;
    VEC(struct path) paths;
    struct table weights; /* by the offset that a call returns to */
};

/* The end of the run that weighs most as teardown, and follows the last use of the input. */
static struct range find_tail(const event_list *events)
{
    struct range tail = {events->count, events->count};
    long weight = 0, best = TEARDOWN_MIN_FREES - 1;
    for (size_t i = events->count; i-- > 0;) {
        weight += event_weight(&events->items[i]);
        if (weight > best) {
            best = weight;
            tail.start = i;
        }
        if (events->items[i].ends_work)
            break;
    }
    return tail;
}

static bool is_sampled(struct range tail, size_t index)
{
    return range_holds(tail, index) &&
           (index - tail.start < DENSE_SAMPLES || tail.end - index < DENSE_SAMPLES ||
            index % (1 + (tail.end - tail.start) / SPREAD_SAMPLES) == 0);
}

static bool is_own_code(const struct frame *frame, const struct module *executable)
{
    return frame->module == executable && frame->offset < code_runtime_start(executable);
}

/* Empty unless the walk has come to the entry point, as only then is main known. */
static struct path find_path(const frame_list *stack, const struct module *executable)
{
    struct path path = {0};
    size_t depth = stack->count;
    if (!depth || stack->items[--depth].module != executable ||
        !range_holds(frame_function(&stack->items[depth]), executable->entry))
        return path;
    /* Some of a static C library lies among the program's code, but only main is called through a
     * pointer. */
    while (depth && !(is_own_code(&stack->items[depth - 1], executable) &&
                      frame_ends_call(&stack->items[depth], INSN_INDIRECT_CALL)))
        depth--;
    /* The innermost frame makes no call. */
    while (depth > 1 && path.count < PATH_DEPTH && is_own_code(&stack->items[--depth], executable))
        path.frames[path.count++] = stack->items[depth];
    return path;
}

static int sample(void *context, const struct event *event, size_t index,
                  const struct runner_crash *thread)
{
    struct sampler *sampler = context;
    if (!is_sampled(sampler->tail, index) || event->kind == EVENT_EXIT)
        return 0;
    if (!sampler->paths.count)
        unwinder_load(sampler->unwinder, thread->space);
    sampler->stack.count = 0;
    int result = unwinder_walk(sampler->unwinder, thread, STACK_DEPTH, &sampler->stack);
    if (result < 0)
        return result;
    struct path path = find_path(&sampler->stack, sampler->executable);
    for (size_t i = 0; i < path.count; i++) {
        uint64_t *weight = table_insert(&sampler->weights, path.frames[i].offset + 1, 0);
        if (!weight)
            return -ERROR_MEMORY;
        *weight += event_weight(event);
    }
    return vec_push(&sampler->paths, path);
}

/* `verdicts` remembers, by frame, whether the path is sound down to there. */
static int propose_from(const struct sampler *sampler, const struct path *path,
                        struct table *verdicts, site_list *sites)
{
    for (size_t i = 0; i < path->count && sites->count < TEARDOWN_MAX_SITES; i++) {
        const struct frame *frame = &path->frames[i];
        const uint64_t *known = table_find(verdicts, frame->offset, i);
        bool is_sound = known ? *known
                              : flow_only_cleans_up(frame, &sampler->weights) &&
                                    (i == 0 || flow_is_only_caller(frame - 1, frame));
        uint64_t site = !known && is_sound ? flow_call_site(frame) : 0;
        int result =
            site && !flow_callee_may_parse(frame->module, site) ? vec_push(sites, site) : 0;
        result = result ?: table_set(verdicts, frame->offset, i, is_sound);
        if (result < 0 || !is_sound)
            return result;
    }
    return 0;
}

int sites_propose(struct rehearsal *rehearsal, const void *input, size_t size, site_list *sites)
{
    int result = rehearsal_run(rehearsal, input, size);
    struct sampler sampler = {rehearsal_executable(rehearsal), find_tail(&rehearsal->events)};
    if (result <= 0 || sampler.tail.start == sampler.tail.end)
        return MIN(result, 0);
    rehearsal->on_event = sample;
    rehearsal->context = &sampler;
    result = unwinder_create(&sampler.unwinder) ?: rehearsal_run(rehearsal, input, size);
    rehearsal->on_event = NULL;
    /* Otherwise the samples are not of the tail. */
    bool is_same = result > 0 && rehearsal->events.count == sampler.tail.end;
    result = MIN(result, 0);
    struct table verdicts = {0};
    vec_each (path, &sampler.paths)
        if (is_same && result == 0)
            result = propose_from(&sampler, path, &verdicts, sites);
    table_finish(&verdicts);
    table_finish(&sampler.weights);
    vec_finish(&sampler.paths);
    vec_finish(&sampler.stack);
    unwinder_destroy(sampler.unwinder);
    return result;
}
