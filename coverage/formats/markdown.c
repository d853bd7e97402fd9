/* A summary that fits a pull request or a CI job's page. */
#include <inttypes.h>

#include "base/plain.h"
#include "coverage/formats/phrases.h"

enum {
    FRONTIER_ROWS = 10
};

static void write_ratios(FILE *stream, const struct ratio ratios[METRIC_COUNT])
{
    char text[RATIO_TEXT_SIZE];
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        fprintf(stream, " | %s", phrase_ratio(ratios[metric], text));
    fputs(" |\n", stream);
}

static int write_frontier(FILE *stream, const struct frontier *frontier)
{
    fputs("\n## Branches that block the most\n\n"
          "| Branch | Guard | Blocks behind | Risky sites | Decided by | Solver |\n"
          "|---|---|--:|--:|---|---|\n",
          stream);
    int result = 0;
    for (size_t i = 0; i < MIN(frontier->entries.count, (size_t)FRONTIER_ROWS) && !result; i++) {
        const struct frontier_branch *branch = frontier->entries.items[i];
        fputs("| ", stream);
        result = phrase_place(stream, plain_write_markdown, frontier->analysis, branch->module,
                              branch->block->last);
        fputs(" | ", stream);
        phrase_guard(stream, plain_write_markdown, branch);
        fprintf(stream, " | %" PRIu32 " | %" PRIu32 " | ", branch->reach.blocks,
                branch->reach.sites);
        if (branch->verdict)
            verdict_write_condition(stream, plain_write_markdown, branch->verdict);
        fprintf(stream, " | %s |\n", branch->verdict ? verdict_names[branch->verdict->kind] : "");
    }
    return result;
}

int format_markdown(FILE *stream, const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    fputs("# Coverage\n\n", stream);
    phrase_runs(stream, &analysis->profile->totals);
    fputs("\n| Module | Functions | Blocks | Branches | Lines |\n|---|--:|--:|--:|--:|\n", stream);
    size_t leading = analysis_leading_modules(analysis);
    for (size_t i = 0; i < leading; i++) {
        fputs("| ", stream);
        plain_write_markdown(stream, analysis->modules.items[i].name);
        write_ratios(stream, analysis->modules.items[i].ratios);
    }
    fputs(leading < analysis->modules.count ? "| Total, with the unused modules" : "| **Total**",
          stream);
    write_ratios(stream, analysis->ratios);
    phrase_unused_modules(stream, plain_write_markdown, analysis);
    return report->frontier->entries.count ? write_frontier(stream, report->frontier) : 0;
}
