#include "coverage/analysis/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "image/symbols.h"

typedef bool (*matcher)(const char *glob, const void *subject);

/* All are tried, so that none is said to have matched nothing. */
static bool any_matches(struct selection *selection, const text_list *globs, matcher matches,
                        const void *subject)
{
    bool found = false;
    vec_each (glob, globs) {
        if (subject && matches(*glob, subject)) {
            found = true;
            (void)table_set(&selection->matched, (uintptr_t)glob, 0, true);
        }
    }
    return found;
}

static bool keeps(struct selection *selection, matcher matches, const void *subject)
{
    const struct globs *globs = selection->globs;
    bool is_included = any_matches(selection, &globs->include, matches, subject);
    bool is_excluded = any_matches(selection, &globs->exclude, matches, subject);
    return (is_included || !globs->include.count) && !is_excluded;
}

static bool matches_path(const char *given, const void *subject)
{
    /* As a shell completes a folder's name. */
    given += text_starts_with(given, "./") ? strlen("./") : 0;
    size_t length = strlen(given);
    char *glob = strndup(given, length - (length > 1 && given[length - 1] == '/'));
    bool found = false;
    for (const char *end = subject; glob && end && !found; end = strchr(end, '/')) {
        found = end == subject && fnmatch(glob, end, FNM_LEADING_DIR) == 0;
        end += *end == '/';
        found |= fnmatch(glob, end, FNM_LEADING_DIR) == 0;
    }
    free(glob);
    return found;
}

bool selection_keeps_path(struct selection *selection, const char *path)
{
    return keeps(selection, matches_path, path);
}

struct names {
    const char *symbol;
    char *whole, *bare; /* demangled; the second without parameters or a clone's suffix */
};

/* The brackets and stars in a C++ name that was pasted whole are no glob. */
static bool matches_name(const char *glob, const char *name)
{
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

static bool matches_function(const char *glob, const void *subject)
{
    const struct names *names = subject;
    if (matches_name(glob, names->symbol) || matches_name(glob, names->whole))
        return true;
    for (const char *end = names->bare; *end; end++)
        if ((end == names->bare || end[-1] == ':' || end[-1] == ' ') && matches_name(glob, end))
            return true;
    return false;
}

/* Template arguments go too. */
static void make_bare(char *name)
{
    static const char anonymous[] = "(anonymous namespace)";
    char *into = name;
    unsigned depth = 0;
    for (const char *from = name; *from; from++) {
        if (!depth && text_starts_with(from, "operator")) {
            size_t length =
                text_starts_with(from, "operator()") ? strlen("operator()") : strcspn(from, "(");
            into = (char *)memmove(into, from, length) + length;
            break;
        }
        if (!depth && (*from == '.' || (*from == '(' && !text_starts_with(from, anonymous))))
            break;
        depth += *from == '<';
        if (!depth)
            *into++ = *from;
        depth -= depth && *from == '>';
    }
    *into = '\0';
}

bool selection_keeps_function(struct selection *selection, const char *symbol)
{
    if (!globs_are_given(selection->globs))
        return true;
    struct names names = {symbol, symbols_demangle(symbol)};
    names.bare = names.whole ? strdup(names.whole) : NULL;
    if (names.bare)
        make_bare(names.bare);
    bool is_kept = keeps(selection, matches_function, names.bare ? &names : NULL);
    free(names.whole);
    free(names.bare);
    return is_kept;
}

static void warn_of_idle(const struct selection *selection, const text_list *globs,
                         const char *verb, const char *kind)
{
    vec_each (glob, globs)
        if (!table_find(&selection->matched, (uintptr_t)glob, 0))
            log_warning("--%s-%s '%s' matches nothing", verb, kind, *glob);
}

void selection_finish(struct selection *selection, const char *kind)
{
    warn_of_idle(selection, &selection->globs->include, "include", kind);
    warn_of_idle(selection, &selection->globs->exclude, "exclude", kind);
    table_finish(&selection->matched);
}
