/* File names, symbols, source text and a target's output as harmless text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/util.h"

/* Writes valid UTF-8. Bytes of controls, of marks that reorder text and of invalid sequences
 * become \xNN; so do line feeds and tabs, unless `keep_lines`. Writing it again changes nothing. */
void plain_write(FILE *stream, const char *bytes, size_t size, bool keep_lines);
/* The same as a new JSON string; NULL if memory ran out. */
json_t *plain_json(const char *bytes, size_t size, bool keep_lines);
json_t *plain_json_line(const char *text);
/* For programs to read: only invalid UTF-8 is escaped, and NULL becomes null. */
json_t *plain_json_exact(const char *text);

/* Whether it is valid UTF-8 with no controls but line feeds and tabs. */
bool plain_is_printable(const char *text);

/* Each writes one line's worth, so that the format sees no markup in it. */
void plain_write_line(FILE *stream, const char *text);
void plain_write_markdown(FILE *stream, const char *text);
void plain_write_xml(FILE *stream, const char *text);
/* The ASCII characters in `special` become \xNN too. */
void plain_write_field(FILE *stream, const char *text, const char *special);
/* One word for a POSIX shell. False, with nothing written, if it ends in a line feed. */
bool plain_write_shell(FILE *stream, const char *word);
