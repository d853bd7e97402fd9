#include "shadow/options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shadow/runtime.h"

#define SEPARATORS ",\r\n"
#define BLANKS " \t"

enum {
    MIN_COUNT = 64,
    MAX_COUNT = 1 << 26,
    EXIT_BAD_OPTION = 125,
};

struct heap_settings options = {.symbolize = 1, .mismatch = 1, .budget = 1 << 20, .live = 1 << 16};

static const struct setting {
    const char *name;
    size_t *value;
    const char *choices; /* the value is the index of one; NULL for a count */
} settings[] = {
    {"guards", &options.guards, "auto|mprotect|inline"},
    {"stacks", &options.stacks, "full|sites"},
    {"symbolize", &options.symbolize, "0|1"},
    {"leaks", &options.leaks, "0|1"},
    {"mismatch", &options.mismatch, "0|1"},
    {"exact", &options.exact, "0|1"},
    {"budget", &options.budget, NULL},
    {"live", &options.live, NULL},
};

struct word {
    const char *text;
    size_t length;
};

static struct word trimmed(const char *start, const char *end)
{
    while (start < end && strchr(BLANKS, *start))
        start++;
    while (start < end && strchr(BLANKS, end[-1]))
        end--;
    return (struct word){start, end - start};
}

static bool is_word(struct word word, const char *text, size_t length)
{
    return word.length == length && memcmp(word.text, text, length) == 0;
}

static bool set_choice(const struct setting *setting, struct word value)
{
    const char *choice = setting->choices;
    for (size_t index = 0; *choice; index++) {
        size_t length = strcspn(choice, "|");
        if (is_word(value, choice, length)) {
            *setting->value = index;
            return true;
        }
        choice += length + (choice[length] == '|');
    }
    say("hwcov-heap: %s takes %s\n", setting->name, setting->choices);
    return false;
}

static bool set_count(const struct setting *setting, struct word value)
{
    char *end;
    size_t count = strtoul(value.text, &end, strncasecmp(value.text, "0x", 2) == 0 ? 16 : 10);
    if (end != value.text + value.length || count < MIN_COUNT || count > MAX_COUNT) {
        say("hwcov-heap: %s takes a number from %d to %d\n", setting->name, MIN_COUNT, MAX_COUNT);
        return false;
    }
    *setting->value = count;
    return true;
}

static bool set_option(struct word item)
{
    const char *equals = memchr(item.text, '=', item.length);
    if (!equals)
        return false;
    struct word name = trimmed(item.text, equals);
    struct word value = trimmed(equals + 1, item.text + item.length);
    if (is_word(name, "log", strlen("log")) && value.length < sizeof(options.log)) {
        *(char *)mempcpy(options.log, value.text, value.length) = '\0';
        return true;
    }
    for (const struct setting *each = settings; each < settings + COUNT_OF(settings); each++)
        if (is_word(name, each->name, strlen(each->name)))
            return each->choices ? set_choice(each, value) : set_count(each, value);
    return false;
}

void options_parse(const char *text)
{
    while (text && *text) {
        const char *end = text + strcspn(text, SEPARATORS);
        struct word item = trimmed(text, end);
        if (item.length && !set_option(item)) {
            say("hwcov-heap: bad setting '%.*s' in " HEAP_OPTIONS_VARIABLE "; write NAME=VALUE,... "
                "with guards, stacks, symbolize, leaks, mismatch, exact, budget, live or log\n",
                (int)item.length, item.text);
            _exit(EXIT_BAD_OPTION);
        }
        text = end + (*end != '\0');
    }
}
