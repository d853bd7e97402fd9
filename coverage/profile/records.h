/* The text layout that the files of coverage, attempts, verdicts and changes share: a line with the
 * kind and version, lines of words, and a last line with a checksum. docs/formats.md describes it.
 */
#pragma once

#include "base/error.h"
#include "base/file.h"

struct record_writer {
    struct file_output output;
    uint64_t checksum;
    int result; /* the first failure, so that callers need check only the commit */
};

int record_writer_init(struct record_writer *writer, const char *path, const char *kind,
                       unsigned version);
void record_write(struct record_writer *writer, const char *format, ...) PRINTF_LIKE(2);
/* A line that ends with a path, escaped so that it is one word. */
void record_write_path(struct record_writer *writer, const char *start, const char *path);
/* Finishes the writer whatever the result. */
int record_writer_commit(struct record_writer *writer);

/* What is left of a line. A getter that finds no such word sets `damaged`. */
struct record {
    const char *name;
    char *rest;
    bool damaged;
};

uint64_t record_number(struct record *record, uint64_t max);
/* A number below `count`, or "-" for UINT32_MAX. */
uint32_t record_index(struct record *record, size_t count);
/* Unescaped in place; never NULL. */
char *record_word(struct record *record);

struct record_format {
    const char *kind;
    unsigned version;
    int (*take)(void *context, struct record *record);
};

/* Hands each line to `take`, as it is read. Refuses another kind or version, a wrong checksum and
 * any record that `take` leaves damaged or unfinished. */
int records_parse(FILE *stream, const struct record_format *format, void *context);
