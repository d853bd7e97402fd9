/* verdicts.hwcov has the layout of records.h, and starts with `hwcov-verdicts 1`. The line
 * `branch MODULE OFFSET VERDICT MORE SIZE` begins a branch. MORE is 1 if it depends on more
 * bytes than are listed, and SIZE is 1 if on the input's size. Up to six lines `bytes START END`
 * may follow, and `seen TEXT` and `wanted TEXT`. */
#include "coverage/frontier/verdicts.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "coverage/profile/records.h"

#define KIND "hwcov-verdicts"

enum {
    VERSION = 1
};

const char *const verdict_names[VERDICT_KIND_COUNT] = {
    "setting", "untried", "too-large", "timed-out", "impossible", "diverged", "solved",
};

const char *const verdict_meanings[VERDICT_KIND_COUNT] = {
    [VERDICT_SETTING] = "no input byte flows into it",
    [VERDICT_UNTRIED] = "not tried",
    [VERDICT_TOO_LARGE] = "its expression is too large to solve",
    [VERDICT_TIMED_OUT] = "no answer within the limits of time and memory",
    [VERDICT_IMPOSSIBLE] = "no value of these bytes goes the other way from here",
    [VERDICT_DIVERGED] = "it has an answer, but a real run of that went elsewhere",
    [VERDICT_SOLVED] = "solved",
};

const struct verdict *verdicts_find(const struct verdicts *verdicts, uint64_t module,
                                    uint64_t offset)
{
    const uint64_t *index = table_find(&verdicts->index, module, offset);
    return index ? &verdicts->list.items[*index] : NULL;
}

int verdicts_add(struct verdicts *verdicts, const struct verdict *verdict)
{
    const uint64_t *index = table_find(&verdicts->index, verdict->module, verdict->offset);
    if (!index)
        return vec_push(&verdicts->list, *verdict)
                   ?: table_set(&verdicts->index, verdict->module, verdict->offset,
                                verdicts->list.count - 1);
    if (verdict->kind > verdicts->list.items[*index].kind)
        verdicts->list.items[*index] = *verdict;
    return 0;
}

/* A `branch` line is followed by those that add to it. */
struct reading {
    struct verdicts *verdicts;
    struct verdict next;
    bool has_next;
};

static int take_branch(struct reading *reading, struct record *record)
{
    int result = reading->has_next ? verdicts_add(reading->verdicts, &reading->next) : 0;
    struct verdict *next = &reading->next;
    *next = (struct verdict){record_number(record, UINT64_MAX)};
    next->offset = record_number(record, UINT32_MAX);
    const char *name = record_word(record);
    while (next->kind < VERDICT_SOLVED && strcmp(name, verdict_names[next->kind]) != 0)
        next->kind++;
    record->damaged |= strcmp(name, verdict_names[next->kind]) != 0;
    next->has_more_bytes = record_number(record, 1);
    next->has_size = record_number(record, 1);
    reading->has_next = true;
    return result;
}

static int take_record(void *context, struct record *record)
{
    struct reading *reading = context;
    struct verdict *next = &reading->next;
    if (strcmp(record->name, "branch") == 0)
        return take_branch(reading, record);
    record->damaged |= !reading->has_next;
    if (strcmp(record->name, "bytes") == 0 && next->range_count < VERDICT_MAX_RANGES) {
        struct range *bytes = &next->bytes[next->range_count++];
        bytes->start = record_number(record, UINT32_MAX);
        bytes->end = record_number(record, UINT32_MAX);
    } else if (strcmp(record->name, "seen") == 0) {
        snprintf(next->seen, sizeof next->seen, "%s", record_word(record));
    } else if (strcmp(record->name, "wanted") == 0) {
        snprintf(next->wanted, sizeof next->wanted, "%s", record_word(record));
    } else {
        record->damaged = true;
    }
    return 0;
}

int verdicts_parse(struct verdicts *verdicts, FILE *stream)
{
    static const struct record_format format = {KIND, VERSION, take_record};
    struct reading reading = {verdicts};
    int result = records_parse(stream, &format, &reading);
    return result == 0 && reading.has_next ? verdicts_add(verdicts, &reading.next) : result;
}

int verdicts_read(struct verdicts *verdicts, const char *path)
{
    FILE *stream = fopen(path, "re");
    if (!stream)
        return errno == ENOENT ? 0 : fail_errno("cannot open %s", path);
    int result = verdicts_parse(verdicts, stream);
    if (result < 0)
        error_set("cannot use %s: %s; remove it, or run `hwcov cov` again", path, error_message());
    fclose(stream);
    return result;
}

int verdicts_write(const struct verdicts *verdicts, const char *path)
{
    struct record_writer writer;
    int result = record_writer_init(&writer, path, KIND, VERSION);
    if (result < 0)
        return result;
    vec_each (verdict, &verdicts->list) {
        record_write(&writer, "branch 0x%016" PRIx64 " 0x%" PRIx64 " %s %d %d", verdict->module,
                     verdict->offset, verdict_names[verdict->kind], verdict->has_more_bytes,
                     verdict->has_size);
        for (size_t i = 0; i < verdict->range_count; i++)
            record_write(&writer, "bytes %" PRIu64 " %" PRIu64, verdict->bytes[i].start,
                         verdict->bytes[i].end);
        if (*verdict->seen)
            record_write_path(&writer, "seen", verdict->seen);
        if (*verdict->wanted)
            record_write_path(&writer, "wanted", verdict->wanted);
    }
    return record_writer_commit(&writer);
}

void verdicts_finish(struct verdicts *verdicts)
{
    vec_finish(&verdicts->list);
    table_finish(&verdicts->index);
}

void verdict_write_condition(FILE *stream, void (*print)(FILE *stream, const char *text),
                             const struct verdict *verdict)
{
    const struct range *bytes = verdict->bytes;
    if (verdict->range_count)
        fputs(verdict->range_count == 1 && bytes->end == bytes->start + 1 ? "byte" : "bytes",
              stream);
    for (size_t i = 0; i < verdict->range_count; i++) {
        fprintf(stream, "%s %" PRIu64, i ? "," : "", bytes[i].start);
        if (bytes[i].end > bytes[i].start + 1)
            fprintf(stream, "-%" PRIu64, bytes[i].end - 1);
    }
    if (verdict->has_more_bytes)
        fputs(" and more", stream);
    if (verdict->has_size)
        fputs(verdict->range_count ? " and the size" : "the size", stream);
    if (*verdict->seen) {
        fputs(": seen ", stream);
        print(stream, verdict->seen);
    }
    if (*verdict->wanted) {
        fputs(", wanted ", stream);
        print(stream, verdict->wanted);
    }
}
