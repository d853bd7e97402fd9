/* What the report tests share. Paths are in the test's scratch folder. */
#pragma once

#include <jansson.h>
#include <string.h>

#include "coverage/analysis/analysis.h"
#include "tests/support/support.h"

#define PROGRAMS SOURCE_ROOT "/tests/coverage/programs/"
#define SAMPLES SOURCE_ROOT "/tests/coverage/samples/"
/* Reports are exact with this source, and it works on every machine. */
#define COV HWCOV " cov --source soft"

/* Runs a shell command that must succeed, and gives its standard output. */
#define must(...) succeeded(shell(__VA_ARGS__))
const char *succeeded(struct outcome outcome);
void assert_refused(struct outcome outcome, int code, const char *message);

/* Builds programs/SOURCE as "app". */
void build_app(const char *source, const char *flags);
/* Builds programs/libraries.c as "zapp", libused.so and libidle.so. */
void build_with_libraries(void);
/* Analyzes "app" with a profile in which nothing ran. Finish both. */
void analyze_unrun_app(struct profile *profile, struct analysis *analysis);
/* Makes a file in `folder` of each word, named after it. */
void make_inputs(const char *folder, const char *words);
/* The number of the line of programs/SOURCE that has this comment. */
long line_of(const char *source, const char *comment);

/* These live until the test ends. */
json_t *parse_json(const char *text);
json_t *read_report(const char *folder);
/* Follows keys and indexes, as in "modules/0/name". */
json_t *json_at(json_t *value, const char *path);
json_t *report_function(json_t *report, const char *name);

#define number_at(value, path) json_integer_value(json_at(value, path))
#define text_at(value, path) json_string_value(json_at(value, path))
#define assert_number(value, path, expected) \
    cr_assert_eq(number_at(value, path), expected, "%s is %lld", path, number_at(value, path))
