#include "shadow/options.h"

#include "shadow/bytes.h"
#include "shadow/runtime.h"
#include "shadow/system.h"

#define SEPARATORS ",\r\n"
#define BLANKS " \t"

enum {
    MIN_COUNT = 64,
    MAX_COUNT = 1 << 26,
    EXIT_BAD_OPTION = 125,
};

struct heap_settings options = {
    .heap = 1, .symbolize = 1, .mismatch = 1, .overlap = 1, .budget = 1 << 20, .live = 1 << 16};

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
    {"overlap", &options.overlap, "0|1"},
    {"oversized", &options.oversized, "used|all|0"},
    {"private", &options.has_private, "0|1"},
    {"heap", &options.heap, "0|1"},
    {"stack", &options.stack, "0|1"},
    {"exact", &options.exact, "0|1"},
    {"budget", &options.budget, NULL},
    {"live", &options.live, NULL},
};

struct word {
    const char *text;
    size_t length;
};

static bool is_among(char character, const char *set)
{
    return bytes_before(set, character, bytes_length(set)) < bytes_length(set);
}

static size_t length_before(const char *text, const char *set)
{
    size_t length = 0;
    while (text[length] && !is_among(text[length], set))
        length++;
    return length;
}

static struct word trimmed(const char *start, const char *end)
{
    while (start < end && is_among(*start, BLANKS))
        start++;
    while (start < end && is_among(end[-1], BLANKS))
        end--;
    return (struct word){start, end - start};
}

static bool is_word(struct word word, const char *text, size_t length)
{
    return word.length == length && bytes_in_common(word.text, text, length) == length;
}

static bool set_choice(const struct setting *setting, struct word value)
{
    const char *choice = setting->choices;
    for (size_t index = 0; *choice; index++) {
        size_t length = length_before(choice, "|");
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
    bool is_hex = bytes_start_with(value.text, "0x") || bytes_start_with(value.text, "0X");
    const char *end = value.text + (is_hex ? 2 : bytes_start_with(value.text, "+"));
    uint64_t count = bytes_number(&end, is_hex ? 16 : 10);
    if (end != value.text + value.length || count < MIN_COUNT || count > MAX_COUNT) {
        say("hwcov-heap: %s takes a number from %d to %d\n", setting->name, MIN_COUNT, MAX_COUNT);
        return false;
    }
    *setting->value = count;
    return true;
}

static bool set_option(struct word item)
{
    const char *equals = item.text + bytes_before(item.text, '=', item.length);
    if (equals == item.text + item.length)
        return false;
    struct word name = trimmed(item.text, equals);
    struct word value = trimmed(equals + 1, item.text + item.length);
    if (is_word(name, "log", bytes_length("log")) && value.length < sizeof(options.log)) {
        *(char *)bytes_copy(options.log, value.text, value.length) = '\0';
        return true;
    }
    for (const struct setting *each = settings; each < settings + COUNT_OF(settings); each++)
        if (is_word(name, each->name, bytes_length(each->name)))
            return each->choices ? set_choice(each, value) : set_count(each, value);
    return false;
}

void options_parse(const char *text)
{
    while (text && *text) {
        const char *end = text + length_before(text, SEPARATORS);
        struct word item = trimmed(text, end);
        if (item.length && !set_option(item)) {
            say("hwcov-heap: bad setting '%.*s' in " HEAP_OPTIONS_VARIABLE "; write NAME=VALUE,... "
                "with guards, stacks, symbolize, leaks, mismatch, overlap, oversized, exact, "
                "budget, live or log\n",
                (int)item.length, item.text);
            sys(SYS_exit_group, EXIT_BAD_OPTION);
        }
        text = end + (*end != '\0');
    }
}
