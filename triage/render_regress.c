/* The reports of a regression run. */
#include <string.h>

#include "base/document.h"
#include "base/plain.h"
#include "triage/regress.h"
#include "triage/render.h"

static bool has_outcome(const json_t *result, const char *outcome)
{
    return strcmp(document_text(result, "outcome"), outcome) == 0;
}

static const char *explain(const json_t *result)
{
    if (has_outcome(result, REGRESS_UNCHECKED))
        return document_text(result, "reason");
    return document_text(json_object_get(result, "now"), "summary");
}

static void write_text_result(const json_t *result, FILE *stream)
{
    fprintf(stream, "%-4s %-9s ", document_is_true(result, "failure") ? "FAIL" : "",
            document_text(result, "outcome"));
    plain_write_line(stream, document_text(result, "bucket"));
    if (*document_text(result, "ticket")) {
        fputs("  ", stream);
        plain_write_line(stream, document_text(result, "ticket"));
    }
    if (*document_text(result, "same_as"))
        fprintf(stream, "  now leads to %s", document_text(result, "same_as"));
    json_int_t failures = document_number(result, "failures"),
               runs = document_number(result, "runs");
    if (failures && failures < runs)
        fprintf(stream, "  in %" JSON_INTEGER_FORMAT " of %" JSON_INTEGER_FORMAT " runs", failures,
                runs);
    if (!has_outcome(result, REGRESS_FIXED) && !has_outcome(result, REGRESS_OPEN))
        fprintf(stream, "\n%15s%s", "", explain(result));
    fputc('\n', stream);
}

void render_regress_text(FILE *stream, const json_t *report)
{
    size_t index;
    const json_t *result, *counts = json_object_get(report, "counts");
    json_array_foreach (json_object_get(report, "results"), index, result)
        write_text_result(result, stream);
    static const char *const outcomes[] = {REGRESS_OPEN, REGRESS_FIXED, REGRESS_REGRESSED,
                                           REGRESS_DIFFERENT, REGRESS_UNCHECKED};
    enum {
        ALWAYS_SHOWN = 3
    };
    for (size_t i = 0; i < COUNT_OF(outcomes); i++)
        if (i < ALWAYS_SHOWN || document_number(counts, outcomes[i]))
            fprintf(stream, "%s%" JSON_INTEGER_FORMAT " %s", i ? ", " : "",
                    document_number(counts, outcomes[i]), outcomes[i]);
    fputc('\n', stream);
}

static void write_xml_stack(const json_t *result, FILE *stream)
{
    size_t index, size;
    const json_t *frame;
    json_array_foreach (json_object_get(json_object_get(result, "now"), "stack"), index, frame) {
        char *text = NULL;
        FILE *line = open_memstream(&text, &size);
        if (!line)
            return;
        render_frame(frame, line);
        fprintf(stream, "\n#%zu ", index);
        if (fclose(line) == 0)
            plain_write_xml(stream, text);
        free(text);
    }
}

/* A bucket that is known to be open is a skipped test. */
static void write_test_case(const json_t *result, FILE *stream)
{
    fputs("    <testcase classname=\"hwcov.regress\" name=\"", stream);
    plain_write_xml(stream, document_text(result, "bucket"));
    fprintf(stream, "\" time=\"%.3f\"", json_real_value(json_object_get(result, "seconds")));
    if (has_outcome(result, REGRESS_FIXED)) {
        fputs("/>\n", stream);
        return;
    }
    const char *element = document_is_true(result, "failure") ? "failure" : "skipped";
    fprintf(stream, ">\n      <%s message=\"%s: ", element, document_text(result, "outcome"));
    plain_write_xml(stream, explain(result));
    fputs("\">", stream);
    plain_write_xml(stream, document_text(result, "description"));
    if (*document_text(result, "ticket"))
        fputs("\nTicket: ", stream);
    plain_write_xml(stream, document_text(result, "ticket"));
    write_xml_stack(result, stream);
    fprintf(stream, "</%s>\n    </testcase>\n", element);
}

void render_regress_junit(FILE *stream, const json_t *report)
{
    const json_t *results = json_object_get(report, "results"), *result;
    size_t tests = json_array_size(results), failures = document_number(report, "failures"), index;
    size_t fixed = document_number(json_object_get(report, "counts"), REGRESS_FIXED);
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"hwcov regress\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
            "skipped=\"%zu\">\n",
            tests, failures, tests - failures - fixed);
    json_array_foreach (results, index, result)
        write_test_case(result, stream);
    fputs("  </testsuite>\n</testsuites>\n", stream);
}
