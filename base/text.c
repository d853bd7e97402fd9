#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *skip_space(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool text_to_number(const char *text, uint64_t *number)
{
    text = skip_space(text);
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return errno == 0 && *skip_space(end) == '\0';
}

bool text_to_integer(const char *text, uint64_t *number)
{
    text += strspn(text, " \t");
    bool is_negative = *text == '-';
    if (!text_to_number(text + is_negative, number) || (is_negative && *number > 1ULL << 63))
        return false;
    *number = is_negative ? -*number : *number;
    return true;
}

char *text_trim(char *text)
{
    text += skip_space(text) - text;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

char *text_next_line(char **cursor)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char *line = *cursor;
    if (!*line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    *cursor = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    *end = '\0';
    if (text_starts_with(line, byte_order_mark))
        line += strlen(byte_order_mark);
    return text_trim(line);
}

char *text_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length >= 0)
        return text;
    (void)fail_memory();
    return NULL;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

int text_list_adopt(text_list *list, char *text)
{
    int result = text ? vec_push(list, text) : fail_memory();
    if (result < 0)
        free(text);
    return result;
}

void text_list_free(text_list *list)
{
    vec_each (text, list)
        free((void *)*text);
    vec_finish(list);
}
