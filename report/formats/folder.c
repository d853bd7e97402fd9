/* The files of a report folder. */
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "report/formats/formats.h"

static const struct output {
    const char *name;
    int (*format)(FILE *stream, const struct report *report);
    bool needs_lines;
} outputs[] = {
    {"report.json", format_json},     {"index.html", format_html},
    {"summary.md", format_markdown},  {"lcov.info", format_lcov, true},
    {"coverage.drcov", format_drcov}, {"coverage.modoff", format_module_offsets},
};

static int write_output(const struct report *report, const struct output *output, const char *path)
{
    if (output->needs_lines && !report->analysis->ratios[METRIC_LINES].total) {
        /* One from an earlier report would pass for this one's. */
        unlink(path);
        return 0;
    }
    struct file_output file;
    int result = file_output_init(&file, path) ?: output->format(file.stream, report)
                 ?: file_output_commit(&file);
    file_output_finish(&file);
    return result;
}

/* The line is shorter than the stream's buffer, so jobs that share the file never interleave. */
static int append_history(const struct report *report, const char *path)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "a");
    if (!stream) {
        int result = fail_errno("cannot append to %s", path);
        if (fd >= 0)
            close(fd);
        return result;
    }
    char buffer[64 * KIB];
    setvbuf(stream, buffer, _IOFBF, sizeof buffer);
    int result = format_history(stream, report);
    return fclose(stream) == 0 ? result : fail_errno("cannot append to %s", path);
}

int formats_write_all(const struct report *report, const char *folder, const char *history)
{
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(outputs) && result == 0; i++) {
        char *path = text_format("%s/%s", folder, outputs[i].name);
        result = path ? write_output(report, &outputs[i], path) : -ERROR_MEMORY;
        free(path);
    }
    char *own_history = text_format("%s/history.jsonl", folder);
    result = result ?: own_history ? append_history(report, history ?: own_history) : -ERROR_MEMORY;
    free(own_history);
    return result;
}
