#include "forkserver/harness/call.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "abi/call.h"
#include "base/text.h"

#define FORMS "data, size, text, a number, a \"string\", buffer:N, ref:N or ref:size"
#define MAX_BUFFER GIB

enum {
    MAX_TEXT = 32 << 10
};

/* Past the string that begins at `text`, or NULL if it has no end. */
static char *skip_string(char *text)
{
    for (text++; *text && *text != '"'; text++)
        text += text[0] == '\\' && text[1];
    return *text ? text + 1 : NULL;
}

/* A C++ name may have parentheses of its own, so the arguments are in the last pair. */
static int find_arguments(char *text, char **open)
{
    char *close = NULL;
    *open = NULL;
    for (char *at = text; *at;) {
        if (*at == '"' && !(at = skip_string(at)))
            return fail(ERROR_USAGE, "a string has no closing quote");
        if (*at == '(')
            *open = at;
        if (*at == ')')
            close = at;
        at += *at && *at != '"';
    }
    if (!*open || *open == text || !close || close < *open || close[1])
        return fail(ERROR_USAGE, "write FUNCTION(ARG, ...), where ARG is " FORMS);
    **open = *close = '\0';
    return 0;
}

/* Takes what follows a backslash, as in C. Negative if that is no escape. */
static int take_escape(const char **text)
{
    static const char letters[] = "abfnrtv\\\"'", bytes[] = "\a\b\f\n\r\t\v\\\"'";
    const char *letter = strchr(letters, **text);
    if (letter) {
        ++*text;
        return bytes[letter - letters];
    }
    bool is_hex = **text == 'x';
    char digits[4] = "";
    size_t count = strspn(*text + is_hex, is_hex ? "0123456789abcdefABCDEF" : "01234567");
    count = MIN(count, is_hex ? 2U : 3U);
    memcpy(digits, *text + is_hex, count);
    *text += is_hex + count;
    return count ? (uint8_t)strtoul(digits, NULL, is_hex ? 16 : 8) : -1;
}

static int add_string(struct call *call, const char *text)
{
    char *word = calloc(2, strlen(text) + 1), *out = word;
    if (!word)
        return fail_memory();
    *out++ = CALL_STRING;
    for (const char *at = text + 1; *at != '"';) {
        int byte = (uint8_t)*at++;
        if (byte == '\\' && (byte = take_escape(&at)) < 0) {
            free(word);
            return fail(ERROR_USAGE, "%s has an escape that C does not know", text);
        }
        out += sprintf(out, "%02x", byte);
    }
    return text_list_adopt(&call->arguments, word);
}

/* With a point, whatever the host's locale. */
static bool read_real(const char *text, uint64_t *bits)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return false;
    char *end;
    double real = strtod_l(text, &end, plain);
    freelocale(plain);
    memcpy(bits, &real, sizeof real);
    return strchr(text, '.') && !*end;
}

/* What follows "NAME:", or NULL. */
static char *after_prefix(char *text, const char *name)
{
    if (strncasecmp(text, name, strlen(name)) != 0)
        return NULL;
    text += strlen(name);
    text += strspn(text, " \t");
    return *text == ':' ? text_trim(text + 1) : NULL;
}

/* 0 if it is none. */
static enum call_argument classify(char *text, uint64_t *value)
{
    static const struct {
        const char *name;
        enum call_argument kind;
    } names[] = {
        {"data", CALL_DATA}, {"size", CALL_SIZE}, {"text", CALL_TEXT}, {"NULL", CALL_INTEGER}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(text, names[i].name) == 0)
            return names[i].kind;
    const char *size = after_prefix(text, "buffer"), *number = after_prefix(text, "ref");
    if (size)
        return text_to_number(size, value) ? CALL_BUFFER : 0;
    if (number && strcasecmp(number, "size") == 0)
        return CALL_SIZE_REFERENCE;
    if (number)
        return text_to_integer(number, value) ? CALL_REFERENCE : 0;
    if (text_to_integer(text, value))
        return CALL_INTEGER;
    return read_real(text, value) ? CALL_REAL : 0;
}

static int add_argument(struct call *call, char *text)
{
    if (*text == '"' && !*skip_string(text))
        return add_string(call, text);
    uint64_t value = 0;
    enum call_argument kind = classify(text, &value);
    if (!kind)
        return fail(ERROR_USAGE, "argument %zu is '%.80s'; write " FORMS, call->arguments.count + 1,
                    text);
    if (kind == CALL_BUFFER && value > MAX_BUFFER)
        return fail(ERROR_LIMIT, "a buffer may have up to %zu bytes", MAX_BUFFER);
    return text_list_adopt(&call->arguments, text_format("%c%" PRIx64, kind, value));
}

static int add_arguments(struct call *call, char *text)
{
    int result = 0;
    for (bool has_more = *text; result == 0 && has_more;) {
        char *end = text;
        while (end && *end && *end != ',')
            end = *end == '"' ? skip_string(end) : end + 1;
        if (!end)
            return fail(ERROR_USAGE, "a string has no closing quote");
        has_more = *end;
        *end = '\0';
        result = add_argument(call, text_trim(text));
        text = end + 1;
    }
    return result;
}

static int check_arguments(const struct call *call)
{
    size_t reals = 0, inputs = 0;
    vec_each (word, &call->arguments) {
        reals += **word == CALL_REAL;
        inputs += **word == CALL_DATA || **word == CALL_TEXT;
    }
    if (reals > CALL_MAX_REALS || call->arguments.count - reals > CALL_MAX_ARGUMENTS)
        return fail(ERROR_LIMIT, "a call may have up to %d arguments, and %d reals beside them",
                    CALL_MAX_ARGUMENTS, CALL_MAX_REALS);
    return inputs ? 0 : fail(ERROR_USAGE, "no argument takes the input; make one data or text");
}

static int parse(struct call *call, char *text)
{
    char *open;
    int result = find_arguments(text, &open);
    if (result < 0)
        return result;
    call->function = text_format("%s", text_trim(text));
    if (!call->function)
        return -ERROR_MEMORY;
    return add_arguments(call, text_trim(open + 1)) ?: check_arguments(call);
}

int call_init(struct call *call, const char *text)
{
    *call = (struct call){0};
    if (strlen(text) > MAX_TEXT)
        return fail(ERROR_LIMIT, "--call may have up to %d bytes", MAX_TEXT);
    char *copy = text_format("%s", text);
    int result = copy ? parse(call, text_trim(copy)) : -ERROR_MEMORY;
    free(copy);
    if (result < 0)
        error_set("--call '%.200s': %s", text, error_message());
    return result;
}

void call_finish(struct call *call)
{
    free(call->function);
    text_list_free(&call->arguments);
}
