#include "coverage/analysis/markers.h"

#include <string.h>

#include "base/error.h"
#include "base/file.h"

#define PREFIX "LCOV_EXCL_"

/* One kind of marker, while a file is read. */
struct family {
    const char *line, *start, *stop;
    range_list *hidden;
    uint64_t open_since; /* the line of a start that has had no stop, or 0 */
};

static bool has(const uint8_t *line, size_t size, const char *marker)
{
    return memmem(line, size, marker, strlen(marker));
}

/* As in lcov, a section holds the line of its start, but not that of its stop. */
static int take_line(struct family *family, const uint8_t *line, size_t size, uint64_t number)
{
    int result = 0;
    if (has(line, size, family->stop)) {
        if (family->open_since)
            result = vec_push(family->hidden, (struct range){family->open_since, number});
        family->open_since = 0;
    } else if (has(line, size, family->start) && !family->open_since) {
        family->open_since = number;
    }
    if (result == 0 && has(line, size, family->line))
        result = vec_push(family->hidden, (struct range){number, number + 1});
    return result;
}

static int take_end(const struct family *family, const char *path)
{
    if (!family->open_since)
        return 0;
    log_warning("%s:%llu: %s has no %s, so it holds for the rest of the file", path,
                (unsigned long long)family->open_since, family->start, family->stop);
    return vec_push(family->hidden, (struct range){family->open_since, UINT64_MAX});
}

int markers_read(const char *path, struct hidden_lines *hidden)
{
    struct family families[] = {
        {PREFIX "LINE", PREFIX "START", PREFIX "STOP", &hidden->lines},
        {PREFIX "BR_LINE", PREFIX "BR_START", PREFIX "BR_STOP", &hidden->branches},
    };
    struct file_view file;
    if (file_view_init(&file, path) < 0)
        return 0;
    int result = 0;
    size_t at = file.size && has(file.bytes, file.size, PREFIX) ? 0 : file.size;
    for (uint64_t number = 1; at < file.size && result == 0; number++) {
        size_t end = at;
        while (end < file.size && file.bytes[end] != '\n' && file.bytes[end] != '\r')
            end++;
        for (size_t i = 0; i < COUNT_OF(families); i++)
            result = result ?: take_line(&families[i], file.bytes + at, end - at, number);
        at = end + 1 + (end + 1 < file.size && memcmp(file.bytes + end, "\r\n", 2) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(families); i++)
        result = result ?: take_end(&families[i], path);
    file_view_finish(&file);
    return result;
}
