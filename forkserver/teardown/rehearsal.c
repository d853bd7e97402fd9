#include "forkserver/teardown/rehearsal.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum {
    TIME_LIMIT_MS = 20000,
    MAX_EVENTS = 1 << 18,
    STRIDE = 1024, /* counters that are compared at once */
};

/* A counter wraps at 256, so this is a lower bound. */
static uint32_t count_branches(uint8_t *before, const uint8_t *counters, size_t size)
{
    uint32_t sum = 0;
    for (size_t start = 0; start < size; start += STRIDE) {
        size_t end = MIN(start + STRIDE, size);
        if (memcmp(before + start, counters + start, end - start) == 0)
            continue;
        for (size_t i = start; i < end; i++) {
            sum += (uint8_t)(counters[i] - before[i]);
            before[i] = counters[i];
        }
    }
    return sum;
}

static int record(struct rehearsal *rehearsal, const struct runner_visit *visit)
{
    bool is_main = visit->thread.tid == rehearsal->worker;
    struct event event = {visit->id, .ends_work = visit->has_read_input || !is_main};
    if (rehearsal->events.count == MAX_EVENTS)
        return fail(ERROR_LIMIT, "a run allocates and frees more than %d times", MAX_EVENTS);
    rehearsal->counts_branches |= event.kind >= EVENT_SITE;
    if (rehearsal->counts_branches && is_main) {
        size_t size = numbering_layout(runner_numbering(rehearsal->runner))->counters;
        event.branches = count_branches(rehearsal->counters, visit->counters, size);
    }
    int result = vec_push(&rehearsal->events, event);
    if (result == 0 && is_main && rehearsal->on_event)
        result = rehearsal->on_event(rehearsal->context, &event, rehearsal->events.count - 1,
                                     &visit->thread);
    return result;
}

static void on_visit(void *context, const struct runner_visit *visit)
{
    struct rehearsal *rehearsal = context;
    if (rehearsal->failure == 0 && (rehearsal->failure = record(rehearsal, visit)) < 0)
        kill(rehearsal->worker, SIGKILL);
}

int rehearsal_init(struct rehearsal *rehearsal, const struct target *target,
                   const char *const *environment, const char *input_path)
{
    static const struct runner_watch watches[] = {
        {"malloc", EVENT_ALLOCATION},
        {"calloc", EVENT_ALLOCATION},
        {"realloc", EVENT_ALLOCATION},
        {"memalign", EVENT_ALLOCATION},
        {"posix_memalign", EVENT_ALLOCATION},
        {"free", EVENT_FREE, .ignores_null = true},
        {"exit", EVENT_EXIT},
        {0},
    };
    *rehearsal = (struct rehearsal){0};
    struct target copy = *target;
    copy.source = SOURCE_SOFT;
    copy.reset = RESET_FORK;
    copy.heap = (struct heap_options){0};
    copy.compcov = false;
    copy.ijon = NULL;
    if (input_path && !copy.input_path)
        copy.input_name = text_base_name(input_path);
    struct runner_options options = {.target = &copy,
                                     .skips_startup = true,
                                     .environment = environment,
                                     .watches = watches,
                                     .on_visit = on_visit,
                                     .context = rehearsal};
    int result = runner_create(&options, &rehearsal->runner);
    if (result < 0)
        return result;
    rehearsal->counters =
        calloc(1, numbering_layout(runner_numbering(rehearsal->runner))->counters);
    return rehearsal->counters ? 0 : fail_memory();
}

void rehearsal_finish(struct rehearsal *rehearsal)
{
    runner_destroy(rehearsal->runner);
    vec_finish(&rehearsal->events);
    free(rehearsal->counters);
}

int rehearsal_watch_sites(struct rehearsal *rehearsal, const site_list *sites)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < sites->count; i++)
        result = runner_add_watch(rehearsal->runner, sites->items[i], EVENT_SITE + i);
    return result;
}

int rehearsal_run(struct rehearsal *rehearsal, const void *input, size_t size)
{
    struct run_result run;
    rehearsal->events.count = 0;
    rehearsal->counts_branches = false;
    int result = runner_prepare(rehearsal->runner, &rehearsal->worker);
    result = result ?: runner_run(rehearsal->runner, input, size, TIME_LIMIT_MS, &run);
    if (result < 0 || rehearsal->failure < 0)
        return result ?: rehearsal->failure;
    return WIFEXITED(run.status) && rehearsal->events.count &&
           rehearsal->events.items[rehearsal->events.count - 1].kind == EVENT_EXIT;
}
