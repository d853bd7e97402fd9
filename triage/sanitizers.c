#include "triage/sanitizers.h"

#include <inttypes.h>
#include <string.h>

#include "abi/heap.h"
#include "base/process.h"

#define KIND_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

enum {
    MAX_LINE = 256 /* what matters is at the start of a line */
};

static void begin_finding(struct crash *crash, const char *kind)
{
    snprintf(crash->kind, sizeof crash->kind, "%.*s", (int)strspn(kind, KIND_LETTERS), kind);
    crash->detail[0] = '\0';
    crash->stack_destroyed = false;
    crash->from_heap_checker = true;
}

/* Adds `text`, up to `end` if it has that. */
static void add_detail(struct crash *crash, const char *text, const char *end)
{
    size_t used = strlen(crash->detail);
    const char *stop = strstr(text, end) ?: text + strlen(text);
    snprintf(crash->detail + used, sizeof crash->detail - used, "%s%.*s", used ? ", " : "",
             (int)(stop - text), text);
}

static int take_stack(frame_list *list, const struct heap_stack *stack, const struct space *space)
{
    int result = list->count = 0;
    for (size_t i = 0; i < MIN(stack->depth, HEAP_STACK_FRAMES) && result == 0; i++)
        result = vec_push(list, frame_at(space, stack->frames[i]));
    return result;
}

int sanitizers_read_record(struct crash *crash, const struct runner_crash *state)
{
    struct heap_finding found;
    if (!state->heap_finding ||
        process_read(state->tid, state->heap_finding, &found, sizeof found) != sizeof found ||
        !heap_kind_name(found.kind))
        return 0;
    char text[CRASH_DETAIL_SIZE];
    char kind[HEAP_KIND_SIZE];
    heap_finding_name(&found, kind);
    begin_finding(crash, kind);
    if (found.kind == HEAP_OVERFLOW || found.kind == HEAP_USE_AFTER_FREE ||
        heap_kind_is_of_variable(found.kind))
        snprintf(crash->detail, sizeof crash->detail, "%s of size %" PRIu64,
                 found.writes ? "WRITE" : "READ", found.size);
    uint64_t distance;
    const char *side = heap_finding_side(&found, &distance);
    snprintf(text, sizeof text, "%" PRIu64 " bytes %s %" PRIu64 "-byte region", distance, side,
             found.block_size);
    if (found.kind == HEAP_UNINITIALIZED)
        add_detail(crash, found.block_start ? "from the heap" : "from the stack", "\n");
    else if (found.block_start)
        add_detail(crash, text, "\n");
    crash->rule = found.is_late && found.allocated.depth ? RULE_ALLOCATION : RULE_STACK;
    int result = take_stack(&crash->stack, &found.stack, state->space);
    result = result ?: take_stack(&crash->freed, &found.freed, state->space);
    result = result ?: take_stack(&crash->allocated, &found.allocated, state->space);
    return result < 0 ? result : 1;
}

static const char *after(const char *line, const char *part)
{
    const char *found = strstr(line, part);
    return found ? found + strlen(part) : NULL;
}

/* `frames` is the stack that is being listed, or NULL between stacks. */
static int read_line(struct crash *crash, const char *line, const struct space *space,
                     frame_list **frames)
{
    const char *rest;
    if (line[strspn(line, " ")] == '#') {
        if (*frames && (rest = after(line, " 0x")))
            return vec_push(*frames, frame_at(space, strtoull(rest, NULL, 16)));
    } else if (strstr(line, "freed by thread")) {
        *frames = &crash->freed;
    } else if (strstr(line, "allocated by thread")) {
        *frames = &crash->allocated;
    } else if ((rest = after(line, " is located "))) {
        add_detail(crash, rest, " [");
    } else if (strstr(line, "READ of size") || strstr(line, "WRITE of size")) {
        add_detail(crash, line, " at ");
    } else if (*frames && (*frames)->count) {
        *frames = NULL;
    }
    return 0;
}

/* Gives the start of the next line. */
static const char *copy_line(const char *at, const char *end, char line[MAX_LINE])
{
    const char *line_end = memchr(at, '\n', end - at) ?: end;
    snprintf(line, MAX_LINE, "%.*s", (int)(line_end - at), at);
    return line_end + (line_end < end);
}

int sanitizers_read_report(struct crash *crash, const struct runner_crash *state)
{
    /* The pid tells the report from text that the target only repeats. */
    char line[MAX_LINE];
    size_t size = snprintf(line, sizeof line, "==%d==ERROR: ", state->shown_pid);
    const char *end = crash->output + crash->output_size, *at = end;
    for (const char *next = crash->output; (next = memmem(next, end - next, line, size));)
        at = next++;
    const char *summary = memmem(at, end - at, "\nSUMMARY: ", strlen("\nSUMMARY: "));
    if (!summary)
        return 0;
    copy_line(at, end, line);
    bool is_leak = strstr(line, "LeakSanitizer");
    copy_line(summary + 1, end, line);
    const char *kind = is_leak ? heap_kind_name(HEAP_LEAK) : after(line, "Sanitizer: ");
    if (!kind || !strspn(kind, KIND_LETTERS))
        return 0;
    begin_finding(crash, kind);
    frame_list *frames = &crash->stack;
    size_t walked = frames->count;
    int result = frames->count = 0;
    while (at < summary && result == 0) {
        at = copy_line(at, end, line);
        result = read_line(crash, line, state->space, &frames);
    }
    crash->stack.count = crash->stack.count ?: walked;
    return result ?: 1;
}
