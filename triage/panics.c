#include "triage/panics.h"

#include <string.h>
#include <xxhash.h>

#include "image/elf.h"

#define RUST_OPENING " panicked at "

/* A part of the output, which may hold any bytes. */
struct span {
    const char *start, *end;
};

static size_t span_size(struct span span)
{
    return span.end - span.start;
}

static const char *find(struct span span, const char *text)
{
    return memmem(span.start, span_size(span), text, strlen(text));
}

static const char *find_last(struct span span, const char *text)
{
    const char *last = NULL;
    for (const char *found; (found = find(span, text)); span.start = found + 1)
        last = found;
    return last;
}

/* Takes the first line off `rest`. */
static struct span take_line(struct span *rest)
{
    struct span line = {rest->start, find(*rest, "\n") ?: rest->end};
    rest->start = line.end + (line.end < rest->end);
    return line;
}

static bool starts_with(struct span span, const char *text)
{
    return span_size(span) >= strlen(text) && memcmp(span.start, text, strlen(text)) == 0;
}

/* What follows the opening words of the panic that counts, or NULL. That is the last, unless it
 * only says that the one before it could not unwind, or that it ended a thread. */
static const char *find_rust_panic(struct span output)
{
    static const char *const echoes[] = {"panic in a function that cannot unwind",
                                         "panic in a destructor during cleanup",
                                         "value: Any { .. }"};
    const char *found = NULL, *opening;
    for (bool is_echo = true; is_echo && (opening = find_last(output, RUST_OPENING));) {
        found = opening + strlen(RUST_OPENING);
        is_echo = false;
        for (size_t i = 0; i < COUNT_OF(echoes); i++)
            is_echo |= find((struct span){found, output.end}, echoes[i]) != NULL;
        output.end = opening;
    }
    return found;
}

bool panics_has_rust(const char *output, size_t size)
{
    return find_rust_panic((struct span){output, output + size});
}

/* A backtrace or a note follows these words, so they are not the last. */
static void read_rust_lack_of_memory(struct crash *crash, struct span output)
{
    if (!(output.start = find_last(output, "memory allocation of ")))
        return;
    struct span line = take_line(&output);
    if (find(line, " bytes failed"))
        crash_name(crash, CRASH_OUT_OF_MEMORY, "%.*s", (int)span_size(line), line.start);
}

/* It is "PLACE:\nMESSAGE", or before Rust 1.73 "'MESSAGE', PLACE". */
void panics_read_rust(struct crash *crash)
{
    struct span rest = {crash->output, crash->output + crash->output_size}, place, message;
    const char *panic = find_rust_panic(rest);
    if (!panic) {
        read_rust_lack_of_memory(crash, rest);
        return;
    }
    rest.start = panic;
    const char *quote = starts_with(rest, "'") ? find_last(rest, "', ") : NULL;
    if (quote) {
        message = take_line(&(struct span){rest.start + 1, quote});
        place = take_line(&(struct span){quote + strlen("', "), rest.end});
    } else {
        place = take_line(&rest);
        place.end -= span_size(place) && place.end[-1] == ':';
        message = take_line(&rest);
    }
    crash_name(crash, CRASH_PANIC, "%.*s: %.*s", (int)span_size(place), place.start,
               (int)span_size(message), message.start);
    crash->site = XXH3_64bits(place.start, span_size(place));
}

static bool is_in_go(const struct crash *crash)
{
    const struct module *module = crash->stack.count ? crash->stack.items->module : NULL;
    return module && module->private->is_go;
}

/* Leaves `rest` at the first goroutine after the last message, which is the one that failed. */
static struct span take_go_message(struct span *rest)
{
    struct span message = {0}, after = *rest;
    for (struct span lines = *rest; span_size(lines);) {
        struct span line = take_line(&lines);
        const char *start = find(line, "fatal error: ") ?: find(line, "panic: ");
        /* An indented panic came while the one above it was handled. */
        if (start && *line.start != '\t') {
            message = (struct span){start, line.end};
            after = lines;
        }
    }
    while (span_size(after) && !starts_with(take_line(&after), "goroutine "))
        continue;
    *rest = after;
    return message;
}

/* Under GOTRACEBACK=crash, the second line of each frame ends with its pc. */
static int read_goroutine(struct span rest, const struct space *space, frame_list *stack)
{
    bool is_exact = true;
    int result = 0;
    for (struct span line; result == 0 && span_size(line = take_line(&rest));) {
        const char *pc = find(line, " pc=0x");
        if (!pc || line.end == rest.end) /* so a line feed ends the number */
            continue;
        struct frame frame = frame_at(space, strtoull(pc + strlen(" pc="), NULL, 16) - !is_exact);
        /* The signal handler makes it look as if the faulting instruction had called this. */
        is_exact = strcmp(frame_symbol(&frame) ?: "", "runtime.sigpanic") == 0;
        result = vec_push(stack, frame);
    }
    return result;
}

static const char *name_go_kind(struct span message)
{
    if (starts_with(message, "fatal error: stack overflow"))
        return CRASH_STACK_EXHAUSTION;
    bool lacks_memory = starts_with(message, "fatal error: ") && find(message, "out of memory");
    return lacks_memory ? CRASH_OUT_OF_MEMORY : CRASH_PANIC;
}

int panics_read_go(struct crash *crash, const struct space *space)
{
    struct span rest = {crash->output, crash->output + crash->output_size};
    struct span message = is_in_go(crash) ? take_go_message(&rest) : (struct span){0};
    if (!message.start)
        return 0;
    crash_name(crash, name_go_kind(message), "%.*s", (int)span_size(message), message.start);
    if (strcmp(crash->kind, CRASH_STACK_EXHAUSTION) == 0)
        crash->rule = RULE_RECURSION;
    if (!find(rest, " pc=0x"))
        return 1;
    crash->stack.count = 0;
    crash->stack_destroyed = false;
    return read_goroutine(rest, space, &crash->stack) ?: 1;
}
