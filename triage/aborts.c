/* Why a program called abort(). */
#include <string.h>

#include "forkserver/stack/runtimes.h"
#include "triage/crash.h"
#include "triage/panics.h"

enum {
    LAST_WORDS = 4096,       /* of the output; the runtime speaks last */
    MAX_RUNTIME_FRAMES = 32, /* between the program and the signal */
};

#define SMASHING "stack-smashing"
#define EXCEPTION "uncaught-exception"

/* Of libstdc++, and of libc++ in two wordings. */
static const char *const exception_openings[] = {
    "terminate called after throwing", "terminating due to uncaught", "terminating with uncaught"};

/* The first that matches wins. */
static const struct cause {
    const char *kind;
    const char *message;  /* in the last words */
    const char *function; /* on the stack: for a program that has closed its standard error */
} causes[] = {
    {CRASH_STACK_EXHAUSTION, "fatal runtime error: stack overflow"},
    {SMASHING, "*** stack smashing detected ***", "__stack_chk_fail"},
    {CRASH_OUT_OF_MEMORY, "std::bad_alloc"},
    {EXCEPTION, "terminate called after throwing", "__cxa_throw"},
    {EXCEPTION, "terminating due to uncaught", "__cxa_rethrow"},
    {EXCEPTION, "terminating with uncaught"},
    {"assertion", "Assertion ", "__assert_fail"},
    {"assertion", "assertion failed"},
    {"abort", "*** buffer overflow detected ***", "__chk_fail"},
    {"double-free", "free(): double free"},
    {"double-free", "double free or corruption (fasttop)"},
    {"bad-free", "(): invalid pointer"},
    {"heap-corruption", "double free or corruption"},
    {"heap-corruption", "malloc(): "},
    {"heap-corruption", "free(): "},
    {"heap-corruption", "realloc(): "},
    {"heap-corruption", "corrupted size vs. prev_size"},
    {"heap-corruption", "corrupted double-linked list"},
    {CRASH_OUT_OF_MEMORY, "out of memory"},
    {CRASH_OUT_OF_MEMORY, "Out of memory"},
    {CRASH_OUT_OF_MEMORY, "memory exhausted"},
    {CRASH_OUT_OF_MEMORY, "Cannot allocate memory"},
    {CRASH_OUT_OF_MEMORY, "memory allocation of "},
};

static bool was_called(const struct crash *crash, const char *function)
{
    for (size_t i = 0; function && i < MIN(crash->stack.count, (size_t)MAX_RUNTIME_FRAMES); i++) {
        const char *name = frame_symbol(&crash->stack.items[i]);
        if (name && strcmp(name, function) == 0)
            return true;
    }
    return false;
}

/* The last line of the output; or, as an exception's text may have several, all from C++'s opening
 * words on, as one line. */
static void copy_last_words(const struct crash *crash, char words[LAST_WORDS])
{
    size_t end = crash->output_size;
    while (end && crash->output[end - 1] == '\n')
        end--;
    size_t length = MIN(end, (size_t)LAST_WORDS - 1);
    for (size_t i = 0; i < length; i++)
        words[i] = (char)(crash->output[end - length + i] ?: ' ');
    words[length] = '\0';
    const char *line = strrchr(words, '\n'), *start = line ? line + 1 : words;
    for (size_t i = 0; i < COUNT_OF(exception_openings); i++)
        for (const char *found = words; (found = strstr(found, exception_openings[i])); found++)
            start = found;
    memmove(words, start, strlen(start) + 1);
    for (char *at = words; (at = strchr(at, '\n'));)
        *at = ';';
}

static bool holds_runtime(const struct module *module)
{
    return module &&
           ((!module->interpreter && !module->soname) || runtimes_are_linked_into(module));
}

/* The cold part of a function has no return of its own, so its caller has to tell. What libc calls,
 * such as main, is the program's. */
static bool may_return(const frame_list *stack, size_t at)
{
    const struct frame *caller = &stack->items[at + 1];
    return frame_function_returns(&stack->items[at]) || !caller->in_scope ||
           frame_callee_returns(caller);
}

/* Where a runtime is linked in, abort() or its callers there are in scope, and may have no names.
 * They are known by this: none of them returns. Gives the first frame past them. */
static size_t mark_runtime(frame_list *stack)
{
    struct frame *frames = stack->items;
    size_t limit = MIN(stack->count, (size_t)MAX_RUNTIME_FRAMES), first = 0;
    while (first < limit && !frames[first].in_scope)
        first++;
    if (first == limit || !holds_runtime(frames[first].module))
        return 0;
    /* raise() does return, and is in scope where the start of a static libc is not known. */
    size_t at = first;
    while (first == 0 && at < limit && frame_function_returns(&frames[at]))
        at++;
    bool is_static = !frames[first].module->interpreter && !frames[first].module->soname;
    while (at + 1 < limit && (frames[at].is_runtime || !may_return(stack, at)) &&
           (is_static || frames[at].is_runtime || !frame_symbol(&frames[at])))
        at++;
    if (at == limit)
        return 0;
    for (size_t i = first; i < at; i++)
        frames[i].is_runtime = frames[i].in_scope;
    return at;
}

static const struct cause *find_cause(const struct crash *crash, const char *words)
{
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (strstr(words, causes[i].message) || was_called(crash, causes[i].function))
            return &causes[i];
    return NULL;
}

void crash_classify_abort(struct crash *crash)
{
    char words[LAST_WORDS];
    copy_last_words(crash, words);
    const struct cause *cause = find_cause(crash, words);
    crash_name(crash, cause ? cause->kind : "abort", "%s", *words ? words : "abort() was called");
    size_t first_own = mark_runtime(&crash->stack);
    if (strcmp(crash->kind, SMASHING) == 0) {
        /* Whether the frames above survive depends on the length of the overflow. */
        crash->rule = RULE_FUNCTION;
        crash->culprit = first_own;
        crash->stack_destroyed = true;
    } else if (strcmp(crash->kind, CRASH_STACK_EXHAUSTION) == 0) {
        crash->rule = RULE_RECURSION;
        crash->stack.count = MIN(crash->stack.count, (size_t)CRASH_MAX_RECURSION_FRAMES);
    } else {
        panics_read_rust(crash);
    }
}
