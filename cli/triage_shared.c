#include "cli/triage_shared.h"

#include <ctype.h>
#include <string.h>

#include "report/replay.h"

enum {
    DAY = 24 * 60 * 60,
    MAX_SECONDS = 3650 * DAY,
    MAX_TIMEOUT_MS = DAY * 1000,
    MAX_RUNS = 10000,
    MAX_MEMORY_MIB = 1 << 30,
};

static void show_progress(void *context, const char *stage, size_t done, size_t total)
{
    struct progress *progress = context;
    progress->label = stage;
    progress_update(progress, done, total);
    if (done == total)
        progress_finish(progress);
}

static int check_limit(const char *option, uint64_t value, int limit)
{
    return value > (uint64_t)limit ? fail(ERROR_USAGE, "%s can be %d at most", option, limit) : 0;
}

int triage_check_timeout(uint64_t timeout_ms)
{
    return check_limit("--timeout", timeout_ms, MAX_TIMEOUT_MS);
}

int triage_prepare_crew(const struct replay_settings *settings, const struct target *target,
                        struct progress *progress, struct crew *crew, struct runner **runner)
{
    int result = triage_check_timeout(settings->timeout_ms);
    result = result ?: check_limit("--jobs", settings->jobs, REPLAY_MAX_JOBS);
    result = result ?: check_limit("--runs", settings->runs, MAX_RUNS);
    result = result ?: check_limit("--memory", settings->memory_mib, MAX_MEMORY_MIB);
    if (result < 0)
        return result;
    *crew = (struct crew){
        .examiner = {target, !settings->no_heap,
                     (settings->memory_mib ?: EXAMINER_DEFAULT_MEMORY_MIB) * MIB},
        .jobs = settings->jobs,
        .cancelled = progress_catch_interrupts(),
        .on_progress = show_progress,
        .context = progress,
    };
    return examiner_try_target(&crew->examiner, runner);
}

int triage_parse_duration(const char *option, const char *text, uint64_t *seconds)
{
    static const char letters[] = "smhd";
    static const double units[] = {1, 60, 60 * 60, DAY};
    char *rest;
    double count = strtod(text, &rest);
    rest += strspn(rest, " ");
    const char *letter = strchr(letters, *rest ? tolower((uint8_t)*rest) : 's');
    double total = letter ? count * units[letter - letters] : 0;
    if (!(total >= 1 && total <= MAX_SECONDS) || (*rest && rest[1]))
        return fail(
            ERROR_USAGE,
            "%s needs a time from a second to ten years, such as 90, 30m, 8h or 2d, not '%s'",
            option, text);
    *seconds = (uint64_t)total;
    return 0;
}

int triage_refuse_operands(const struct cli_arguments *arguments, size_t allowed)
{
    if (arguments->operands.count <= allowed)
        return 0;
    return fail(ERROR_USAGE, "unexpected argument %s; put -- before the program",
                arguments->operands.items[allowed]);
}
