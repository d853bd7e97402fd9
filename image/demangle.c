#include "image/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "base/text.h"
#include "image/symbols.h"

/* From the C++ runtime, which has no C header. */
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

static bool is_mangled(const char *name)
{
    return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

char *demangle_rust(const char *name)
{
    return rust_demangle(name, DMGL_NO_OPTS);
}

char *symbols_demangle(const char *name)
{
    /* Rust goes first, as its legacy names are also valid C++ ones. */
    char *demangled = demangle_rust(name);
    int status;
    if (!demangled && text_starts_with(name, "_Z"))
        demangled = __cxa_demangle(name, NULL, NULL, &status);
    return demangled ?: strdup(name);
}

/* Demangling is slow, and a mangled name spells out its identifiers, bar those of std. */
static bool may_match(const char *mangled, const char *written)
{
    size_t length = 0;
    while (isalnum((unsigned char)written[length]) || written[length] == '_')
        length++;
    bool is_identifier = written[length] != ' ' && strncmp(written, "std", length) != 0 &&
                         strncmp(written, "operator", length) != 0;
    return !is_identifier || memmem(mangled, strlen(mangled), written, length);
}

/* What follows `written` at the start of `name`, or NULL. Spaces and ABI tags are optional. */
static const char *skip_written(const char *name, const char *written)
{
    for (;;) {
        if (*written == ' ')
            written++;
        else if (*written && *name == *written)
            name++, written++;
        else if (*name == ' ')
            name++;
        else if (text_starts_with(name, "[abi:") && strchr(name, ']'))
            name = strchr(name, ']') + 1;
        else
            return *written ? NULL : name;
    }
}

/* Whether `rest` is no more than parameters and qualifiers: no clone, and no local name. */
static bool is_only_signature(const char *rest)
{
    const char *end = strrchr(rest, ')');
    return !*rest || (*rest == '(' && end && !strpbrk(end, ":[") && !strstr(rest, ")::")) ||
           strcmp(rest, "const") == 0;
}

/* Only a template function has its return type in its name. */
static const char *skip_return_type(const char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at && (depth || *at != '('); at++) {
        depth += (*at == '<') - (*at == '>');
        if (!depth && *at == ' ' && strstr(at, ">("))
            start = at + 1;
    }
    return start;
}

bool demangle_matches(const char *mangled, const char *written)
{
    char *name =
        is_mangled(mangled) && may_match(mangled, written) ? symbols_demangle(mangled) : NULL;
    if (!name)
        return false;
    const char *rest = skip_written(name, written) ?: skip_written(skip_return_type(name), written);
    bool matches = rest && is_only_signature(rest);
    free(name);
    return matches;
}
