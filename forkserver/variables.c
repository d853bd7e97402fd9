/* AFL_PRELOAD and AFL_TARGET_ENV. Under afl-fuzz they have been applied already, and applying them
 * again changes nothing. */
#include <string.h>

#include "base/text.h"
#include "forkserver/session.h"

#define SPACE " \t\n"

static int apply_preload(struct runner *runner)
{
    const char *libraries = launch_take_variable(runner, "AFL_PRELOAD");
    if (!*libraries)
        return 0;
    const char *others = launch_take_variable(runner, "LD_PRELOAD");
    if (strstr(others, libraries))
        libraries = "";
    return launch_add_variable(runner, text_format("LD_PRELOAD=%s%s%s", others,
                                                   *others && *libraries ? ":" : "", libraries));
}

/* Takes NAME=VALUE from the start of `*text`. The value may be in quotes. */
static int apply_assignment(struct runner *runner, const char **text)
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
    launch_take_variable(runner, name);
    int result =
        launch_add_variable(runner, text_format("%s=%.*s", name, (int)(end - value), value));
    free(name);
    return result;
}

int launch_apply_afl_variables(struct runner *runner)
{
    const char *text = launch_take_variable(runner, "AFL_TARGET_ENV");
    int result = apply_preload(runner);
    while (result == 0 && *(text += strspn(text, SPACE)))
        result = apply_assignment(runner, &text);
    return result;
}
