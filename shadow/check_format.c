/* The printf family: the format, the strings and counters among the arguments, and the output.
 * A static program may have printf() without vprintf(). There, the functions that they call are
 * checked instead. */
#include <stdarg.h>

#include "shadow/checks.h"
#include "shadow/libc.h"

enum {
    MAX_ARGUMENTS = 64, /* later ones go unchecked */
    NO_ARGUMENT = 0,    /* arguments count from 1, as in "%1$s" */
};

enum argument_type {
    UNKNOWN,
    WORD,
    LONG_LONG,
    DOUBLE,
    LONG_DOUBLE,
};

struct parser {
    const char *at;
    size_t unit;
    size_t last_argument;
};

struct directive {
    wchar_t conversion;
    size_t value, width, precision; /* argument numbers */
    size_t fixed_precision;
    size_t integer_size;
    bool is_long, is_long_double;
};

static wchar_t peek(const struct parser *parser)
{
    return parser->unit == 1 ? (unsigned char)*parser->at : *(const wchar_t *)parser->at;
}

static bool accept(struct parser *parser, wchar_t character)
{
    bool found = peek(parser) == character;
    parser->at += found ? parser->unit : 0;
    return found;
}

static bool is_among(wchar_t character, const char *set)
{
    for (; *set; set++)
        if (character == (wchar_t)*set)
            return true;
    return false;
}

static size_t parse_number(struct parser *parser)
{
    size_t number = 0;
    for (; peek(parser) >= '0' && peek(parser) <= '9'; parser->at += parser->unit)
        number = number * 10 + (peek(parser) - '0');
    return number;
}

/* "N$", if it is there. */
static size_t parse_position(struct parser *parser)
{
    const char *before = parser->at;
    size_t position = parse_number(parser);
    if (accept(parser, '$'))
        return position;
    parser->at = before;
    return NO_ARGUMENT;
}

static size_t parse_star(struct parser *parser)
{
    if (!accept(parser, '*'))
        return NO_ARGUMENT;
    return parse_position(parser) ?: ++parser->last_argument;
}

static void parse_modifiers(struct parser *parser, struct directive *directive)
{
    directive->integer_size = sizeof(int);
    for (wchar_t each; is_among(each = peek(parser), "hlLqjzZt"); parser->at += parser->unit) {
        directive->is_long_double = each == 'L' || each == 'q' || directive->is_long;
        size_t larger = directive->is_long_double || each == 'j' ? sizeof(long long) : sizeof(long);
        directive->integer_size = each == 'h' ? directive->integer_size / 2 : larger;
        directive->is_long = each == 'l';
    }
}

/* False at the end, and at a conversion that the program may have registered itself. */
static bool next_directive(struct parser *parser, struct directive *directive)
{
    while (!accept(parser, '%')) {
        if (!peek(parser))
            return false;
        parser->at += parser->unit;
    }
    *directive = (struct directive){.value = parse_position(parser), .fixed_precision = NO_LIMIT};
    while (is_among(peek(parser), "-+ #0'I"))
        parser->at += parser->unit;
    directive->width = parse_star(parser);
    parse_number(parser);
    if (accept(parser, '.')) {
        directive->precision = parse_star(parser);
        directive->fixed_precision = parse_number(parser);
    }
    parse_modifiers(parser, directive);
    directive->conversion = peek(parser);
    parser->at += parser->unit;
    if (directive->conversion == '%' || directive->conversion == 'm')
        return true;
    directive->value = directive->value ?: ++parser->last_argument;
    return is_among(directive->conversion, "sdiouxXbBcCSpneEfFgGaA");
}

static enum argument_type type_of(const struct directive *directive)
{
    if (is_among(directive->conversion, "diouxXbB") && directive->integer_size > sizeof(long))
        return LONG_LONG;
    if (!is_among(directive->conversion, "eEfFgGaA"))
        return WORD;
    return directive->is_long_double ? LONG_DOUBLE : DOUBLE;
}

/* Returns the first argument that could not be read. Formats may name them in any order. */
static size_t read_arguments(struct parser parser, va_list list, uintptr_t *values)
{
    uint8_t types[MAX_ARGUMENTS + 2] = {UNKNOWN};
    for (struct directive directive; next_directive(&parser, &directive);) {
        types[MIN(directive.width, MAX_ARGUMENTS + 1)] = WORD;
        types[MIN(directive.precision, MAX_ARGUMENTS + 1)] = WORD;
        types[MIN(directive.value, MAX_ARGUMENTS + 1)] = type_of(&directive);
    }
    size_t count = 1;
    va_list copy;
    va_copy(copy, list);
    for (; count <= MAX_ARGUMENTS && types[count] != UNKNOWN; count++) {
        values[count] = types[count] == WORD ? va_arg(copy, uintptr_t) : 0;
        if (types[count] == LONG_LONG)
            (void)va_arg(copy, long long);
        if (types[count] == DOUBLE)
            (void)va_arg(copy, double);
        if (types[count] == LONG_DOUBLE)
            (void)va_arg(copy, long double);
    }
    va_end(copy);
    return count;
}

static void check_directive(const struct directive *directive, const uintptr_t *values, size_t unit)
{
    const void *pointer = (const void *)values[directive->value];
    if (directive->conversion == 'n')
        check_write(pointer, directive->integer_size);
    if (directive->conversion != 's' && directive->conversion != 'S')
        return;
    size_t limit = directive->fixed_precision;
    if (directive->precision) {
        int precision = (int)values[directive->precision];
        limit = precision < 0 ? NO_LIMIT : (size_t)precision;
    }
    bool wide = directive->is_long || directive->conversion == 'S';
    /* The precision then counts bytes of output, of which a character may make several. */
    if (wide && unit == 1 && limit != NO_LIMIT)
        limit = (limit + MB_CUR_MAX - 1) / MB_CUR_MAX;
    check_string(pointer, limit, wide ? WIDE : 1);
}

static void check_format(const void *format, va_list list, size_t unit)
{
    if (!format)
        return;
    check_string(format, NO_LIMIT, unit);
    struct parser parser = {.at = format, .unit = unit};
    uintptr_t values[MAX_ARGUMENTS + 1];
    values[NO_ARGUMENT] = 0;
    size_t count = read_arguments(parser, list, values);
    for (struct directive directive; next_directive(&parser, &directive);)
        if (directive.value < count && directive.precision < count)
            check_directive(&directive, values, unit);
}

static size_t measure(const char *format, va_list list, size_t unit);

/* A limit above the buffer's size is no fault until the text is that long. */
static void check_output(void *to, size_t limit, const void *format, va_list list, size_t unit,
                         uintptr_t caller)
{
    if (times(limit, unit) <= MIN(bounds_string_room(to), objects_argument_room(caller, 0)))
        return;
    int saved = errno;
    va_list copy;
    va_copy(copy, list);
    size_t length = measure(format, copy, unit);
    va_end(copy);
    errno = saved;
    check_string_write(to, MIN(limit, length + 1) * unit);
    objects_check_argument(caller, 0, to, MIN(limit, length + 1) * unit, ACCESS_WRITE);
}

/* Defines the function that takes a va_list, and the one that takes "...". `parameters` and
 * `arguments` are what comes before the format. */
#define PRINT(name, list_name, unit, output, limit, parameters, arguments)      \
    INTERPOSE(int, list_name, LIST parameters const void *format, va_list list) \
    {                                                                           \
        check_format(format, list, unit);                                       \
        check_output(output, limit, format, list, unit, CALLER);                \
        return REAL(list_name)(LIST arguments format, list);                    \
    }                                                                           \
    INTERPOSE(int, name, LIST parameters const void *format, ...)               \
    {                                                                           \
        va_list list;                                                           \
        va_start(list, format);                                                 \
        int length = replaced_##list_name(LIST arguments format, list);         \
        va_end(list);                                                           \
        return length;                                                          \
    }

#define TO_STDOUT(name, unit)                   \
    PRINT(name, v##name, unit, NULL, 0, (), ()) \
    PRINT(__##name##_chk, __v##name##_chk, unit, NULL, 0, (int flag, ), (flag, ))

#define TO_OBJECT(name, unit, type)                          \
    PRINT(name, v##name, unit, NULL, 0, (type to, ), (to, )) \
    PRINT(__##name##_chk, __v##name##_chk, unit, NULL, 0, (type to, int flag, ), (to, flag, ))

#define TO_BUFFER(name, unit)                                                        \
    PRINT(name, v##name, unit, to, limit, (void *to, size_t limit, ), (to, limit, )) \
    PRINT(__##name##_chk, __v##name##_chk, unit, to, limit,                          \
          (void *to, size_t limit, int flag, size_t size, ), (to, limit, flag, size, ))

TO_STDOUT(printf, 1)
TO_STDOUT(wprintf, WIDE)
TO_OBJECT(fprintf, 1, FILE *)
TO_OBJECT(fwprintf, WIDE, FILE *)
TO_OBJECT(dprintf, 1, int)
TO_OBJECT(asprintf, 1, char **)
TO_BUFFER(snprintf, 1)
TO_BUFFER(swprintf, WIDE)
PRINT(syslog, vsyslog, 1, NULL, 0, (int priority, ), (priority, ))
PRINT(__syslog_chk, __vsyslog_chk, 1, NULL, 0, (int priority, int flag, ), (priority, flag, ))
PRINT(sprintf, vsprintf, 1, to, NO_LIMIT, (void *to, ), (to, ))
PRINT(__sprintf_chk, __vsprintf_chk, 1, to, NO_LIMIT, (void *to, int flag, size_t size, ),
      (to, flag, size, ))

/* The length of the output, or 0 if it cannot be made. Wide text can only be measured by writing
 * it. */
static size_t measure(const char *format, va_list list, size_t unit)
{
    int length = 0;
    wchar_t *text;
    size_t size;
    FILE *stream;
    if (unit == 1) {
        length = REAL(vsnprintf)(NULL, 0, format, list);
    } else if ((stream = open_wmemstream(&text, &size))) {
        length = REAL(vfwprintf)(stream, format, list);
        fclose(stream);
        free(text);
    }
    return MAX(length, 0);
}

/* sscanf() measures its whole input first. */
#define SCAN(name, list_name)                                                      \
    INTERPOSE(int, list_name, const char *input, const char *format, va_list list) \
    {                                                                              \
        check_string(input, NO_LIMIT, 1);                                          \
        check_string(format, NO_LIMIT, 1);                                         \
        return REAL(list_name)(input, format, list);                               \
    }                                                                              \
    INTERPOSE(int, name, const char *input, const char *format, ...)               \
    {                                                                              \
        va_list list;                                                              \
        va_start(list, format);                                                    \
        int count = replaced_##list_name(input, format, list);                     \
        va_end(list);                                                              \
        return count;                                                              \
    }

SCAN(sscanf, vsscanf)
SCAN(__isoc99_sscanf, __isoc99_vsscanf)
SCAN(__isoc23_sscanf, __isoc23_vsscanf)
