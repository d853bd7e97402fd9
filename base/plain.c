#include "base/plain.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_harmless(uint32_t letter)
{
    static const struct range refused[] = {
        {0, 0x20},         /* controls */
        {0x7f, 0xa0},      /* more of them */
        {0x200e, 0x2010},  /* direction marks */
        {0x2028, 0x202f},  /* line separators, direction overrides */
        {0x2066, 0x206a},  /* direction isolates */
        {0xfffe, 0x10000}, /* not allowed in XML */
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (range_holds(refused[i], letter))
            return false;
    return true;
}

/* The bytes in the first letter, or 0 if it is no valid UTF-8. */
static size_t read_letter(const char *text, size_t size, uint32_t *letter)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    uint8_t first = *letter = (uint8_t)*text;
    if (first < 0x80)
        return 1;
    size_t length = 2 + (first >= 0xe0) + (first >= 0xf0);
    if (first < 0xc0 || first >= 0xf8 || length > size)
        return 0;
    *letter &= 0x7f >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *letter = *letter << 6 | (text[i] & 0x3f);
    }
    bool is_surrogate = *letter >= 0xd800 && *letter < 0xe000;
    return *letter >= least[length] && *letter <= 0x10ffff && !is_surrogate ? length : 0;
}

/* What becomes \xNN, besides invalid UTF-8. */
enum escaping {
    ESCAPE_CONTROLS,
    ESCAPE_ALL_BUT_LAYOUT,
    ESCAPE_NOTHING,
};

/* The bytes in the first letter, or 0 if it must be escaped. */
static size_t kept_length(const char *text, size_t size, enum escaping escaping)
{
    uint32_t letter;
    size_t length = read_letter(text, size, &letter);
    bool is_layout = escaping == ESCAPE_ALL_BUT_LAYOUT && (letter == '\n' || letter == '\t');
    return escaping == ESCAPE_NOTHING || is_layout || is_harmless(letter) ? length : 0;
}

static void write_escaped(FILE *stream, const char *bytes, size_t size, enum escaping escaping)
{
    for (size_t at = 0; at < size;) {
        size_t end = at;
        for (size_t step = 1; step && end < size; end += step)
            step = kept_length(bytes + end, size - end, escaping);
        fwrite(bytes + at, 1, end - at, stream);
        if (end < size)
            fprintf(stream, "\\x%02x", (uint8_t)bytes[end++]);
        at = end;
    }
}

static json_t *escaped_json(const char *bytes, size_t size, enum escaping escaping)
{
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    write_escaped(stream, bytes, size, escaping);
    json_t *value = fclose(stream) == 0 ? json_stringn(text, length) : NULL;
    free(text);
    return value;
}

void plain_write(FILE *stream, const char *bytes, size_t size, bool keep_lines)
{
    write_escaped(stream, bytes, size, keep_lines ? ESCAPE_ALL_BUT_LAYOUT : ESCAPE_CONTROLS);
}

json_t *plain_json(const char *bytes, size_t size, bool keep_lines)
{
    return escaped_json(bytes, size, keep_lines ? ESCAPE_ALL_BUT_LAYOUT : ESCAPE_CONTROLS);
}

json_t *plain_json_line(const char *text)
{
    return plain_json(text, strlen(text), false);
}

json_t *plain_json_exact(const char *text)
{
    if (!text)
        return json_null();
    return json_string(text) ?: escaped_json(text, strlen(text), ESCAPE_NOTHING);
}

bool plain_is_printable(const char *text)
{
    size_t size = strlen(text), at = 0;
    for (size_t step = 1; step && at < size; at += step)
        step = kept_length(text + at, size - at, ESCAPE_ALL_BUT_LAYOUT);
    return at == size;
}

void plain_write_line(FILE *stream, const char *text)
{
    plain_write(stream, text, strlen(text), false);
}

/* Writes up to the first of `special`, and gives its place. */
static const char *write_until(FILE *stream, const char *text, const char *special)
{
    size_t length = strcspn(text, special);
    plain_write(stream, text, length, false);
    return text + length;
}

void plain_write_field(FILE *stream, const char *text, const char *special)
{
    while (*(text = write_until(stream, text, special)))
        fprintf(stream, "\\x%02x", (uint8_t)*text++);
}

void plain_write_xml(FILE *stream, const char *text)
{
    while (*(text = write_until(stream, text, "<>&\"'")))
        fprintf(stream, "&#%d;", *text++);
}

/* An underscore inside a word is no markup. */
void plain_write_markdown(FILE *stream, const char *text)
{
    for (const char *at = text; *(at = write_until(stream, at, "\\`*_[]<>&|~$@#")); at++) {
        bool is_inner =
            *at == '_' && at > text && isalnum((uint8_t)at[-1]) && isalnum((uint8_t)at[1]);
        fprintf(stream, is_inner ? "%c" : "\\%c", *at);
    }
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
        step = kept_length(word + harmless, size - harmless, ESCAPE_CONTROLS);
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
