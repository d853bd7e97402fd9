#include "cli/replay_options.h"

#include "base/text.h"

/* A sanitizer ends a faulty run with an exit code, which would pass for a fix. These make it a
 * signal, and leave real signals to triage. The user's own settings come later, and so prevail. */
static int make_sanitizers_abort(void)
{
    static const char *const names[] = {"ASAN_OPTIONS", "MSAN_OPTIONS", "UBSAN_OPTIONS"};
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(names) && result == 0; i++) {
        char *value = text_format("abort_on_error=1:halt_on_error=1:detect_leaks=0:symbolize=0:"
                                  "handle_segv=0:handle_sigbus=0:handle_sigfpe=0:%s",
                                  getenv(names[i]) ?: "");
        result = value && setenv(names[i], value, true) == 0 ? 0 : fail_memory();
        free(value);
    }
    /* So does Go, which then also prints the addresses of its frames. */
    if (result == 0 && setenv("GOTRACEBACK", "crash", true) < 0)
        return fail_memory();
    return result;
}

int replay_prepare(const struct replay_settings *settings, const struct target *target,
                   struct progress *progress, struct replay_pool *jobs, struct runner **runner)
{
    uint64_t memory = (settings->memory_mib ?: EXAMINER_DEFAULT_MEMORY_MIB) * MIB;
    *jobs =
        (struct replay_pool){progress_pool(progress, settings->jobs ?: target_default_jobs(target)),
                             {target, .heap = !settings->no_heap, .memory_limit = memory}};
    return make_sanitizers_abort() ?: examiner_try_target(&jobs->examiner, runner);
}
