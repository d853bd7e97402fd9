#include "collector/source.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "collector/perf/events.h"
#include "collector/perf/perf.h"
#include "collector/soft.h"

const char *const source_names[] = {"auto", "pt", "etm", "soft", "soft-pt", "none", NULL};

static int none_create(const struct source_config *config UNUSED, struct source **source)
{
    *source = calloc(1, sizeof **source);
    if (!*source)
        return fail_memory();
    (*source)->ops = source_find(SOURCE_NONE);
    return 0;
}

static void none_destroy(struct source *source)
{
    free(source);
}

static const struct source_ops source_none_ops = {
    .kind = SOURCE_NONE,
    .check = soft_check,
    .create = none_create,
    .destroy = none_destroy,
};

static const struct source_ops *const sources[] = {
    &source_pt_ops, &source_etm_ops, &source_soft_ops, &source_soft_pt_ops, &source_none_ops,
};

const struct source_ops *source_find(enum source_kind kind)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (sources[i]->kind == kind)
            return sources[i];
    return NULL;
}

void source_seat_release(struct source_seat *seat)
{
    if (seat->is_held) {
        /* A forked process may have a copy of the descriptor. */
        flock(seat->fd, LOCK_UN);
        close(seat->fd);
    }
    *seat = (struct source_seat){0};
}

/* A check traces the CPU that it runs on, which must not lead to another's sink. */
static int check_from_seat(const struct source_ops *ops, const struct source_seat *seat)
{
    cpu_set_t own;
    bool has_moved = seat->is_held && sched_getaffinity(0, sizeof own, &own) == 0 &&
                     events_pin(0, seat->cpu) == 0;
    int result = ops->check();
    if (has_moved)
        sched_setaffinity(0, sizeof own, &own);
    return result;
}

static int take_named(enum source_kind kind, bool is_wanted, const struct source_ops **ops,
                      struct source_seat *seat)
{
    const struct source_ops *found = source_find(kind);
    if (found->take_seat && !found->take_seat(seat) && !is_wanted)
        return fail(ERROR_UNSUPPORTED, "other jobs have every sink of '%s'", source_names[kind]);
    int result = check_from_seat(found, seat);
    if (result < 0 && !(is_wanted && result == -ERROR_LIMIT)) {
        source_seat_release(seat);
        return fail(-result, "source '%s' does not work here: %s", source_names[kind],
                    error_message());
    }
    *ops = found;
    return 0;
}

size_t source_job_limit(enum source_kind kind)
{
    const struct source_ops *ops = source_find(kind);
    return ops && ops->count_seats ? ops->count_seats() : SIZE_MAX;
}

int source_choose(enum source_kind kind, const struct source_ops **ops)
{
    struct source_seat seat;
    int result = source_take(kind, ops, &seat);
    source_seat_release(&seat);
    return result;
}

int source_take(enum source_kind kind, const struct source_ops **ops, struct source_seat *seat)
{
    static const enum source_kind preferred[] = {SOURCE_PT, SOURCE_ETM};
    *seat = (struct source_seat){0};
    /* So that what becomes of the choice can be tested on a machine without a trace unit. */
    if (kind == SOURCE_AUTO && getenv("HWCOV_SOFT_PT_AS_HARDWARE"))
        kind = SOURCE_SOFT_PT;
    if (kind != SOURCE_AUTO)
        return take_named(kind, true, ops, seat);
    for (size_t i = 0; i < COUNT_OF(preferred); i++) {
        int result = take_named(preferred[i], false, ops, seat);
        if (result == 0)
            return 0;
        /* Absent hardware is the usual case. Hardware that is there but refused is worth a word. */
        if (result == -ERROR_UNSUPPORTED)
            log_debug("%s", error_message());
        else
            log_warning_once("%s", error_message());
    }
    return take_named(SOURCE_SOFT, true, ops, seat);
}
