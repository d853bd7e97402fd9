/* Shared by the tests of fuzz, triage and regress. What these give lives until the test ends. */
#pragma once

#include <jansson.h>
#include <string.h>

#include "tests/support/support.h"
#include "triage/crashfile.h"

#define PROGRAMS BUILD_ROOT "/tests/triage/"
#define FAULTS "'" PROGRAMS "faults' @@"
#define FIXED_FAULTS "'" PROGRAMS "faults-fixed' @@"
#define SAMPLES SOURCE_ROOT "/tests/triage/samples"

/* Runs hwcov with these arguments, and expects that exit code. */
struct outcome hwcov(int code, const char *arguments);
/* Writes each of the words to a file of its own in the folder. */
void write_inputs(const char *folder, const char *words);
json_t *parse_json(const char *text);
/* Triages the folder `in` into `store`, and gives the buckets of the JSON report. */
json_t *triage(const char *arguments);
/* The content of a bucket's minimized input in `store`. */
const char *input_of(const json_t *bucket);
/* The only bucket whose input starts so, or the test fails. */
json_t *bucket_for(const json_t *buckets, const char *start);
size_t size_of(const json_t *object, const char *key);
