#include "cli/solve_report.h"

#include <inttypes.h>

#include "base/document.h"
#include "base/error.h"
#include "base/plain.h"
#include "coverage/formats/json.h"
#include "image/symbols.h"

struct row {
    const struct verdict *verdict;
    const struct module *module;
    double worth;
};

struct listing {
    VEC(struct row) rows; /* the branches that it tried, the worthiest first */
    uint64_t counts[VERDICT_KIND_COUNT];
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return COMPARE(b->worth, a->worth) ?: COMPARE(a->verdict, b->verdict);
}

/* A branch that resisted, but that the answer to another has opened, is no news. */
static int list_branches(const struct solver *solver, struct listing *listing)
{
    int result = 0;
    vec_each (verdict, &solver_verdicts(solver)->list) {
        if (verdict->kind <= VERDICT_UNTRIED ||
            (verdict->kind != VERDICT_SOLVED && solver_has_opened(solver, verdict)))
            continue;
        listing->counts[verdict->kind]++;
        struct row row = {verdict, solver_module(solver, verdict->module),
                          solver_worth(solver, verdict)};
        result = result ?: vec_push(&listing->rows, row);
    }
    vec_sort(&listing->rows, compare_rows);
    return result;
}

static void print_row(const struct row *row)
{
    const struct verdict *verdict = row->verdict;
    const struct symbol *symbol = symbols_at(row->module, verdict->offset);
    char *function = symbol ? symbols_demangle(symbol->name) : NULL;
    fputs("  ", stdout);
    plain_write_line(stdout, row->module->name);
    printf("+0x%" PRIx64 "%s", verdict->offset, function ? " in " : "");
    plain_write_line(stdout, function ?: "");
    free(function);
    fputs("\n    ", stdout);
    verdict_write_condition(stdout, plain_write_line, verdict);
    if (verdict->kind != VERDICT_SOLVED)
        printf(": %s", verdict_names[verdict->kind]);
    putchar('\n');
}

static void print_rows(const struct listing *listing, bool is_solved, size_t most)
{
    size_t shown = 0;
    vec_each (row, &listing->rows) {
        if ((row->verdict->kind == VERDICT_SOLVED) != is_solved || shown == most)
            continue;
        if (shown++ == 0)
            puts(is_solved ? "\nSolved:" : "\nNot solved:");
        print_row(row);
    }
}

static void print_limits(const struct solver_totals *totals)
{
    if (totals->cut_events || totals->cut_expressions)
        printf("Cut at the limits: %" PRIu64 " events of busy places and long paths, %" PRIu64
               " expressions.\n",
               totals->cut_events, totals->cut_expressions);
    vec_each (gap, &totals->gaps)
        printf("%s%s (%" PRIu64 ")",
               gap == totals->gaps.items ? "Instructions with no semantics: " : ", ", gap->mnemonic,
               gap->count);
    if (totals->gaps.count)
        puts(".");
}

static void print_totals(const struct solver *solver, const struct listing *listing)
{
    const struct solver_totals *totals = solver_totals(solver);
    printf("%" PRIu64 " inputs, %" PRIu64 " of which fail as they are; %" PRIu64
           " labelled runs. %s\n",
           totals->inputs, totals->failing_inputs, totals->labelled_runs,
           solver_is_over(solver) ? "It stopped early; --time gives it longer."
                                  : "Nothing is left to try.");
    printf("Tried %zu untaken branches:\n", listing->rows.count);
    for (enum verdict_kind kind = VERDICT_SOLVED; kind > VERDICT_UNTRIED; kind--)
        if (kind == VERDICT_SOLVED)
            printf("%8" PRIu64 " solved\n", listing->counts[kind]);
        else if (listing->counts[kind])
            printf("%8" PRIu64 " %s: %s\n", listing->counts[kind], verdict_names[kind],
                   verdict_meanings[kind]);
    printf("Opened %" PRIu64 " cases of switches. Tried %" PRIu64 " risky sites.\n", totals->cases,
           totals->risky_sites);
    printf("%" PRIu64 " queries: %" PRIu64 " answered cheaply, %" PRIu64 " by Z3, %" PRIu64
           " past its limits.\n",
           totals->queries, totals->cheap_answers, totals->smt_answers, totals->lost_queries);
    print_limits(totals);
}

int solve_report_text(const struct solver *solver, const char *folder, size_t rows)
{
    struct listing listing = {0};
    int result = list_branches(solver, &listing);
    if (result == 0) {
        const struct solver_totals *totals = solver_totals(solver);
        print_totals(solver, &listing);
        print_rows(&listing, true, rows);
        print_rows(&listing, false, rows);
        printf("\nWrote %" PRIu64 " new inputs, and %" PRIu64 " that fail, to ", totals->finds,
               totals->faults);
        plain_write_line(stdout, folder);
        puts(totals->faults ? "; `hwcov triage` explains those." : ".");
    }
    vec_finish(&listing.rows);
    return result;
}

static json_t *json_of_totals(const struct solver_totals *totals)
{
    const struct {
        const char *name;
        uint64_t count;
    } members[] = {
        {"inputs", totals->inputs},
        {"failing_inputs", totals->failing_inputs},
        {"labelled_runs", totals->labelled_runs},
        {"cut_events", totals->cut_events},
        {"cut_expressions", totals->cut_expressions},
        {"queries", totals->queries},
        {"cheap_answers", totals->cheap_answers},
        {"z3_answers", totals->smt_answers},
        {"lost_queries", totals->lost_queries},
        {"cases", totals->cases},
        {"risky_sites", totals->risky_sites},
        {"finds", totals->finds},
        {"faults", totals->faults},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(members); i++)
        object = document_put(object, members[i].name, json_integer((json_int_t)members[i].count));
    return object;
}

int solve_report_json(const struct solver *solver, const char *folder, size_t rows UNUSED)
{
    struct listing listing = {0};
    int result = list_branches(solver, &listing);
    json_t *branches = json_array(), *gaps = json_object();
    vec_each (row, &listing.rows) {
        json_t *branch = json_of_verdict(row->verdict);
        branch = document_put(branch, "module", plain_json_exact(row->module->name));
        branch = document_put(branch, "offset", document_hex(row->verdict->offset));
        branches = document_push(branches, branch);
    }
    vec_each (gap, &solver_totals(solver)->gaps)
        gaps = document_put(gaps, gap->mnemonic, json_integer((json_int_t)gap->count));
    json_t *report = json_pack("{sssisosbsososo}", "format", "hwcov-solve", "version", 1, "folder",
                               plain_json_exact(folder), "finished", !solver_is_over(solver),
                               "totals", json_of_totals(solver_totals(solver)), "no_semantics",
                               gaps, "branches", branches);
    if (report && result == 0)
        document_print(stdout, report);
    json_decref(report);
    vec_finish(&listing.rows);
    return result == 0 && !report ? fail_memory() : result;
}
