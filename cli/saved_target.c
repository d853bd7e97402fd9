#include "cli/saved_target.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/cli.h"

enum {
    FORMAT_VERSION = 1,
    MAX_FILE_SIZE = 16 << 20,
    MAX_LEVELS_UP = 3,
};

/* What decides which libraries the program gets. The rest of the environment may hold secrets. */
static const char *const saved_variables[] = {"LD_LIBRARY_PATH", "AFL_PRELOAD", "AFL_TARGET_ENV"};

/* JSON strings are UTF-8; any other word is stored as an array of its bytes. */
static json_t *word_to_json(const char *word)
{
    json_t *value = json_string(word);
    if (value)
        return value;
    value = json_array();
    for (; *word; word++)
        json_array_append_new(value, json_integer((uint8_t)*word));
    return value;
}

/* Gives NULL for a value of another type. */
static const char *word_from_json(struct saved_target *saved, const json_t *value)
{
    if (!json_is_array(value))
        return json_string_value(value);
    char *word = calloc(json_array_size(value) + 1, 1);
    if (!word || vec_push(&saved->texts, word) < 0) {
        free(word);
        return NULL;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        word[i] = (char)json_integer_value(json_array_get(value, i));
    return word;
}

static bool option_is_set(const struct cli_option *option, const void *value)
{
    switch (option->kind) {
    case OPTION_FLAG:
        return *(const bool *)value;
    case OPTION_TEXT:
        return *(const char *const *)value;
    case OPTION_LIST:
        return ((const text_list *)value)->count;
    case OPTION_NUMBER:
        return *(const uint64_t *)value;
    default:
        return *(const int *)value;
    }
}

/* A path is made absolute, as later commands start elsewhere. */
static json_t *text_to_json(const struct cli_option *option, const char *text)
{
    char full[PATH_MAX];
    bool is_path = option->value && (strncmp(option->value, "FILE", strlen("FILE")) == 0 ||
                                     strcmp(option->value, "DIR") == 0);
    return word_to_json(is_path && realpath(text, full) ? full : text);
}

static json_t *option_to_json(const struct cli_option *option, const void *value)
{
    switch (option->kind) {
    case OPTION_FLAG:
        return json_true();
    case OPTION_TEXT:
        return text_to_json(option, *(const char *const *)value);
    case OPTION_NUMBER:
        return json_integer(*(const json_int_t *)value);
    case OPTION_CHOICE:
        return json_string(option->choices[*(const int *)value]);
    default:
        break;
    }
    json_t *list = json_array();
    vec_each (text, (text_list *)value)
        json_array_append_new(list, text_to_json(option, *text));
    return list;
}

static json_t *options_to_json(const struct target *target)
{
    json_t *options = json_object();
    for (const struct cli_option *option = cli_target_options; option->name; option++) {
        const void *value = (const char *)target + option->offset;
        if (option_is_set(option, value))
            json_object_set_new(options, option->name, option_to_json(option, value));
    }
    json_object_del(options, "directory"); /* which is saved even if it was not given */
    return options;
}

static json_t *command_to_json(const struct target *target)
{
    json_t *command = json_array();
    for (const char *const *word = target->argv; *word; word++)
        json_array_append_new(command, word_to_json(*word));
    return command;
}

/* Not the build id, which stays the same when a binary is patched. */
static json_t *content_hash(const struct module *module)
{
    return json_sprintf("%016" PRIx64, (uint64_t)XXH3_64bits(module->bytes, module->size));
}

static json_t *modules_to_json(const struct space *space)
{
    json_t *modules = json_array();
    const struct module *last = NULL;
    for (size_t i = 0; space && i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        if (!placement->in_scope || !placement->module || placement->module == last)
            continue;
        last = placement->module;
        json_array_append_new(modules, json_pack("{so so}", "path", word_to_json(last->path),
                                                 "hash", content_hash(last)));
    }
    return modules;
}

static json_t *environment_to_json(void)
{
    json_t *environment = json_object();
    for (size_t i = 0; i < COUNT_OF(saved_variables); i++) {
        const char *value = getenv(saved_variables[i]);
        if (value)
            json_object_set_new(environment, saved_variables[i], word_to_json(value));
    }
    return environment;
}

int saved_target_write(const char *folder, const struct target *target, const struct space *space)
{
    char directory[PATH_MAX];
    if (!realpath(target->directory ?: ".", directory))
        return fail_errno("cannot name the program's working directory");
    json_t *document = json_pack("{si so so so so so}", "version", FORMAT_VERSION, "command",
                                 command_to_json(target), "options", options_to_json(target),
                                 "directory", word_to_json(directory), "environment",
                                 environment_to_json(), "modules", modules_to_json(space));
    char *text = json_dumps(document, JSON_INDENT(2));
    char *path = text_format("%s/" SAVED_TARGET_NAME, folder);
    int result = text && path ? file_write(path, text, strlen(text)) : fail_memory();
    free(path);
    free(text);
    json_decref(document);
    return result;
}

static int parse_document(struct saved_target *saved, const char *path, const char *text)
{
    json_error_t error;
    saved->document = json_loads(text + strspn(text, "\xef\xbb\xbf"), 0, &error);
    if (!saved->document)
        return fail(ERROR_INPUT, "%s, line %d: %s; repair it, or give the program after --", path,
                    error.line, error.text);
    if (json_integer_value(json_object_get(saved->document, "version")) != FORMAT_VERSION)
        return fail(ERROR_INPUT, "%s is not of version %d; use the hwcov that wrote it", path,
                    FORMAT_VERSION);
    return 1;
}

int saved_target_read(struct saved_target *saved, const char *folder)
{
    char *path = text_format("%s/" SAVED_TARGET_NAME, folder), *text = NULL;
    if (!path)
        return fail_memory();
    int result = 0;
    if (access(path, F_OK) == 0)
        result = file_read(path, MAX_FILE_SIZE, &text, NULL) ?: parse_document(saved, path, text);
    free(text);
    free(path);
    return result;
}

static bool words_from_json(struct saved_target *saved, const json_t *array, text_list *words)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *word = word_from_json(saved, json_array_get(array, i));
        if (!word || vec_push(words, word) < 0)
            return false;
    }
    return json_is_array(array);
}

static bool choice_from_json(const struct cli_option *option, const json_t *json, int *into)
{
    for (int i = 0; json_is_string(json) && option->choices[i]; i++) {
        if (strcmp(option->choices[i], json_string_value(json)) == 0) {
            *into = i;
            return true;
        }
    }
    return false;
}

static bool option_from_json(struct saved_target *saved, const struct cli_option *option,
                             const json_t *json, void *into)
{
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)into = json_is_true(json);
        return json_is_boolean(json);
    case OPTION_TEXT:
        return (*(const char **)into = word_from_json(saved, json)) != NULL;
    case OPTION_NUMBER:
        *(uint64_t *)into = json_integer_value(json);
        return json_is_integer(json);
    case OPTION_CHOICE:
        return choice_from_json(option, json, into);
    default:
        return words_from_json(saved, json, into);
    }
}

static int fill_options(struct saved_target *saved, struct target *target)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(saved->document, "options"), name, value) {
        const struct cli_option *option = cli_target_options;
        while (option->name && strcmp(option->name, name) != 0)
            option++;
        if (!option->name)
            return fail(ERROR_INPUT, "this hwcov has no option --%s", name);
        void *into = (char *)target + option->offset;
        if (!option_is_set(option, into) && !option_from_json(saved, option, value, into))
            return fail(ERROR_INPUT, "--%s has a bad value", name);
    }
    return 0;
}

static int fill_target(struct saved_target *saved, struct target *target)
{
    if (!words_from_json(saved, json_object_get(saved->document, "command"), &saved->argv) ||
        !saved->argv.count)
        return fail(ERROR_INPUT, "it has no command");
    int result = vec_push(&saved->argv, NULL) ?: fill_options(saved, target);
    if (result < 0)
        return result;
    target->argv = saved->argv.items;
    const char *directory = word_from_json(saved, json_object_get(saved->document, "directory"));
    /* On another machine, the program may well be found from here. */
    if (!target->directory && directory && access(directory, X_OK) == 0)
        target->directory = directory;
    const json_t *environment = json_object_get(saved->document, "environment");
    for (size_t i = 0; i < COUNT_OF(saved_variables); i++) {
        const char *value = word_from_json(saved, json_object_get(environment, saved_variables[i]));
        if (value && setenv(saved_variables[i], value, false) < 0)
            return fail_memory();
    }
    return 0;
}

int saved_target_complete(struct saved_target *saved, const char *path, struct target *target)
{
    *saved = (struct saved_target){0};
    if (target->argv)
        return 0;
    char folder[PATH_MAX];
    if (!realpath(path, folder))
        return fail(ERROR_INPUT, "cannot open %s: %m", path);
    int found = saved_target_read(saved, folder);
    for (int level = 0; !found && level < MAX_LEVELS_UP && strrchr(folder, '/'); level++) {
        *strrchr(folder, '/') = '\0';
        found = saved_target_read(saved, folder);
    }
    if (found < 0)
        return found;
    if (!found)
        return fail(ERROR_USAGE,
                    "no program given, and %s has no " SAVED_TARGET_NAME "; add `-- PROGRAM ARGS`",
                    path);
    if (fill_target(saved, target) < 0)
        return fail(ERROR_INPUT,
                    "%s/" SAVED_TARGET_NAME ": %s; repair it, or give the program "
                    "after --",
                    folder, error_message());
    log_info("running %s, as saved in %s/" SAVED_TARGET_NAME, target->argv[0], folder);
    return 0;
}

static bool holds_module(const json_t *modules, const struct module *module)
{
    json_t *hash = content_hash(module);
    bool held = false;
    for (size_t i = 0; i < json_array_size(modules) && !held; i++)
        held = json_equal(json_object_get(json_array_get(modules, i), "hash"), hash);
    json_decref(hash);
    return held;
}

const char *saved_target_changed(const struct saved_target *saved, const struct space *space)
{
    const json_t *modules = json_object_get(saved->document, "modules");
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        if (placement->in_scope && placement->module && !holds_module(modules, placement->module))
            return placement->module->name;
    }
    return NULL;
}

int saved_target_differs(const struct saved_target *saved, const struct target *target)
{
    json_t *command = command_to_json(target), *options = options_to_json(target);
    bool same = json_equal(command, json_object_get(saved->document, "command")) &&
                json_equal(options, json_object_get(saved->document, "options"));
    json_decref(command);
    json_decref(options);
    return !same;
}

void saved_target_finish(struct saved_target *saved)
{
    vec_each (text, &saved->texts)
        free((void *)*text);
    vec_finish(&saved->texts);
    vec_finish(&saved->argv);
    json_decref(saved->document);
    saved->document = NULL;
}

static int push_owned(text_list *words, char *word)
{
    int result = word ? vec_push(words, word) : fail_memory();
    if (result < 0)
        free(word);
    return result;
}

static int push_option(text_list *words, const struct cli_option *option, const void *value)
{
    const char *name = option->name;
    switch (option->kind) {
    case OPTION_FLAG:
        return push_owned(words, text_format("--%s", name));
    case OPTION_TEXT:
        return push_owned(words, text_format("--%s=%s", name, *(const char *const *)value));
    case OPTION_NUMBER:
        return push_owned(words, text_format("--%s=%" PRIu64, name, *(const uint64_t *)value));
    case OPTION_CHOICE:
        return push_owned(words,
                          text_format("--%s=%s", name, option->choices[*(const int *)value]));
    default:
        break;
    }
    int result = 0;
    vec_each (text, (text_list *)value)
        result = result ?: push_owned(words, text_format("--%s=%s", name, *text));
    return result;
}

int saved_target_words(const struct target *target, text_list *words)
{
    int result = 0;
    for (const struct cli_option *option = cli_target_options; option->name; option++) {
        const void *value = (const char *)target + option->offset;
        if (option_is_set(option, value))
            result = result ?: push_option(words, option, value);
    }
    result = result ?: push_owned(words, strdup("--"));
    for (const char *const *word = target->argv; *word; word++)
        result = result ?: push_owned(words, strdup(*word));
    return result;
}
