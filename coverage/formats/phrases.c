#include "coverage/formats/phrases.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "coverage/analysis/references.h"
#include "image/symbols.h"

enum {
    MAX_WHOLE_NAME = 120
};

double phrase_percent(struct ratio ratio)
{
    /* Halves go up, as in the page; printf would take them to the even digit. */
    double percent = ratio.total ? round(1000.0 * ratio.covered / ratio.total) / 10 : 0;
    return ratio.covered && ratio.covered < ratio.total ? MAX(0.1, MIN(percent, 99.9)) : percent;
}

const char *phrase_ratio(struct ratio ratio, char text[RATIO_TEXT_SIZE])
{
    snprintf(text, RATIO_TEXT_SIZE, "%" PRIu32 "/%" PRIu32 " %5.1f%%", ratio.covered, ratio.total,
             phrase_percent(ratio));
    return ratio.total ? text : "-";
}

void phrase_runs(FILE *stream, const struct profile_totals *totals)
{
    const struct {
        uint64_t count;
        const char *text;
    } parts[] = {
        {totals->crashes, "crashed"},
        {totals->timeouts, "timed out"},
        {totals->skipped, "skipped as unreadable or too large"},
        {totals->not_run, "not run, as hwcov was interrupted"},
        {totals->inferred, "with block counts inferred from edges"},
        {totals->gaps, "gaps in the trace"},
        {totals->generated, "ran generated code, which is not covered"},
    };
    fprintf(stream, "%" PRIu64 " run%s", totals->runs, totals->runs == 1 ? "" : "s");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].count)
            fprintf(stream, "; %" PRIu64 " %s", parts[i].count, parts[i].text);
    fputs(".\n", stream);
}

void phrase_unused_modules(FILE *stream, text_printer print, const struct analysis *analysis)
{
    size_t first = analysis_leading_modules(analysis);
    for (size_t i = first; i < analysis->modules.count; i++) {
        fputs(i == first ? "\nUnused, but for start-up and exit code: " : ", ", stream);
        print(stream, analysis->modules.items[i].name);
    }
    if (first < analysis->modules.count)
        fputs(".\n", stream);
}

/* Cuts template arguments out in place, unless an operator's name upsets the brackets. */
static void drop_template_arguments(char *name)
{
    int depth = 0;
    for (const char *from = name; *from && depth >= 0; from++)
        depth += (*from == '<') - (*from == '>');
    if (depth != 0)
        return;
    char *into = name;
    for (const char *from = name; *from; from++) {
        depth -= *from == '>';
        if (depth == 0)
            *into++ = *from;
        depth += *from == '<';
    }
    *into = '\0';
}

int phrase_function(FILE *stream, text_printer print, const struct module_analysis *module,
                    const struct function *function)
{
    char *name = analysis_function_name(module, function);
    if (!name)
        return -ERROR_MEMORY;
    if (strlen(name) > MAX_WHOLE_NAME)
        drop_template_arguments(name);
    print(stream, name);
    free(name);
    return 0;
}

void phrase_hint(FILE *stream, text_printer print, const char *before,
                 const struct module_analysis *module, const struct function *function)
{
    char hint[HINT_SIZE];
    reference_hint(module, function, hint);
    if (*hint) {
        fputs(before, stream);
        print(stream, hint);
    }
}

int phrase_place(FILE *stream, text_printer print, const struct analysis *analysis,
                 const struct module_analysis *module, uint64_t offset)
{
    const struct function *function = analysis_function_at(module, offset);
    int result = function ? phrase_function(stream, print, module, function) : 0;
    fputs(" (", stream);
    print(stream, module->name);
    fprintf(stream, "+0x%" PRIx64, offset);
    struct source_place place = analysis_place_at(module, offset);
    if (place.line) {
        fputs(", ", stream);
        print(stream, text_base_name(analysis->sources.files.items[place.file].path));
        fprintf(stream, ":%" PRIu32, place.line);
    }
    fputc(')', stream);
    return result;
}

void phrase_guard(FILE *stream, text_printer print, const struct frontier_branch *branch)
{
    struct frontier_guard guard;
    frontier_find_guard(branch, &guard);
    if (guard.compare[0]) {
        print(stream, guard.compare);
        fputs("; ", stream);
    }
    print(stream, guard.branch);
    char *callee = guard.callee ? symbols_demangle(guard.callee) : NULL;
    if (callee) {
        fputs(", after ", stream);
        print(stream, callee);
    }
    free(callee);
}
