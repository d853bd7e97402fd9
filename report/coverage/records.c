#include "report/coverage/records.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"

static uint64_t checksum_line(uint64_t checksum, const char *line)
{
    return XXH3_64bits_withSeed(line, strlen(line), checksum);
}

int record_writer_init(struct record_writer *writer, const char *path, const char *kind,
                       unsigned version)
{
    *writer = (struct record_writer){0};
    int result = file_output_init(&writer->output, path);
    if (result == 0)
        record_write(writer, "%s %u", kind, version);
    return result;
}

void record_write(struct record_writer *writer, const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0) {
        writer->result = fail_memory();
        return;
    }
    writer->checksum = checksum_line(writer->checksum, line);
    fprintf(writer->output.stream, "%s\n", line);
    free(line);
}

void record_write_path(struct record_writer *writer, const char *start, const char *path)
{
    char *word = malloc(strlen(path) * 3 + 1), *end = word;
    if (!word) {
        writer->result = fail_memory();
        return;
    }
    for (const uint8_t *byte = (const uint8_t *)path; *byte; byte++) {
        if (*byte <= ' ' || *byte == '%' || *byte >= 0x7f)
            end += sprintf(end, "%%%02x", *byte);
        else
            *end++ = *byte;
    }
    *end = '\0';
    record_write(writer, "%s %s", start, word);
    free(word);
}

int record_writer_commit(struct record_writer *writer)
{
    record_write(writer, "end 0x%016" PRIx64, writer->checksum);
    if (writer->result == 0)
        return file_output_commit(&writer->output);
    file_output_finish(&writer->output);
    return writer->result;
}

char *record_word(struct record *record)
{
    char *word = record->rest;
    char *end = word + strcspn(word, " ");
    record->rest = end + (*end == ' ');
    record->damaged |= end == word;
    *end = '\0';
    char *into = word;
    for (const char *from = word; *from; into++) {
        if (from[0] == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2])) {
            *into = (char)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
            record->damaged |= *into == '\0';
            from += 3;
        } else {
            *into = *from++;
        }
    }
    *into = '\0';
    return word;
}

uint64_t record_number(struct record *record, uint64_t max)
{
    uint64_t number;
    if (text_to_number(record_word(record), &number) && number <= max)
        return number;
    record->damaged = true;
    return 0;
}

uint32_t record_index(struct record *record, size_t count)
{
    if (record->rest[0] == '-') {
        record->damaged |= strcmp(record_word(record), "-") != 0;
        return UINT32_MAX;
    }
    uint64_t index = record_number(record, UINT32_MAX - 1);
    record->damaged |= index >= count;
    return index;
}

static int check_header(struct record *record, const char *kind, unsigned version)
{
    uint64_t found = record_number(record, UINT32_MAX);
    if (strcmp(record->name, kind) != 0 || record->damaged)
        return fail(ERROR_INPUT, "it does not start with \"%s\" and a version", kind);
    if (found != version)
        return fail(ERROR_INPUT, "it has format version %" PRIu64 ", but this hwcov reads %u",
                    found, version);
    return 0;
}

int records_parse(char *text, const char *kind, unsigned version,
                  int (*take)(void *context, struct record *record), void *context)
{
    uint64_t checksum = 0;
    size_t number = 0;
    bool started = false, ended = false;
    for (char *line; (line = text_next_line(&text));) {
        number++;
        if (!*line)
            continue;
        uint64_t before = checksum;
        checksum = checksum_line(checksum, line);
        struct record record = {.rest = line, .damaged = ended};
        record.name = record_word(&record);
        int result = 0;
        if (!started) {
            result = check_header(&record, kind, version);
            started = true;
        } else if (strcmp(record.name, "end") == 0) {
            if (record_number(&record, UINT64_MAX) != before)
                return fail(ERROR_INPUT, "it is damaged: the checksum is wrong");
            ended = true;
        } else {
            result = take(context, &record);
        }
        if (result < 0)
            return result;
        if (record.damaged || *record.rest)
            return fail(ERROR_INPUT, "it is damaged at line %zu", number);
    }
    return ended ? 0 : fail(ERROR_INPUT, "it is %s", started ? "cut short" : "empty");
}
