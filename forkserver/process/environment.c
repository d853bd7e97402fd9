#include "forkserver/process/environment.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define SPACE " \t\r\n"

const char *environment_take(struct environment *environment, const char *name)
{
    size_t length = strlen(name);
    vec_each (variable, &environment->variables) {
        const char *found = *variable;
        if (strncmp(found, name, length) == 0 && found[length] == '=') {
            *variable = environment->variables.items[--environment->variables.count];
            return found + length + 1;
        }
    }
    return "";
}

int environment_add(struct environment *environment, char *assignment)
{
    int result = text_list_adopt(&environment->owned, assignment);
    return result ?: vec_push(&environment->variables, assignment);
}

int environment_preload(struct environment *environment, const char *path)
{
    if (strpbrk(path, " :"))
        return fail(ERROR_INPUT,
                    "the loader cannot preload %s, as its path has a space or a colon; "
                    "move it",
                    path);
    const char *others = environment_take(environment, "LD_PRELOAD");
    return environment_add(environment,
                           text_format("LD_PRELOAD=%s%s%s", path, *others ? ":" : "", others));
}

int environment_append(struct environment *environment, const char *name, const char *item)
{
    const char *others = environment_take(environment, name);
    return environment_add(environment,
                           text_format("%s=%s%s%s", name, others, *others ? ":" : "", item));
}

static int apply_preload(struct environment *environment)
{
    const char *libraries = environment_take(environment, "AFL_PRELOAD");
    if (!*libraries)
        return 0;
    const char *others = environment_take(environment, "LD_PRELOAD");
    if (strstr(others, libraries))
        libraries = "";
    return environment_add(environment, text_format("LD_PRELOAD=%s%s%s", others,
                                                    *others && *libraries ? ":" : "", libraries));
}

/* Takes NAME=VALUE from the start of `*text`. The value may be in quotes. */
static int apply_assignment(struct environment *environment, const char **text)
{
    size_t name_length = strcspn(*text, "=" SPACE);
    if (!name_length || (*text)[name_length] != '=')
        return fail(ERROR_USAGE, "AFL_TARGET_ENV needs NAME=VALUE at '%s'", *text);
    char *name = strndup(*text, name_length);
    if (!name)
        return fail_memory();
    const char *value = *text + name_length + 1;
    bool is_quoted = *value == '\'' || *value == '"';
    const char *end = is_quoted ? strchrnul(value + 1, *value) : value + strcspn(value, SPACE);
    value += is_quoted;
    *text = end + (is_quoted && *end);
    environment_take(environment, name);
    int result =
        environment_add(environment, text_format("%s=%.*s", name, (int)(end - value), value));
    free(name);
    return result;
}

/* A replay gets what afl-fuzz would give, so that it is like the campaign. Under afl-fuzz they have
 * been applied already, and applying them again changes nothing. */
static int apply_afl_variables(struct environment *environment)
{
    const char *text = environment_take(environment, "AFL_TARGET_ENV");
    int result = apply_preload(environment);
    while (result == 0 && *(text += strspn(text, SPACE)))
        result = apply_assignment(environment, &text);
    return result;
}

int environment_init(struct environment *environment, const char *const *variables)
{
    *environment = (struct environment){0};
    int result = 0;
    for (variables = variables ?: (const char *const *)environ; result == 0 && *variables;
         variables++)
        result = vec_push(&environment->variables, *variables);
    return result ?: apply_afl_variables(environment);
}

int environment_complete(struct environment *environment)
{
    return vec_push(&environment->variables, NULL);
}

void environment_finish(struct environment *environment)
{
    text_list_free(&environment->owned);
    vec_finish(&environment->variables);
}
