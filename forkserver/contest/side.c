#include "forkserver/contest/side.h"

#include <sched.h>
#include <xxhash.h>

#include "base/clock.h"
#include "collector/perf/events.h"

static int pin_next_run(struct side *side)
{
    pid_t worker;
    return runner_prepare(side->runner, &worker) ?: events_pin(worker, sched_getcpu());
}

int side_run(struct side *side, const struct bout *bout)
{
    side->options.target = &side->target;
    int result = side->runner ? 0 : runner_create(&side->options, &side->runner);
    if (result == 0 && bout->path)
        result = runner_name_input(side->runner, bout->path);
    if (result == 0 && side->is_pinned)
        result = pin_next_run(side);
    uint64_t start = clock_now();
    result =
        result
            ?: runner_run(side->runner, bout->input, bout->size, bout->timeout_ms, &side->result);
    side->duration = clock_now() - start;
    if (result == 0)
        side->map_hash = XXH3_64bits(side->result.map, runner_map_size(side->runner));
    return result;
}

struct side side_copy(const struct side *side)
{
    return (struct side){side->options, side->target};
}

void side_finish(struct side *side)
{
    runner_destroy(side->runner);
    side->runner = NULL;
}
