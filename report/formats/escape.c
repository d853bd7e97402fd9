#include "report/formats/escape.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

/* The size of the UTF-8 character at `text`, or 0 if it is invalid. */
static size_t character_size(const char *text)
{
    const uint8_t *bytes = (const uint8_t *)text;
    if (bytes[0] < 0x80)
        return 1;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t code = bytes[0] & 0xff >> (size + 1);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    bool is_valid = bytes[0] >= 0xc0 && bytes[0] < 0xf8 && code >= least[size] &&
                    code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return is_valid ? size : 0;
}

static bool is_control(const char *text)
{
    const uint8_t *bytes = (const uint8_t *)text;
    return bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

static void print_escaped(FILE *stream, const char *text, const char *also, bool is_markdown)
{
    while (*text) {
        size_t size = character_size(text);
        if (!size || is_control(text) || strchr(also, *text)) {
            fprintf(stream, "\\x%02x", (uint8_t)*text++);
            continue;
        }
        if (is_markdown && ispunct((uint8_t)*text) && !strchr(",/-+=;", *text))
            fputc('\\', stream);
        fwrite(text, 1, size, stream);
        text += size;
    }
}

void escape_print(FILE *stream, const char *text, const char *also)
{
    print_escaped(stream, text, also, false);
}

void escape_print_markdown(FILE *stream, const char *text)
{
    print_escaped(stream, text, "", true);
}

json_t *escape_json(const char *text)
{
    json_t *string = text ? json_string(text) : json_null();
    char *valid = string ? NULL : malloc(strlen(text) * 4 + 1), *end = valid;
    if (!valid)
        return string;
    while (*text) {
        size_t size = character_size(text);
        end = size ? mempcpy(end, text, size) : end + sprintf(end, "\\x%02x", (uint8_t)*text);
        text += size ?: 1;
    }
    string = json_stringn(valid, end - valid);
    free(valid);
    return string;
}

static int write_chunk(const char *chunk, size_t size, void *stream)
{
    for (size_t i = 0; i < size; i++) {
        if (chunk[i] == '<')
            fputs("\\u003c", stream);
        else
            fputc_unlocked(chunk[i], stream);
    }
    return 0;
}

int escape_dump_json(FILE *stream, json_t *value)
{
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(6);
    int status = json_dump_callback(value, write_chunk, stream, flags);
    json_decref(value);
    return status == 0 ? 0 : fail_memory();
}

json_t *json_push(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}
