#include "cli/saved_target.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/document.h"
#include "base/text.h"
#include "forkserver/process/replace.h"

enum {
    FORMAT_VERSION = 1,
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
    if (text_list_adopt(&saved->texts, word) < 0)
        return NULL;
    for (size_t i = 0; i < json_array_size(value); i++) {
        json_int_t byte = json_integer_value(json_array_get(value, i));
        if (byte < 1 || byte > UINT8_MAX)
            return NULL;
        word[i] = (char)byte;
    }
    return word;
}

/* A path is made absolute, as later commands start elsewhere. */
static json_t *text_to_json(const struct option_row *option, const char *text)
{
    if (option->offset == offsetof(struct target, replacements)) {
        char *absolute = replace_absolute(text);
        json_t *value = word_to_json(absolute ?: text);
        free(absolute);
        return value;
    }
    char full[PATH_MAX];
    bool is_path = option->value &&
                   (text_starts_with(option->value, "FILE") || strcmp(option->value, "DIR") == 0);
    return word_to_json(is_path && realpath(text, full) ? full : text);
}

static json_t *option_to_json(const struct option_row *option, const void *value)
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
    for (const struct option_row *option = target_options; option->name; option++) {
        const void *value = (const char *)target + option->offset;
        if (option_is_set(option, target))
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
    return document_hash(XXH3_64bits(module->bytes, module->size));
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
    char *path = text_format("%s/" SAVED_TARGET_NAME, folder);
    int result = path ? document_write(path, document) : -ERROR_MEMORY;
    free(path);
    json_decref(document);
    return result;
}

/* Its crashes were found at the one date that hwcov 0.1 had. */
static void add_missing_date(json_t *document)
{
    json_object_update_missing_new(document, json_pack("{s{}}", "options"));
    json_object_update_missing_new(json_object_get(document, "options"),
                                   json_pack("{si}", "date", TARGET_FIRST_DATE));
}

int saved_target_read(struct saved_target *saved, const char *folder)
{
    char *path = text_format("%s/" SAVED_TARGET_NAME, folder);
    int result = path ? document_read(path, FORMAT_VERSION, &saved->document) : -ERROR_MEMORY;
    free(path);
    if (result > 0)
        add_missing_date(saved->document);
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

/* One word stands for a list of one. */
static bool list_from_json(struct saved_target *saved, const json_t *json, text_list *list)
{
    if (json_is_string(json))
        return vec_push(list, json_string_value(json)) == 0;
    return words_from_json(saved, json, list);
}

static bool choice_from_json(const struct option_row *option, const json_t *json, int *into)
{
    char word[32];
    snprintf(word, sizeof word, "%s", json_string_value(json) ?: "?");
    for (int i = 0; option->choices[i]; i++) {
        if (strcasecmp(option->choices[i], text_trim(word)) == 0) {
            *into = i;
            return true;
        }
    }
    return false;
}

static bool option_from_json(struct saved_target *saved, const struct option_row *option,
                             const json_t *json, struct target *target)
{
    void *into = (char *)target + option->offset;
    if (option_is_set(option, target))
        return true;
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)into = json_is_true(json);
        return json_is_boolean(json);
    case OPTION_TEXT:
        return (*(const char **)into = word_from_json(saved, json)) != NULL;
    case OPTION_NUMBER:
        *(uint64_t *)into = json_integer_value(json);
        /* JSON has no hex, so that comes as a string. */
        return json_is_string(json) ? text_to_number(json_string_value(json), into)
                                    : json_is_integer(json) && json_integer_value(json) >= 0;
    case OPTION_CHOICE:
        return choice_from_json(option, json, into);
    default:
        return list_from_json(saved, json, into);
    }
}

static int fill_options(struct saved_target *saved, struct target *target)
{
    const char *name;
    json_t *options = json_object_get(saved->document, "options"), *value;
    if (options && !json_is_object(options))
        return fail(ERROR_INPUT, "\"options\" must be an object");
    json_object_foreach (options, name, value) {
        const struct option_row *option = option_find(target_options, name, strlen(name));
        if (!option)
            return fail(ERROR_INPUT, "this hwcov has no option --%s", name);
        if (!option_from_json(saved, option, value, target))
            return fail(ERROR_INPUT, "--%s has a bad value", name);
    }
    return 0;
}

static int fill_target(struct saved_target *saved, struct target *target)
{
    if (!words_from_json(saved, json_object_get(saved->document, "command"), &saved->argv) ||
        !saved->argv.count)
        return fail(ERROR_INPUT, "\"command\" must be an array of words");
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

/* Anyone may write to a folder above, such as /tmp, and the file names a command to run. */
static int check_owner(const char *folder, uid_t inputs_owner)
{
    char path[PATH_MAX + sizeof SAVED_TARGET_NAME];
    snprintf(path, sizeof path, "%s/" SAVED_TARGET_NAME, folder);
    struct stat status;
    if (lstat(path, &status) < 0 || status.st_uid == inputs_owner || status.st_uid == geteuid())
        return 0;
    return fail(
        ERROR_INPUT,
        "%s belongs neither to you nor to the owner of the inputs; give the program after --",
        path);
}

/* Shortens `folder` to the one that has the description. */
static int read_nearest(struct saved_target *saved, char *folder)
{
    struct stat inputs;
    if (stat(folder, &inputs) < 0)
        return fail_errno("cannot open %s", folder);
    int found = saved_target_read(saved, folder);
    for (int level = 0; !found && level < MAX_LEVELS_UP && strrchr(folder, '/'); level++) {
        *strrchr(folder, '/') = '\0';
        found = check_owner(folder, inputs.st_uid) ?: saved_target_read(saved, folder);
    }
    return found;
}

/* Another build, or another command, still has to get its inputs as the campaign's did. */
static void complete_delivery(struct saved_target *saved, const char *path, struct target *target)
{
    char folder[PATH_MAX];
    if (!realpath(path, folder) || read_nearest(saved, folder) <= 0)
        return;
    const json_t *options = json_object_get(saved->document, "options");
    static const char *const names[] = {"input-name", "input-path", "crash-exit-code", "date"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        option_from_json(saved, option_find(target_options, names[i], strlen(names[i])),
                         json_object_get(options, names[i]), target);
}

int saved_target_complete(struct saved_target *saved, const char *path, struct target *target)
{
    *saved = (struct saved_target){0};
    if (target->argv) {
        complete_delivery(saved, path, target);
        return afl_setup_read(&saved->afl, path, target);
    }
    char folder[PATH_MAX];
    if (!realpath(path, folder))
        return fail(ERROR_INPUT, "cannot open %s: %m", path);
    int found = read_nearest(saved, folder);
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
    return afl_setup_read(&saved->afl, path, target);
}

static bool holds_module(const json_t *modules, const struct module *module)
{
    json_t *hash = content_hash(module);
    bool held = false;
    for (size_t i = 0; i < json_array_size(modules) && !held; i++)
        held = strcasecmp(document_text(json_array_get(modules, i), "hash"),
                          json_string_value(hash) ?: "") == 0;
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
    text_list_free(&saved->texts);
    vec_finish(&saved->argv);
    afl_setup_finish(&saved->afl);
    json_decref(saved->document);
    saved->document = NULL;
}
