/* The checker's messages. */
#include <fcntl.h>
#include <stdarg.h>

#include "shadow/bytes.h"
#include "shadow/options.h"
#include "shadow/runtime.h"
#include "shadow/system.h"

static struct {
    char text[4096];
    size_t length;
} line;

struct field {
    bool has_prefix, has_zeros, is_long;
    size_t width, precision;
};

static void append(const char *text, size_t length)
{
    length = MIN(length, sizeof(line.text) - line.length);
    bytes_copy(line.text + line.length, text, length);
    line.length += length;
}

static void append_padded(const struct field *field, const char *text, size_t length)
{
    for (size_t i = length; i < field->width; i++)
        append(field->has_zeros ? "0" : " ", 1);
    append(text, length);
}

static void append_number(const struct field *field, unsigned long number, char conversion)
{
    char digits[20], *end = digits + sizeof(digits), *first = end;
    unsigned base = conversion == 'x' ? 16 : 10;
    if (conversion == 'd' && (long)number < 0) {
        append("-", 1);
        number = -number;
    }
    if (field->has_prefix)
        append("0x", 2);
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    append_padded(field, first, end - first);
}

static bool accept(const char **at, char character)
{
    bool is_there = **at == character;
    *at += is_there;
    return is_there;
}

/* Gives what follows the directive, which starts behind its '%'. */
static const char *append_directive(const char *at, va_list *arguments)
{
    struct field field = {.precision = SIZE_MAX};
    field.has_prefix = accept(&at, '#');
    field.has_zeros = accept(&at, '0');
    field.width = bytes_number(&at, 10);
    if (accept(&at, '.'))
        field.precision =
            accept(&at, '*') ? (size_t)va_arg(*arguments, int) : bytes_number(&at, 10);
    field.is_long = accept(&at, 'l') || accept(&at, 'z');
    if (*at == 's') {
        const char *text = va_arg(*arguments, const char *);
        append_padded(&field, text, bytes_before(text, 0, field.precision));
    } else if (field.is_long) {
        append_number(&field, va_arg(*arguments, unsigned long), *at);
    } else {
        append_number(&field, va_arg(*arguments, int), *at);
    }
    return at + 1;
}

void say(const char *pattern, ...)
{
    runtime_lock();
    va_list arguments;
    va_start(arguments, pattern);
    line.length = 0;
    while (*pattern) {
        if (accept(&pattern, '%'))
            pattern = append_directive(pattern, &arguments);
        else
            append(pattern++, 1);
    }
    va_end(arguments);
    if (line.length == sizeof(line.text))
        line.text[line.length - 1] = '\n';
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
    /* The mark keeps the log out of the run's private files. */
    long log = options.log[0]
                   ? sys(SYS_openat, AT_FDCWD, options.log, flags, 0600, 0, SYSTEM_OWN_CALL)
                   : -1;
    sys(SYS_write, log < 0 ? 2 : log, line.text, line.length);
    if (log >= 0)
        sys(SYS_close, log);
    runtime_unlock();
}
