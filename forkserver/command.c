/* The target's arguments and environment. */
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "forkserver/heap.h"
#include "forkserver/session.h"

#define SPACE " \t\r\n"

/* Adds a new string, which the runner then owns, to a list. */
static int add_owned(struct runner *runner, text_list *list, char *text)
{
    if (!text || vec_push(&runner->strings, text) < 0) {
        free(text);
        return -ERROR_MEMORY;
    }
    return vec_push(list, text);
}

static int build_arguments(struct runner *runner)
{
    bool is_given = runner->options.input == RUNNER_INPUT_GIVEN;
    int result = is_given ? input_file_init_temporary(&runner->input) : 0;
    for (const char *const *word = runner->target.argv; result == 0 && *word; word++) {
        const char *mark = is_given ? strstr(*word, "@@") : NULL;
        runner->names_input |= mark != NULL;
        result = mark ? add_owned(runner, &runner->argv,
                                  text_format("%.*s%s%s", (int)(mark - *word), *word,
                                              runner->input.path, mark + 2))
                      : vec_push(&runner->argv, *word);
    }
    if (result == 0 && is_given && !runner->names_input) {
        /* Then only the descriptor counts, and its offset has to be rewound. */
        struct input_file named = runner->input;
        result = input_file_init_fd(&runner->input, named.fd);
        input_file_finish(&named);
    }
    return result ?: vec_push(&runner->argv, NULL);
}

const char *launch_take_variable(struct runner *runner, const char *name)
{
    size_t length = strlen(name);
    vec_each (variable, &runner->environment) {
        const char *found = *variable;
        if (strncmp(found, name, length) == 0 && found[length] == '=') {
            *variable = runner->environment.items[--runner->environment.count];
            return found + length + 1;
        }
    }
    return "";
}

int launch_add_variable(struct runner *runner, char *assignment)
{
    return add_owned(runner, &runner->environment, assignment);
}

int launch_preload(struct runner *runner, const char *path)
{
    if (strpbrk(path, " :"))
        return fail(ERROR_INPUT,
                    "the loader cannot preload %s, as its path has a space or a colon; "
                    "move it",
                    path);
    const char *others = launch_take_variable(runner, "LD_PRELOAD");
    return launch_add_variable(runner,
                               text_format("LD_PRELOAD=%s%s%s", path, *others ? ":" : "", others));
}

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

/* A replay gets what afl-fuzz would give, so that it is like the campaign. Under afl-fuzz they have
 * been applied already, and applying them again changes nothing. */
static int apply_afl_variables(struct runner *runner)
{
    const char *text = launch_take_variable(runner, "AFL_TARGET_ENV");
    int result = apply_preload(runner);
    while (result == 0 && *(text += strspn(text, SPACE)))
        result = apply_assignment(runner, &text);
    return result;
}

static int build_environment(struct runner *runner, const struct module *executable)
{
    const char *const *variable = runner->options.environment ?: (const char *const *)environ;
    int result = 0;
    for (; result == 0 && *variable; variable++)
        result = vec_push(&runner->environment, *variable);
    result = result ?: apply_afl_variables(runner);
    if (result == 0 && runner->hook)
        result = launch_preload(runner, runner->hook->path);
    return result ?: heap_prepare(runner, executable) ?: vec_push(&runner->environment, NULL);
}

int launch_build_command(struct runner *runner, const struct module *executable)
{
    return build_arguments(runner) ?: build_environment(runner, executable);
}
