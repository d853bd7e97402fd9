#include "campaign/afl_setup.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/document.h"
#include "base/file.h"
#include "base/text.h"
#include "forkserver/afl/status.h"

#define RECORD_NAME "fuzzer_setup"
#define EXIT_CODE_LINE "AFL_CRASH_EXITCODE="
#define COMMAND_HEADING "# command line:"

enum {
    MAX_LEVELS_UP = 2
};

static int adopt_option(struct afl_setup *setup, char letter, const char *value,
                        struct target *target)
{
    if (letter == 'f')
        target->input_path = target->input_path ?: value;
    if (letter == 'f' || target->input_name)
        return 0;
    free(setup->input_name);
    target->input_name = setup->input_name = text_format(INPUT_STEM ".%s", value);
    return target->input_name ? 0 : -ERROR_MEMORY;
}

int afl_setup_adopt(struct afl_setup *setup, text_list *words, struct target *target)
{
    size_t kept = 0;
    int result = 0;
    for (size_t i = 0; result == 0 && i < words->count; i++) {
        const char *word = words->items[i];
        bool is_ours = text_starts_with(word, "-e") || text_starts_with(word, "-f");
        if (is_ours && word[2])
            result = adopt_option(setup, word[1], word + 2, target);
        else if (is_ours && i + 1 < words->count)
            result = adopt_option(setup, word[1], words->items[++i], target);
        else
            words->items[kept++] = word;
    }
    words->count = kept;
    return result;
}

static int adopt_own_option(const struct option_row *option, const char *value,
                            struct target *target)
{
    static const char *const carried[] = {"input-name", "input-path", "crash-exit-code"};
    if (option_is_set(option, target))
        return 0;
    /* A location is not carried, since it may not hold for the build that replays. */
    if (strcmp(option->name, "persistent") == 0)
        log_warning_once("the campaign ran with --persistent %s, and this replay does not; give "
                         "its loop options if an input needs them",
                         value);
    for (size_t i = 0; i < COUNT_OF(carried); i++)
        if (strcmp(option->name, carried[i]) == 0)
            return option_set(option, target, value);
    return 0;
}

/* `words` follow `hwcov afl`. */
static int adopt_own_options(char **words, struct target *target)
{
    int result = 0;
    for (; result == 0 && *words && text_starts_with(*words, "--"); words++) {
        const char *name = *words + strlen("--"), *end = strchrnul(name, '=');
        const struct option_row *option = option_find(target_options, name, end - name);
        if (!option || (option->kind != OPTION_FLAG && !*end && !words[1]))
            break;
        if (option->kind != OPTION_FLAG)
            result = adopt_own_option(option, *end ? end + 1 : *++words, target);
    }
    return result;
}

/* afl-fuzz writes each word in single quotes, so nothing is expanded. */
static int adopt_command(struct afl_setup *setup, const char *line, struct target *target)
{
    if (setup->words.we_wordv || wordexp(line, &setup->words, WRDE_NOCMD) != 0)
        return 0;
    text_list copy = {0};
    int result = 0;
    char **word = setup->words.we_wordv;
    for (; *word && strcmp(*word, "--") != 0; word++)
        result = result ?: vec_push(&copy, *word);
    /* They come first, as they overrule afl-fuzz's. */
    setup->ran_hwcov = word[0] && word[1] && word[2] && strcmp(word[2], "afl") == 0;
    if (setup->ran_hwcov)
        result = result ?: adopt_own_options(word + 3, target);
    result = result ?: afl_setup_adopt(setup, &copy, target);
    vec_finish(&copy);
    return result;
}

/* hwcov 0.1 had one date, and left no word of it. 0 if hwcov had no part in the campaign. */
static uint64_t read_date(const struct afl_setup *setup, const char *folder)
{
    char path[PATH_MAX + sizeof AFL_STATUS_NAME];
    snprintf(path, sizeof path, "%s/" AFL_STATUS_NAME, folder);
    json_t *status = NULL;
    document_read(path, AFL_STATUS_VERSION, &status);
    json_int_t date = document_number(status, "date");
    json_decref(status);
    if (date > 0 && date <= TARGET_LAST_DATE)
        return date;
    return setup->ran_hwcov ? TARGET_FIRST_DATE : 0;
}

static int read_instance(struct afl_setup *setup, const char *folder, struct target *target)
{
    char *path = text_format("%s/" RECORD_NAME, folder), *record = NULL;
    int result = path ? file_read(path, MIB, &record, NULL) : -ERROR_MEMORY;
    uint8_t exit_code = 0;
    for (char *rest = record, *line; result == 0 && (line = text_next_line(&rest));) {
        if (text_starts_with(line, EXIT_CODE_LINE))
            exit_code = (uint8_t)strtol(line + strlen(EXIT_CODE_LINE), NULL, 10);
        if (strcmp(line, COMMAND_HEADING) == 0 && (line = text_next_line(&rest)))
            result = adopt_command(setup, line, target);
    }
    target->crash_exit_code = target->crash_exit_code ?: exit_code;
    if (!target->date)
        target->date = read_date(setup, folder);
    shared_name_add_seeds(&setup->seeds, folder);
    if (!target->input_name && !target->input_path)
        target->input_name = shared_name_get(&setup->seeds);
    free(record);
    free(path);
    return result;
}

static bool is_instance(const char *folder)
{
    char path[PATH_MAX + sizeof RECORD_NAME];
    snprintf(path, sizeof path, "%s/" RECORD_NAME, folder);
    return access(path, R_OK) == 0;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && entry->d_type != DT_REG;
}

static bool descend_to_instance(char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, alphasort);
    size_t length = strlen(folder);
    bool found = false;
    for (int i = 0; i < count; i++) {
        if (!found)
            snprintf(folder + length, PATH_MAX - length, "/%s", entries[i]->d_name);
        found = found || is_instance(folder);
        free(entries[i]);
    }
    free((void *)entries);
    if (!found)
        folder[length] = '\0';
    return found;
}

static bool ascend_to_instance(char *folder)
{
    for (int level = 0; level < MAX_LEVELS_UP && !is_instance(folder) && strrchr(folder, '/');
         level++)
        *strrchr(folder, '/') = '\0';
    return is_instance(folder);
}

int afl_setup_read(struct afl_setup *setup, const char *path, struct target *target)
{
    char folder[PATH_MAX];
    if (!realpath(path, folder) || !(descend_to_instance(folder) || ascend_to_instance(folder)))
        return 0;
    return read_instance(setup, folder, target);
}

void afl_setup_finish(struct afl_setup *setup)
{
    free(setup->input_name);
    if (setup->words.we_wordv)
        wordfree(&setup->words);
    *setup = (struct afl_setup){0};
}
