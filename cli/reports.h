/* What the commands that write or read coverage share. */
#pragma once

#include "cli/cli.h"
#include "coverage/formats/formats.h"
#include "coverage/versions/changes.h"
#include "solver/solver.h"

enum {
    REPORT_DEFAULT_ROWS = 20
};

struct report_settings {
    const char *folder, *history;
    text_list thresholds;
    uint64_t rows;
    bool data_only;
    struct analysis_options analysis;
    struct report_options formats;
};

/* What the frontier knows beside the coverage. A zeroed one has nothing. */
struct report_survey {
    struct verdicts verdicts;
    struct changes changes;
    const struct solver_options *solver; /* to add verdicts by running the target; or NULL */
};

/* Rows for an option table, whose settings hold the named struct at the offset `at`. */
// clang-format off
#define ANALYSIS_OPTIONS(at) /* struct analysis_options */                                         \
    {"binary", 0, OPTION_LIST, (at) + offsetof(struct analysis_options, binaries), "FILE|DIR",     \
     "where the profiled binaries are, if they have moved"},                                       \
    {"symbols", 0, OPTION_LIST, (at) + offsetof(struct analysis_options, symbol_lists),            \
     "[MODULE=]FILE", "name functions from a list of Ghidra, IDA, Binary Ninja, radare2 or nm"},   \
    {"source-map", 0, OPTION_LIST, (at) + offsetof(struct analysis_options, source_maps),          \
     "OLD=NEW", "source files that were in OLD are now in NEW"},                                   \
    {"include-source", 0, OPTION_LIST, (at) + offsetof(struct analysis_options, sources.include),  \
     "GLOB", "report only on these source files or folders"},                                      \
    {"exclude-source", 0, OPTION_LIST, (at) + offsetof(struct analysis_options, sources.exclude),  \
     "GLOB", "leave these out"},                                                                   \
    {"include-function", 0, OPTION_LIST,                                                           \
     (at) + offsetof(struct analysis_options, functions.include), "GLOB",                          \
     "report only on these functions"},                                                            \
    {"exclude-function", 0, OPTION_LIST,                                                           \
     (at) + offsetof(struct analysis_options, functions.exclude), "GLOB", "leave these out"},      \
    {"no-markers", 0, OPTION_FLAG, (at) + offsetof(struct analysis_options, no_markers), NULL,     \
     "take no notice of LCOV_EXCL comments"}

#define REPORT_AT(at, field) ((at) + offsetof(struct report_settings, field))
#define REPORT_OPTIONS(at) /* struct report_settings */                                            \
    {"output", 'o', OPTION_TEXT, REPORT_AT(at, folder), "DIR",                                     \
     "write coverage.hwcov and the reports here"},                                                 \
    {"fail-under", 0, OPTION_LIST, REPORT_AT(at, thresholds), "[METRIC=]PERCENT",                  \
     "exit 1 below this share of blocks, or of functions, branches or lines"},                     \
    {"top", 0, OPTION_NUMBER, REPORT_AT(at, rows), "N",                                            \
     "list N functions of each module (default 20)"},                                              \
    {"history", 0, OPTION_TEXT, REPORT_AT(at, history), "FILE",                                    \
     "append the totals here, not to DIR/history.jsonl"},                                          \
    {"data-only", 0, OPTION_FLAG, REPORT_AT(at, data_only), NULL,                                  \
     "write only coverage.hwcov, for a later merge"},                                              \
    {"page-budget", 0, OPTION_NUMBER, REPORT_AT(at, formats.page_budget), "N",                     \
     "list up to N instructions in index.html (default 400000)"},                                  \
    {"all-sources", 0, OPTION_FLAG, REPORT_AT(at, formats.all_sources), NULL,                      \
     "lcov.info and cobertura.xml also list source files that are not here"},                      \
    ANALYSIS_OPTIONS(REPORT_AT(at, analysis))
// clang-format on

/* Checks the settings and creates the folder, so that a mistake shows before a long replay. */
int reports_prepare(const struct report_settings *settings);
/* Writes the coverage file and the reports, prints the table, and applies the thresholds. */
int reports_write(const struct report_settings *settings, const struct profile *profile,
                  struct report_survey *survey);
/* A new string: the file of that name beside the one that `profile` was read from. */
char *reports_path_beside(const struct profile *profile, const char *name);
/* Adds what lies beside that file. */
int reports_read_survey(const struct profile *profile, struct report_survey *survey);
void reports_finish_survey(struct report_survey *survey);
/* Refuses a --source-map without "=", and a symbol list that cannot be read. */
int reports_check_analysis(const struct analysis_options *options);
