#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    MESSAGE_SIZE = 2048,
    REMEMBERED_WARNINGS = 4096,
};

static _Thread_local char last_message[MESSAGE_SIZE];
static log_sink current_sink;
static void *sink_context;
static uint64_t given_warnings[REMEMBERED_WARNINGS]; /* hashes; 0 is a free slot */

/* A message that is too long loses its middle, since the reason comes last. */
static __attribute__((format(printf, 2, 0))) void format_into(char text[MESSAGE_SIZE],
                                                              const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *whole = NULL;
    int length = vsnprintf(text, MESSAGE_SIZE, format, arguments);
    if (length >= MESSAGE_SIZE && vasprintf(&whole, format, again) == length) {
        snprintf(text + MESSAGE_SIZE / 2, MESSAGE_SIZE / 2, "...%s",
                 whole + length - MESSAGE_SIZE / 4);
        free(whole);
    }
    va_end(again);
}

/* In a function whose last named parameter is `format`. */
#define FORMAT_INTO(text)                     \
    do {                                      \
        va_list arguments;                    \
        va_start(arguments, format);          \
        format_into(text, format, arguments); \
        va_end(arguments);                    \
    } while (0)

void error_set(const char *format, ...)
{
    /* Formatted aside, because an argument may be the previous message. */
    char text[MESSAGE_SIZE];
    int saved = errno;
    FORMAT_INTO(text);
    memcpy(last_message, text, strlen(text) + 1);
    errno = saved;
}

void error_set_errno(const char *format, ...)
{
    char text[MESSAGE_SIZE];
    int saved = errno;
    FORMAT_INTO(text);
    error_set("%s: %s", text, strerror(saved));
    errno = saved;
}

const char *error_message(void)
{
    return last_message;
}

void log_set_sink(log_sink sink, void *context)
{
    current_sink = sink;
    sink_context = context;
    memset(given_warnings, 0, sizeof given_warnings);
}

/* A command may start its target many times, from many threads, and meet the same trouble in each.
 * There is no lock, which a fork could leave held. */
static bool is_repeated(const char *warning)
{
    uint64_t hash = XXH3_64bits(warning, strlen(warning)) ?: 1;
    for (size_t i = 0; i < REMEMBERED_WARNINGS; i++) {
        uint64_t found = 0;
        if (__atomic_compare_exchange_n(&given_warnings[i], &found, hash, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return false;
        if (found == hash)
            return true;
    }
    return false;
}

void log_message(enum log_level level, const char *format, ...)
{
    if (!current_sink)
        return;
    char text[MESSAGE_SIZE];
    int saved = errno;
    FORMAT_INTO(text);
    if (level != LOG_LEVEL_WARNING || !is_repeated(text))
        current_sink(sink_context, level, text);
    errno = saved;
}
