/* The wording that the terminal and Markdown share. */
#pragma once

#include "coverage/formats/formats.h"

/* How text from a binary or a path is written: plain_write_markdown(), or plainly. */
typedef void (*text_printer)(FILE *stream, const char *text);

enum {
    RATIO_TEXT_SIZE = 32
};

/* With one decimal, it shows as 100 or 0 only when that is exact. */
double phrase_percent(struct ratio ratio);
/* "12/40 30.0%", or "-". */
const char *phrase_ratio(struct ratio ratio, char text[RATIO_TEXT_SIZE]);
/* "120 runs; 2 crashed; 1 timed out." */
void phrase_runs(FILE *stream, const struct profile_totals *totals);
/* A paragraph that names them, if there are any. */
void phrase_unused_modules(FILE *stream, text_printer print, const struct analysis *analysis);
/* A long name loses its template arguments. */
int phrase_function(FILE *stream, text_printer print, const struct module_analysis *module,
                    const struct function *function);
/* Writes `before` and the function's hint, if it has one. */
void phrase_hint(FILE *stream, text_printer print, const char *before,
                 const struct module_analysis *module, const struct function *function);
/* "parse (app+0x1234, parse.c:12)" */
int phrase_place(FILE *stream, text_printer print, const struct analysis *analysis,
                 const struct module_analysis *module, uint64_t offset);
/* "cmp eax, 0x41; jnz 0x1250, after strcmp" */
void phrase_guard(FILE *stream, text_printer print, const struct frontier_branch *branch);
