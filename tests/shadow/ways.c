#include "tests/shadow/ways.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct outcome run_case(const char *way, const char *program, const char *name)
{
    return shell("exec %s'" PROGRAMS "%s' %s", way, program, name);
}

const struct case_result *run_cases(const char *way, const char *program)
{
    static struct case_result kept[1024];
    static size_t count;
    struct outcome outcome = run_case(way, program, "all");
    cr_assert(outcome.code == 0 && *outcome.out, "%s gave %d: %s", program, outcome.code,
              outcome.err);
    const struct case_result *first = &kept[count];
    for (const char *line = outcome.out; *line; line = strchr(line, '\n') + 1) {
        const char *name = format("%.*s", (int)strcspn(line, " "), line);
        cr_assert_lt(count + 1, COUNT_OF(kept));
        kept[count++] =
            (struct case_result){name, read_file(scratch(name), NULL), atoi(line + strlen(name))};
    }
    count++;
    return first;
}

const char *kind_in(const char *report)
{
    const char *lead = "SUMMARY: AddressSanitizer: ", *summary = strstr(report, lead);
    const char *kind = summary ? summary + strlen(lead) : "";
    return format("%.*s", (int)strcspn(kind, " \n"), kind);
}

void expect_clean(const struct case_result *result)
{
    cr_expect(result->code == 0 && !*result->report, "%s gave %d: %s", result->name, result->code,
              result->report);
}

void expect_finding(const struct case_result *result, const char *kind)
{
    cr_expect(result->code == ABORTED && strcmp(kind_in(result->report), kind) == 0,
              "%s gave %d, and should be a %s: %s", result->name, result->code, kind,
              result->report);
}

void assert_clean(const char *way, const char *program, const char *name)
{
    struct outcome outcome = run_case(way, program, name);
    expect_clean(&(struct case_result){name, outcome.err, outcome.code});
}

const char *assert_finding(const char *way, const char *program, const char *name, const char *kind)
{
    struct outcome outcome = run_case(way, program, name);
    expect_finding(&(struct case_result){name, outcome.err, outcome.code}, kind);
    return outcome.err;
}

void require_musl(void)
{
    if (access(PROGRAMS "faults-musl", X_OK) != 0)
        cr_skip_test("there was no musl-gcc to build with");
}
