#include "report/triage/heap_report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    MAX_LINE = 256 /* what matters is at the start of a line */
};

struct parser {
    struct heap_report *report;
    enum heap_stack stack; /* that frames go to; HEAP_STACK_COUNT for none */
};

static const char *after(const char *line, const char *part)
{
    const char *found = strstr(line, part);
    return found ? found + strlen(part) : NULL;
}

static void add_detail(struct heap_report *report, const char *text, const char *end)
{
    size_t used = strlen(report->detail);
    const char *stop = strstr(text, end) ?: text + strlen(text);
    snprintf(report->detail + used, sizeof report->detail - used, "%s%.*s", used ? ", " : "",
             (int)(stop - text), text);
}

static void add_frame(struct parser *parser, const char *line)
{
    const char *address = after(line, " 0x");
    if (!address || parser->stack == HEAP_STACK_COUNT)
        return;
    __auto_type stack = &parser->report->stacks[parser->stack];
    if (stack->count < HEAP_REPORT_MAX_FRAMES)
        stack->addresses[stack->count++] = strtoull(address, NULL, 16);
}

static void set_kind(struct heap_report *report, const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-");
    snprintf(report->kind, sizeof report->kind, "%.*s", (int)length, text);
}

/* True once the report has ended. */
static bool read_line(struct parser *parser, const char *line)
{
    struct heap_report *report = parser->report;
    const char *rest;
    if (line[strspn(line, " ")] == '#') {
        add_frame(parser, line);
    } else if (text_starts_with(line, "SUMMARY: ")) {
        if (!report->kind[0] && (rest = after(line, "Sanitizer: ")))
            set_kind(report, rest);
        return true;
    } else if (strstr(line, "ERROR: LeakSanitizer")) {
        set_kind(report, "memory-leak");
    } else if (strstr(line, "freed by thread")) {
        parser->stack = HEAP_STACK_FREED;
    } else if (strstr(line, "allocated by thread")) {
        parser->stack = HEAP_STACK_ALLOCATED;
    } else if (strstr(line, "The write was found later")) {
        report->found_later = true;
    } else if ((rest = after(line, " is located "))) {
        add_detail(report, rest, " [");
    } else if (strstr(line, "READ of size") || strstr(line, "WRITE of size")) {
        add_detail(report, line, " at ");
    } else if (parser->stack < HEAP_STACK_COUNT && report->stacks[parser->stack].count) {
        parser->stack = HEAP_STACK_COUNT;
    }
    return false;
}

bool heap_report_parse(const char *text, size_t size, int pid, struct heap_report *report)
{
    /* The pid tells the report from text that the target only repeats. */
    char opening[sizeof "==-2147483648==ERROR: "];
    size_t opening_size = snprintf(opening, sizeof opening, "==%d==ERROR: ", pid);
    const char *end = text + size, *at = NULL;
    for (const char *next = text; (next = memmem(next, end - next, opening, opening_size));)
        at = next++;
    if (!at)
        return false;
    *report = (struct heap_report){0};
    struct parser parser = {report, HEAP_STACK_FAULT};
    while (at < end) {
        const char *line_end = memchr(at, '\n', end - at) ?: end;
        char line[MAX_LINE];
        size_t length = MIN((size_t)(line_end - at), sizeof line - 1);
        memcpy(line, at, length);
        line[length] = '\0';
        if (read_line(&parser, line))
            return report->kind[0];
        at = line_end + (line_end < end);
    }
    return false;
}
