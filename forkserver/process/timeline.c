#include "forkserver/process/timeline.h"

#include <string.h>

#include "base/clock.h"

void timeline_launch(struct timeline *line, const struct target *target)
{
    memset(line, 0, sizeof *line);
    line->date = target->date * SECOND;
    line->launched = clock_read(CLOCK_REALTIME_COARSE);
    line->uptime = (clock_now() / SECOND + 1) * SECOND;
    line->origin = clock_time_of_day();
}

void timeline_enter(struct timeline *line)
{
    line->run_began = clock_time_of_day();
    line->origin = line->run_began - line->elapsed;
}

void timeline_begin_run(struct timeline *line)
{
    line->run_began = clock_time_of_day();
}

/* The kernel's timers do not wait. */
void timeline_discount(struct timeline *line, uint64_t duration)
{
    if (!line->timer_due && !line->is_live)
        line->origin += duration;
}
