#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_SIZE = 2048
};

static _Thread_local char last_message[MESSAGE_SIZE];
static log_sink current_sink;
static void *sink_context;

/* In a function whose last named parameter is `format`. */
#define FORMAT_INTO(text)                                \
    do {                                                 \
        va_list arguments;                               \
        va_start(arguments, format);                     \
        vsnprintf(text, sizeof text, format, arguments); \
        va_end(arguments);                               \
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
}

void log_message(enum log_level level, const char *format, ...)
{
    if (!current_sink)
        return;
    char text[MESSAGE_SIZE];
    int saved = errno;
    FORMAT_INTO(text);
    current_sink(sink_context, level, text);
    errno = saved;
}
