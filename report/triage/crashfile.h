/* The parts of crash.json. docs/triage.md has the schema. Each gives a new value, or NULL if
 * memory ran out. */
#pragma once

#include <jansson.h>
#include <time.h>

#include "report/triage/crash.h"

/* All that one run shows: kind, summary, signal, registers, stacks, last branches and output. */
json_t *crashfile_evidence(const struct crash *crash);
/* Identifies the code in scope. */
json_t *crashfile_build(const struct space *space);
json_t *crashfile_date(time_t date);
json_t *crashfile_hash(uint64_t hash);

/* A borrowed string member, or "". */
const char *crashfile_text(const json_t *object, const char *key);
/* An integer member, or 0. */
json_int_t crashfile_number(const json_t *object, const char *key);
/* Whether the status is "fixed", however the user typed that. */
bool crashfile_is_fixed(const json_t *record);
