#include "report/plain.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_harmless(uint32_t letter)
{
    static const struct range refused[] = {
        {0, 0x20},         {0x7f, 0xa0},           /* controls */
        {0x200e, 0x2010},  {0x2028, 0x202f},       /* direction marks, line separators */
        {0x2066, 0x206a},  {0xd800, 0xe000},       /* direction isolates; surrogates */
        {0xfffe, 0x10000}, {0x110000, UINT32_MAX}, /* not allowed in XML */
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (range_holds(refused[i], letter))
            return false;
    return true;
}

/* The bytes in the first letter, or 0 if it must be escaped. */
static size_t harmless_length(const char *text, size_t size)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = *text;
    if (first < 0x80)
        return is_harmless(first);
    size_t length = first >= 0xf8   ? 0
                    : first >= 0xf0 ? 4
                    : first >= 0xe0 ? 3
                    : first >= 0xc0 ? 2
                                    : 0;
    if (!length || length > size)
        return 0;
    uint32_t letter = first & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        letter = letter << 6 | (text[i] & 0x3f);
    }
    return letter >= least[length] && is_harmless(letter) ? length : 0;
}

void plain_write(FILE *stream, const char *bytes, size_t size, bool keep_lines)
{
    for (size_t at = 0; at < size;) {
        bool is_layout = keep_lines && (bytes[at] == '\n' || bytes[at] == '\t');
        size_t length = is_layout ? 1 : harmless_length(bytes + at, size - at);
        if (length)
            fwrite(bytes + at, 1, length, stream);
        else
            fprintf(stream, "\\x%02x", (uint8_t)bytes[at]);
        at += length ?: 1;
    }
}

json_t *plain_json(const char *bytes, size_t size, bool keep_lines)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    plain_write(stream, bytes, size, keep_lines);
    json_t *value = fclose(stream) == 0 ? json_stringn(text, length) : NULL;
    free(text);
    return value;
}

json_t *plain_json_line(const char *text)
{
    return plain_json(text, strlen(text), false);
}

void plain_write_line(FILE *stream, const char *text)
{
    plain_write(stream, text, strlen(text), false);
}

/* Markdown and XML both read numeric references. An underscore inside a word is no markup. */
static void write_with_references(FILE *stream, const char *text, const char *special)
{
    while (*text) {
        size_t length = strcspn(text, special);
        plain_write(stream, text, length, false);
        text += length;
        if (!*text)
            break;
        bool is_inner =
            *text == '_' && length && isalnum((uint8_t)text[-1]) && isalnum((uint8_t)text[1]);
        fprintf(stream, is_inner ? "%c" : "&#%d;", *text++);
    }
}

void plain_write_markdown(FILE *stream, const char *text)
{
    write_with_references(stream, text, "\\`*_[]<>&|~$");
}

void plain_write_xml(FILE *stream, const char *text)
{
    write_with_references(stream, text, "<>&\"'");
}

/* dash has no $'...', so printf spells out what cannot be shown. */
static void write_by_printf(FILE *stream, const char *word)
{
    fputs("\"$(printf '", stream);
    for (; *word; word++) {
        bool is_plain = (uint8_t)*word < 0x80 && is_harmless(*word) && !strchr("'\\%-", *word);
        fprintf(stream, is_plain ? "%c" : "\\%03o", (uint8_t)*word);
    }
    fputs("')\"", stream);
}

bool plain_write_shell(FILE *stream, const char *word)
{
    static const char bare[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@";
    size_t size = strlen(word), harmless = 0;
    if (size && word[size - 1] == '\n')
        return false;
    for (size_t step = 1; step && harmless < size; harmless += step)
        step = harmless_length(word + harmless, size - harmless);
    if (harmless < size) {
        write_by_printf(stream, word);
    } else if (size && strspn(word, bare) == size) {
        fputs(word, stream);
    } else {
        fputc('\'', stream);
        for (; *word; word++)
            fprintf(stream, *word == '\'' ? "'\\'%c" : "%c", *word);
        fputc('\'', stream);
    }
    return true;
}
