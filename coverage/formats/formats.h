/* The reports. Each writer leaves stream errors for its caller to find. */
#pragma once

#include <stdio.h>

#include "coverage/analysis/diff.h"
#include "coverage/frontier/frontier.h"
#include "coverage/versions/version_diff.h"

struct report_options {
    bool all_sources;     /* lcov.info also lists files that are not on this machine */
    uint64_t page_budget; /* instructions that the page may list; 0 for the default */
};

struct report {
    const struct analysis *analysis;
    const struct frontier *frontier;
    struct report_options options;
};

int format_json(FILE *stream, const struct report *report);
int format_html(FILE *stream, const struct report *report);
int format_markdown(FILE *stream, const struct report *report);
int format_lcov(FILE *stream, const struct report *report);
int format_cobertura(FILE *stream, const struct report *report);
/* Whether those two list the file. */
bool formats_list_source(const struct report *report, const struct source_file *file);
int format_drcov(FILE *stream, const struct report *report);
int format_module_offsets(FILE *stream, const struct report *report);
/* One line for a history. */
int format_history(FILE *stream, const struct report *report);

/* For a terminal. Each list has at most `rows` rows. */
int format_table(FILE *stream, const struct analysis *analysis, size_t rows);
int format_frontier_table(FILE *stream, const struct frontier *frontier, size_t rows);
int format_diff_table(FILE *stream, const struct diff *diff, size_t rows);
int format_versions_table(FILE *stream, const struct version_diff *diff, size_t rows);

int format_frontier_json(FILE *stream, const struct frontier *frontier, size_t rows);
int format_diff_json(FILE *stream, const struct diff *diff);
int format_versions_json(FILE *stream, const struct version_diff *diff);

/* Writes every report to a folder that exists. `history` is NULL for the file in that folder. */
int formats_write_all(const struct report *report, const char *folder, const char *history);
