#include "tests/shadow/ways.h"

#include <string.h>

struct outcome run_case(const char *way, const char *program, const char *name)
{
    return shell("exec %s'" PROGRAMS "%s' %s", way, program, name);
}

const char **list_cases(const char *program)
{
    static const char *names[256];
    size_t count = 0;
    for (const char *line = run_case("", program, "").out; *line; line = strchr(line, '\n') + 1)
        names[count++] = format("%.*s", (int)strcspn(line, "\n"), line);
    cr_assert_gt(count, 0);
    names[count] = NULL;
    return names;
}

const char *kind_in(const char *report)
{
    const char *lead = "SUMMARY: AddressSanitizer: ", *summary = strstr(report, lead);
    const char *kind = summary ? summary + strlen(lead) : "";
    return format("%.*s", (int)strcspn(kind, " \n"), kind);
}

void assert_clean(const char *way, const char *program, const char *name)
{
    struct outcome outcome = run_case(way, program, name);
    cr_expect(outcome.code == 0 && !*outcome.err, "%s %s gave %d: %s", program, name, outcome.code,
              outcome.err);
}

const char *assert_finding(const char *way, const char *program, const char *name, const char *kind)
{
    struct outcome outcome = run_case(way, program, name);
    cr_expect(outcome.code == ABORTED && strcmp(kind_in(outcome.err), kind) == 0,
              "%s %s gave %d, and should be a %s: %s", program, name, outcome.code, kind,
              outcome.err);
    return outcome.err;
}
