#include "campaign/stopping.h"

#include "base/clock.h"

#define LOOK_PERIOD (250 * MILLISECOND)

enum {
    LOOK_PAUSE = 50 /* times what the last look took */
};

/* The time that the instances take to try their queues is no stall. They first write their figures
 * after that. */
static bool has_stalled(struct stop_watch *watch, const struct campaign_progress *now)
{
    if (!watch->is_fuzzing || now->discoveries != watch->progress.discoveries)
        watch->last_news = clock_now();
    watch->is_fuzzing |= watch->next_look && now->last_update != watch->progress.last_update;
    return watch->rules.stall_seconds &&
           clock_now() - watch->last_news >= watch->rules.stall_seconds * SECOND;
}

int stop_watch_check(struct stop_watch *watch)
{
    uint64_t start = clock_now();
    if (start < watch->next_look || (!watch->rules.stall_seconds && !watch->rules.crashes))
        return STOP_NOT_YET;
    struct campaign_progress now;
    int result = campaign_progress_read(watch->folder, &now);
    if (result < 0)
        return result;
    bool is_stalled = has_stalled(watch, &now);
    /* One look may count a folder twice, if an instance renames it just then. */
    bool has_crashed =
        watch->rules.crashes && MIN(now.crashes, watch->progress.crashes) >= watch->rules.crashes;
    watch->progress = now;
    watch->next_look = clock_now() + MAX(LOOK_PERIOD, (clock_now() - start) * LOOK_PAUSE);
    if (has_crashed)
        return STOP_CRASHED;
    return is_stalled ? STOP_STALLED : STOP_NOT_YET;
}
