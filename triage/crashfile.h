/* The parts of crash.json. docs/formats.md has the schema. Each gives a new value, or NULL if
 * memory ran out. */
#pragma once

#include <jansson.h>

#include "base/document.h"
#include "triage/crash.h"

/* All that one run shows: kind, summary, signal, registers, stacks, last branches, output and the
 * exchange. */
json_t *crashfile_evidence(const struct crash *crash);
/* Identifies the code in scope. */
json_t *crashfile_build(const struct space *space);
/* A hash of the code and data of each module in scope. */
json_t *crashfile_modules(const struct space *space);
/* Whether the status is "fixed", however the user typed that. */
bool crashfile_is_fixed(const json_t *record);
