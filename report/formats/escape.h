/* Symbols, paths and source text come from files that nobody vouches for. These keep them text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Writes control characters, invalid UTF-8 and the ASCII characters in `also` as \xNN. */
void escape_print(FILE *stream, const char *text, const char *also);
/* The same, with a backslash before whatever could be Markdown or HTML. */
void escape_print_markdown(FILE *stream, const char *text);

/* A string with invalid UTF-8 as \xNN, or null for NULL. NULL if memory ran out. */
json_t *escape_json(const char *text);
/* Writes compact JSON that is also safe inside an HTML script element, and releases `value`. Fails
 * if that is NULL, which is how Jansson reports that memory ran out. */
int escape_dump_json(FILE *stream, json_t *value);
/* Takes over both. Gives `array`, or NULL if either is NULL, so that one check at the end will do.
 */
json_t *json_push(json_t *array, json_t *item);
