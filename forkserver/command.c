/* The target's arguments and environment. */
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "forkserver/heap.h"
#include "forkserver/input_name.h"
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

static int choose_input_name(const struct target *target, const char **name)
{
    const char *from_path = target->input_path ? text_base_name(target->input_path) : INPUT_STEM;
    *name = target->input_name ?: from_path;
    if (!**name || strchr(*name, '/') || strlen(*name) > NAME_MAX || strcmp(*name, ".") == 0 ||
        strcmp(*name, "..") == 0)
        return fail(ERROR_USAGE,
                    "'%s' is no name for the input file; give --input-name a name of up to %d "
                    "bytes with no slash, or --input-path the path of a file",
                    target->input_name ?: target->input_path, NAME_MAX);
    return 0;
}

int launch_build_arguments(struct runner *runner)
{
    int result = 0;
    runner->argv.count = 0;
    for (const char *const *word = runner->target.argv; result == 0 && *word; word++) {
        const char *mark = runner->input.path ? strstr(*word, "@@") : NULL;
        result = mark ? add_owned(runner, &runner->argv,
                                  text_format("%.*s%s%s", (int)(mark - *word), *word,
                                              runner->input.path, mark + 2))
                      : vec_push(&runner->argv, *word);
    }
    return result ?: vec_push(&runner->argv, NULL);
}

static int locate_input_path(struct runner *runner)
{
    const char *path = runner->target.input_path;
    char folder[PATH_MAX];
    if (!path)
        return 0;
    if (path[0] != '/' && !realpath(runner->target.directory ?: ".", folder))
        return fail_errno("cannot name the program's working directory");
    runner->input_path =
        path[0] == '/' ? text_format("%s", path) : text_format("%s/%s", folder, path);
    if (runner->input_path && strlen(runner->input_path) >= PATH_CAPACITY)
        return fail(ERROR_LIMIT, "--input-path may have up to %d bytes", PATH_CAPACITY - 1);
    return runner->input_path ? 0 : -ERROR_MEMORY;
}

static int create_input_file(struct runner *runner)
{
    if (runner->options.input != RUNNER_INPUT_GIVEN)
        return 0;
    runner->names_input = runner->target.input_path != NULL;
    for (const char *const *word = runner->target.argv; *word; word++)
        runner->names_input |= strstr(*word, "@@") != NULL;
    const char *name;
    int result = choose_input_name(&runner->target, &name) ?: locate_input_path(runner)
                     ?: input_file_init_temporary(&runner->input, name);
    if (result == 0 && !runner->names_input) {
        /* Then only the descriptor counts, and its offset has to be rewound. */
        struct input_file named = runner->input;
        result = input_file_init_fd(&runner->input, named.fd);
        input_file_finish(&named);
    }
    return result;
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
    int result = create_input_file(runner) ?: launch_build_arguments(runner);
    return result ?: build_environment(runner, executable);
}
