#include "image/suggest.h"

#include <string.h>

#include "base/error.h"
#include "image/symbols.h"

enum {
    MAX_SHOWN = 12,
    MAX_NAME_SHOWN = 60,
};

struct candidate {
    const char *name;
    double likeness;
};

/* The share of their pairs of letters that two names have in common. */
static double likeness(const char *name, const char *wanted)
{
    size_t shared = 0;
    for (const char *at = wanted; at[0] && at[1]; at++)
        shared += strcasestr(name, (char[]){at[0], at[1], '\0'}) != NULL;
    return (double)shared / (double)(strlen(name) + strlen(wanted));
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->likeness, a->likeness) ?: strcmp(a->name, b->name);
}

void suggest_functions(const struct module *module, const char *name)
{
    VEC(struct candidate) all = {0};
    const struct symbol *symbol;
    for (size_t i = 0; (symbol = symbols_nth(module, i)); i++)
        if (symbol->is_function &&
            vec_push(&all, (struct candidate){symbol->name, likeness(symbol->name, name)}) < 0)
            break;
    vec_sort(&all, compare_candidates);
    error_set("%s. %s %s", error_message(), module->name, all.count ? "has" : "names no function");
    size_t count = 0;
    vec_each (each, &all) {
        if (each > all.items && strcmp(each[-1].name, each->name) == 0)
            continue;
        char *shown = ++count <= MAX_SHOWN ? symbols_demangle(each->name) : NULL;
        if (shown)
            error_set("%s%s %.*s", error_message(), count > 1 ? "," : "", MAX_NAME_SHOWN, shown);
        free(shown);
    }
    if (count > MAX_SHOWN)
        error_set("%s and %zu more", error_message(), count - MAX_SHOWN);
    vec_finish(&all);
}
