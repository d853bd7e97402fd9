/* attempts.hwcov has the layout of records.h, and starts with `hwcov-attempts 1`. Each line is
 * `branch MODULE OFFSET COUNT`, where MODULE is the XXH3-64 of the build id's text. */
#include "coverage/frontier/attempts.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "coverage/profile/profile.h"
#include "coverage/profile/records.h"

#define KIND "hwcov-attempts"

enum {
    VERSION = 1
};

static uint64_t module_key(const char *build_id)
{
    return XXH3_64bits(build_id, strlen(build_id));
}

static int add_by_key(struct attempts *attempts, uint64_t module, uint64_t offset, uint64_t count)
{
    uint64_t *sum = table_insert(&attempts->counts, module, offset);
    if (sum)
        *sum = count_add(*sum, count);
    return sum ? 0 : -ERROR_MEMORY;
}

static int take_record(void *context, struct record *record)
{
    record->damaged |= strcmp(record->name, "branch") != 0;
    uint64_t module = record_number(record, UINT64_MAX);
    uint64_t offset = record_number(record, UINT32_MAX);
    return add_by_key(context, module, offset, record_number(record, INT64_MAX));
}

int attempts_parse(struct attempts *attempts, FILE *stream)
{
    static const struct record_format format = {KIND, VERSION, take_record};
    *attempts = (struct attempts){0};
    return records_parse(stream, &format, attempts);
}

int attempts_read(struct attempts *attempts, const char *path)
{
    *attempts = (struct attempts){0};
    FILE *stream = fopen(path, "re");
    if (!stream)
        return errno == ENOENT ? 0 : fail_errno("cannot open %s", path);
    int result = attempts_parse(attempts, stream);
    if (result < 0)
        error_set("cannot use %s: %s; remove it to count attempts afresh", path, error_message());
    fclose(stream);
    return result;
}

int attempts_write(const struct attempts *attempts, const char *path)
{
    struct record_writer writer;
    int result = record_writer_init(&writer, path, KIND, VERSION);
    if (result < 0)
        return result;
    table_each (branch, &attempts->counts)
        record_write(&writer, "branch 0x%016" PRIx64 " 0x%" PRIx64 " %" PRIu64, branch->first,
                     branch->second, branch->value);
    return record_writer_commit(&writer);
}

void attempts_finish(struct attempts *attempts)
{
    table_finish(&attempts->counts);
}

uint64_t attempts_at(const struct attempts *attempts, const char *build_id, uint64_t offset)
{
    const uint64_t *count = table_find(&attempts->counts, module_key(build_id), offset);
    return count ? *count : 0;
}

int attempts_add(struct attempts *attempts, const char *build_id, uint64_t offset, uint64_t count)
{
    return add_by_key(attempts, module_key(build_id), offset, count);
}
