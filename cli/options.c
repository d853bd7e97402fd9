/* Parsing a command line by option tables. */
#include <string.h>

#include "cli/cli.h"

struct option_group {
    const struct option_row *options;
    char *values;
};

enum {
    GROUP_COUNT = 2,
};

static void init_groups(const struct cli_command *command, struct cli_arguments *arguments,
                        struct option_group groups[GROUP_COUNT])
{
    static const struct option_row none[] = {{0}};
    groups[0] = (struct option_group){command->options ?: none, arguments->settings};
    groups[1] =
        (struct option_group){command->target ? target_options : none, (char *)&arguments->target};
}

/* The name of the option that is nearest to `word`, if one is nearer than `limit`. */
static const char *find_nearest(const struct option_group *groups, const char *word, size_t limit)
{
    const char *nearest = cli_typo_distance(word, "help") < limit ? "help" : NULL;
    limit = MIN(limit, cli_typo_distance(word, "help"));
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        for (const struct option_row *option = groups[i].options; option->name; option++) {
            size_t distance = cli_typo_distance(word, option->name);
            if (distance < limit) {
                limit = distance;
                nearest = option->name;
            }
        }
    }
    return nearest;
}

static int refuse_option(const struct cli_command *command, const struct option_group *groups,
                         const char *word)
{
    const char *nearest = find_nearest(groups, word, SIZE_MAX);
    if (nearest)
        return fail(ERROR_USAGE, "unknown option %s; did you mean --%s?", word, nearest);
    return fail(ERROR_USAGE, "unknown option %s; see `hwcov %s --help`", word, command->name);
}

/* Sets `attached` to a value that is part of the same word. */
static bool option_matches(const struct option_row *option, const char *word, const char **attached)
{
    if (word[1] != '-') {
        *attached = word[2] ? word + 2 : NULL;
        return word[1] == option->letter;
    }
    size_t length = strcspn(word + 2, "=");
    *attached = word[2 + length] ? word + 3 + length : NULL;
    return strlen(option->name) == length && strncmp(word + 2, option->name, length) == 0;
}

/* Gives the number of words used. */
static int parse_option(const struct cli_command *command, const struct option_group *groups,
                        const char *const *words)
{
    /* Otherwise -json would be -j with the value "son". */
    if (words[0][1] != '-' && find_nearest(groups, words[0], 1))
        return refuse_option(command, groups, words[0]);
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        for (const struct option_row *option = groups[i].options; option->name; option++) {
            const char *value;
            if (!option_matches(option, words[0], &value))
                continue;
            bool takes_next =
                !value && option->kind != OPTION_FLAG && words[1] && strcmp(words[1], "--") != 0;
            int result = option_set(option, groups[i].values, takes_next ? words[1] : value);
            return result < 0 ? result : 1 + takes_next;
        }
    }
    return refuse_option(command, groups, words[0]);
}

static int take_rest(const struct cli_command *command, const char *const *words,
                     struct cli_arguments *arguments)
{
    if (command->target) {
        arguments->target.argv = *words ? words : NULL;
        if (!*words && command->target == CLI_NEEDS_TARGET)
            return fail(ERROR_USAGE, "no program given; usage: hwcov %s %s", command->name,
                        command->usage);
        return 0;
    }
    int result = 0;
    while (*words && result == 0)
        result = vec_push(&arguments->operands, *words++);
    return result;
}

int cli_parse(const struct cli_command *command, const char *const *argv,
              struct cli_arguments *arguments)
{
    *arguments = (struct cli_arguments){.settings = calloc(1, MAX(command->settings_size, 1))};
    if (!arguments->settings)
        return fail_memory();
    if (command->defaults)
        memcpy(arguments->settings, command->defaults, command->settings_size);
    struct option_group groups[GROUP_COUNT];
    init_groups(command, arguments, groups);
    while (*argv) {
        const char *word = *argv;
        bool is_option = word[0] == '-' && word[1];
        if (strcmp(word, "--") == 0)
            return take_rest(command, argv + 1, arguments);
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            return 1;
        if (!is_option && (command->target == CLI_NEEDS_TARGET || command->takes_command))
            break;
        if (!is_option && command->target && arguments->operands.count == command->operand_count)
            return fail(ERROR_USAGE,
                        "unexpected '%s'; an option takes one value, and the program comes after "
                        "--, as in: %s",
                        word, command->example);
        int result =
            is_option ? parse_option(command, groups, argv) : vec_push(&arguments->operands, word);
        if (result < 0)
            return result;
        argv += is_option ? result : 1;
    }
    return take_rest(command, argv, arguments);
}

void cli_arguments_finish(const struct cli_command *command, struct cli_arguments *arguments)
{
    struct option_group groups[GROUP_COUNT];
    init_groups(command, arguments, groups);
    for (size_t i = 0; i < GROUP_COUNT && arguments->settings; i++)
        options_finish(groups[i].options, groups[i].values);
    vec_finish(&arguments->operands);
    free(arguments->settings);
}
