#include "forkserver/afl/status.h"

#include <jansson.h>
#include <string.h>

#include "base/file.h"
#include "base/plain.h"
#include "base/text.h"

void afl_status_write(const char *folder, struct runner *runner, uint64_t speed, uint64_t date,
                      uint64_t checked_runs)
{
    const struct runner_stats *stats = runner_stats(runner);
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"runs", stats->runs},
        {"forks", stats->forks},
        {"repeats", stats->repeats},
        {"lost_runs", stats->lost_runs},
        {"abandoned_runs", stats->abandoned_runs},
        {"unconfirmed_crashes", stats->unconfirmed_crashes},
        {"untraced_programs", stats->untraced_programs},
        {"checked_runs", checked_runs},
        {"speed", speed},
        {"date", date},
    };
    json_t *status =
        json_pack("{si ss ss ss ss ss}", "version", AFL_STATUS_VERSION, "source",
                  source_names[runner_source(runner)], "reset", stats->reset, "why_fork",
                  stats->why_fork, "start", stats->start, "start_obstacle", stats->start_obstacle);
    json_object_set_new(status, "teardown", plain_json_exact(stats->teardown));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        json_object_set_new(status, counts[i].name, json_integer((json_int_t)counts[i].value));
    char *text = json_dumps(status, JSON_INDENT(2));
    char *path = text_format("%s/" AFL_STATUS_NAME, folder);
    if (text && path && file_write(path, text, strlen(text)) < 0)
        log_warning_once("%s", error_message());
    free(path);
    free(text);
    json_decref(status);
}
