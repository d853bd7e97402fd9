/* Why a program called abort(). */
#include <string.h>

#include "report/triage/crash.h"

enum {
    LAST_WORDS = 4096,       /* of the output; the runtime speaks last */
    MAX_RUNTIME_FRAMES = 16, /* between the program and the signal */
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

/* In a static program, abort() and its callers in the runtime are in scope. None of them returns.
 */
static size_t first_frame_past_runtime(const frame_list *stack)
{
    const struct frame *innermost = stack->items;
    if (!stack->count || !innermost->module || (!innermost->in_scope && innermost->module->soname))
        return 0;
    size_t limit = MIN(stack->count, (size_t)MAX_RUNTIME_FRAMES), at = 0;
    while (at < limit && frame_function_returns(&stack->items[at]))
        at++;
    while (at + 1 < limit && !frame_function_returns(&stack->items[at]))
        at++;
    return at < limit ? at : 0;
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
    crash->culprit = first_frame_past_runtime(&crash->stack);
    if (strcmp(crash->kind, SMASHING) == 0) {
        /* Whether the frames above survive depends on the length of the overflow. */
        crash->rule = RULE_FUNCTION;
        crash->stack_destroyed = true;
    }
}
