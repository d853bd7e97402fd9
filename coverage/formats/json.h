/* The parts of report.json that the page has too. Each is new, or NULL if memory ran out. */
#pragma once

#include "base/document.h"
#include "base/plain.h"
#include "coverage/formats/formats.h"

/* An index in the profile's inputs, or null. */
json_t *json_of_input(uint32_t input);
json_t *json_of_function_name(const struct module_analysis *module,
                              const struct function *function);
json_t *json_of_ratios(const struct ratio ratios[METRIC_COUNT]);
json_t *json_of_runs(const struct profile *profile);
json_t *json_of_growth(const struct analysis *analysis);
/* The best `rows` branches and seeds. */
json_t *json_of_frontier(const struct frontier *frontier, size_t rows);
json_t *json_of_seeds(const struct frontier *frontier, size_t rows);
json_t *json_of_guard(const struct frontier_branch *branch);
json_t *json_of_verdict(const struct verdict *verdict);
