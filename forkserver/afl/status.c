#include "forkserver/afl/status.h"

#include <jansson.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

enum {
    STATUS_VERSION = 1
};

void afl_status_write(const char *folder, struct runner *runner, uint64_t speed)
{
    const struct runner_stats *stats = runner_stats(runner);
    json_t *status = json_pack(
        "{si ss ss ss sI sI sI sI sI sI}", "version", STATUS_VERSION, "source",
        source_names[runner_source(runner)], "reset", stats->reset, "why_fork", stats->why_fork,
        "runs", (json_int_t)stats->runs, "forks", (json_int_t)stats->forks, "repeats",
        (json_int_t)stats->repeats, "lost_runs", (json_int_t)stats->lost_runs,
        "unconfirmed_crashes", (json_int_t)stats->unconfirmed_crashes, "untraced_programs",
        (json_int_t)stats->untraced_programs);
    json_object_set_new(status, "abandoned_runs", json_integer((json_int_t)stats->abandoned_runs));
    json_object_set_new(status, "speed", json_integer((json_int_t)speed));
    char *text = json_dumps(status, JSON_INDENT(2));
    char *path = text_format("%s/hwcov-status.json", folder);
    if (text && path && file_write(path, text, strlen(text)) < 0)
        log_warning_once("%s", error_message());
    free(path);
    free(text);
    json_decref(status);
}
