#include "cli/crew_options.h"

int crew_prepare(const struct crew_settings *settings, const struct target *target,
                 struct progress *progress, struct crew *crew, struct runner **runner)
{
    uint64_t memory = (settings->memory_mib ?: EXAMINER_DEFAULT_MEMORY_MIB) * MIB;
    *crew = (struct crew){progress_pool(progress, settings->jobs),
                          {target, !settings->no_heap, memory}};
    return examiner_try_target(&crew->examiner, runner);
}
