#include "coverage/profile/records.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"

#define MAX_FILE_SIZE (4 * GIB)
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define MAX_LINE ((size_t)1024) /* within a fuzzer's reach, and quick for ASan to allocate */
#else
#define MAX_LINE (8 * MIB) /* room for a set of CORPUS_MAX_INPUTS */
#endif

static uint64_t checksum_line(uint64_t checksum, const char *line)
{
    return XXH3_64bits_withSeed(line, strlen(line), checksum);
}

int record_writer_init(struct record_writer *writer, const char *path, const char *kind,
                       unsigned version)
{
    *writer = (struct record_writer){0};
    int result = file_output_init_shared(&writer->output, path);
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

static int refuse_header(const struct record_format *format)
{
    return fail(ERROR_INPUT, "it does not start with \"%s\" and a version", format->kind);
}

static int check_header(struct record *record, const struct record_format *format)
{
    uint64_t found = record_number(record, UINT32_MAX);
    if (strcmp(record->name, format->kind) != 0 || record->damaged)
        return refuse_header(format);
    if (found != format->version)
        return fail(ERROR_INPUT, "it has format version %" PRIu64 ", but this hwcov reads %u",
                    found, format->version);
    return 0;
}

struct parser {
    const struct record_format *format;
    void *context;
    uint64_t checksum;
    size_t line_number;
    bool started, ended;
};

static int parse_line(struct parser *parser, char *line)
{
    parser->line_number++;
    if (!*line)
        return 0;
    uint64_t before = parser->checksum;
    parser->checksum = checksum_line(before, line);
    struct record record = {.rest = line, .damaged = parser->ended};
    record.name = record_word(&record);
    int result = 0;
    if (!parser->started) {
        result = check_header(&record, parser->format);
        parser->started = true;
    } else if (strcmp(record.name, "end") == 0) {
        if (record_number(&record, UINT64_MAX) != before)
            return fail(ERROR_INPUT, "it is damaged: the checksum is wrong");
        parser->ended = true;
    } else {
        result = parser->format->take(parser->context, &record);
    }
    if (result == 0 && (record.damaged || *record.rest))
        return fail(ERROR_INPUT, "it is damaged at line %zu", parser->line_number);
    return result;
}

static int parse_lines(struct parser *parser, FILE *stream, char *buffer)
{
    int result = 0;
    for (uint64_t size = 0; result == 0 && fgets(buffer, MAX_LINE, stream);) {
        size_t length = strlen(buffer);
        bool is_whole = length && (buffer[length - 1] == '\n' || feof(stream));
        if ((size += length) > MAX_FILE_SIZE)
            return fail(ERROR_LIMIT, "it is larger than the limit of %zu GiB", MAX_FILE_SIZE / GIB);
        if (!is_whole && !parser->started)
            return refuse_header(parser->format);
        if (!is_whole)
            return fail(ERROR_INPUT, "line %zu is not text, or is longer than %zu MiB",
                        parser->line_number + 1, MAX_LINE / MIB);
        for (char *rest = buffer, *line; result == 0 && (line = text_next_line(&rest));)
            result = parse_line(parser, line);
    }
    return result == 0 && ferror(stream) ? fail(ERROR_INPUT, "%m") : result;
}

int records_parse(FILE *stream, const struct record_format *format, void *context)
{
    struct parser parser = {format, context};
    char *buffer = malloc(MAX_LINE);
    int result = buffer ? parse_lines(&parser, stream, buffer) : fail_memory();
    free(buffer);
    if (result == 0 && !parser.ended)
        return fail(ERROR_INPUT, "it is %s", parser.started ? "cut short" : "empty");
    return result;
}
