#include "base/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum {
    DAY = 24 * 60 * 60,
    MAX_SECONDS = 3650 * DAY,
};

const struct option_row *option_find(const struct option_row *table, const char *name,
                                     size_t length)
{
    for (; table->name; table++)
        if (strlen(table->name) == length && strncmp(table->name, name, length) == 0)
            return table;
    return NULL;
}

static int store_choice(const struct option_row *option, int *into, const char *text)
{
    char list[256] = "";
    for (int i = 0; option->choices[i]; i++) {
        if (!option->choices[i][0])
            continue;
        if (strcmp(option->choices[i], text) == 0) {
            *into = i;
            return 0;
        }
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "", option->choices[i]);
    }
    return fail(ERROR_USAGE, "--%s cannot be '%s'; choose one of: %s", option->name, text, list);
}

static int store_number(const struct option_row *option, uint64_t *into, const char *text)
{
    if (!text_to_number(text, into))
        return fail(ERROR_USAGE, "--%s needs a number, not '%s'", option->name, text);
    if (option->most && (!*into || *into > option->most))
        return fail(ERROR_USAGE, "--%s must be from 1 to %" PRIu64, option->name, option->most);
    return 0;
}

static int store_duration(const struct option_row *option, uint64_t *into, const char *text)
{
    static const char letters[] = "smhd";
    static const double units[] = {1, 60, 60 * 60, DAY};
    char *rest;
    double count = strtod(text, &rest);
    rest += strspn(rest, " ");
    const char *letter = strchr(letters, *rest ? tolower((uint8_t)*rest++) : 's');
    double seconds = letter && !rest[strspn(rest, " ")] ? count * units[letter - letters] : 0;
    if (!(seconds >= 1 && seconds <= MAX_SECONDS))
        return fail(
            ERROR_USAGE,
            "--%s needs a time from a second to ten years, such as 90, 30m, 8h or 2d, not '%s'",
            option->name, text);
    *into = (uint64_t)seconds;
    return 0;
}

int option_set(const struct option_row *option, void *values, const char *text)
{
    void *into = (char *)values + option->offset;
    if (option->kind == OPTION_FLAG) {
        *(bool *)into = true;
        return text ? fail(ERROR_USAGE, "--%s takes no value", option->name) : 0;
    }
    if (!text)
        return fail(ERROR_USAGE, "--%s needs a value", option->name);
    switch (option->kind) {
    case OPTION_LIST:
        return vec_push((text_list *)into, text);
    case OPTION_CHOICE:
        return store_choice(option, into, text);
    case OPTION_NUMBER:
        return store_number(option, into, text);
    case OPTION_DURATION:
        return store_duration(option, into, text);
    default:
        *(const char **)into = text;
        return 0;
    }
}

bool option_is_set(const struct option_row *option, const void *values)
{
    const void *value = (const char *)values + option->offset;
    switch (option->kind) {
    case OPTION_FLAG:
        return *(const bool *)value;
    case OPTION_TEXT:
        return *(const char *const *)value;
    case OPTION_LIST:
        return ((const text_list *)value)->count;
    case OPTION_NUMBER:
    case OPTION_DURATION:
        return *(const uint64_t *)value;
    default:
        return *(const int *)value;
    }
}

static int push_option(text_list *words, const struct option_row *option, const void *value)
{
    const char *name = option->name;
    switch (option->kind) {
    case OPTION_FLAG:
        return text_list_adopt(words, text_format("--%s", name));
    case OPTION_TEXT:
        return text_list_adopt(words, text_format("--%s=%s", name, *(const char *const *)value));
    case OPTION_NUMBER:
    case OPTION_DURATION:
        return text_list_adopt(words, text_format("--%s=%" PRIu64, name, *(const uint64_t *)value));
    case OPTION_CHOICE:
        return text_list_adopt(words,
                               text_format("--%s=%s", name, option->choices[*(const int *)value]));
    case OPTION_LIST:
        break;
    }
    int result = 0;
    vec_each (text, (text_list *)value)
        result = result ?: text_list_adopt(words, text_format("--%s=%s", name, *text));
    return result;
}

int options_to_words(const struct option_row *table, const void *values, text_list *words)
{
    int result = 0;
    for (; table->name && result == 0; table++)
        if (option_is_set(table, values))
            result = push_option(words, table, (const char *)values + table->offset);
    return result;
}

void options_finish(const struct option_row *table, void *values)
{
    for (; table->name; table++)
        if (table->kind == OPTION_LIST)
            vec_finish((text_list *)((char *)values + table->offset));
}
