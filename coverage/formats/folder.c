/* The files of a report folder. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "coverage/formats/formats.h"

static const struct output {
    const char *name;
    int (*format)(FILE *stream, const struct report *report);
    bool needs_lines;
} outputs[] = {
    {"report.json", format_json},
    {"index.html", format_html},
    {"summary.md", format_markdown},
    {"lcov.info", format_lcov, true},
    {"coverage.drcov", format_drcov},
    {"coverage.modoff", format_module_offsets},
    {"cobertura.xml", format_cobertura, true},
};

static int write_output(const struct report *report, const struct output *output, const char *path)
{
    if (output->needs_lines && !report->analysis->ratios[METRIC_LINES].total) {
        /* One from an earlier report would pass for this one's. */
        unlink(path);
        return 0;
    }
    struct file_output file;
    int result = file_output_init_shared(&file, path);
    result = result ?: output->format(file.stream, report);
    result = result ?: file_output_commit(&file);
    file_output_finish(&file);
    return result;
}

/* Jobs may share the file. One that fails takes its part of a line back; after one that was killed,
 * the next starts a line of its own. */
static bool append_line(int fd, const char *line, size_t size)
{
    flock(fd, LOCK_EX);
    off_t end = lseek(fd, 0, SEEK_END);
    char last = '\n';
    bool is_torn = end > 0 && pread(fd, &last, 1, end - 1) == 1 && last != '\n';
    if (file_write_all(fd, "\n", is_torn) && file_write_all(fd, line, size))
        return true;
    int cause = errno;
    if (end >= 0 && ftruncate(fd, end) < 0)
        log_debug("cannot take back a part of a line: %m");
    errno = cause;
    return false;
}

static int append_history(const struct report *report, const char *path)
{
    char *line = NULL;
    size_t size;
    FILE *stream = open_memstream(&line, &size);
    int result = stream ? format_history(stream, report) : fail_memory();
    if (stream && fclose(stream) != 0)
        result = fail_memory();
    int fd = result < 0 ? -1 : open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (result == 0 && (fd < 0 || !append_line(fd, line, size)))
        result = fail_errno("cannot append to %s", path);
    if (fd >= 0)
        close(fd);
    free(line);
    return result;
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
    if (result == 0 && !own_history)
        result = -ERROR_MEMORY;
    if (result == 0)
        result = append_history(report, history ?: own_history);
    free(own_history);
    return result;
}
