/* JSON, as reports, stores and saved targets hold it. A function that gives a value gives a new
 * one, or NULL if memory ran out. */
#pragma once

#include <jansson.h>
#include <stdio.h>
#include <time.h>

#include "base/util.h"

/* Parsed, a document takes up to 40 times its size. */
#define DOCUMENT_MAX_SIZE (128 * MIB)

/* Reads an object with this "version", which a user may have edited. `path` is for messages. */
int document_parse(const char *text, size_t size, const char *path, int version, json_t **document);
/* The same from a file. Gives 1, or 0 if there is no such file. */
int document_read(const char *path, int version, json_t **document);
/* Indented. Refuses what could not be read again, and then leaves the old file. */
int document_write(const char *path, const json_t *document);
void document_print(FILE *stream, const json_t *document);
/* Writes one line's worth that is also safe inside an HTML script element, and releases `value`.
 * Fails if that is NULL. */
int document_dump(FILE *stream, json_t *value);

/* Each takes over both values, and gives the first, or NULL if either is NULL; so one check at the
 * end will do. */
json_t *document_push(json_t *array, json_t *item);
json_t *document_put(json_t *object, const char *key, json_t *value);

json_t *document_hex(uint64_t number);
/* Sixteen hex digits. */
json_t *document_hash(uint64_t hash);
json_t *document_date(time_t date);

/* A member, or else "", 0 or false. The text is borrowed. */
const char *document_text(const json_t *object, const char *key);
json_int_t document_number(const json_t *object, const char *key);
bool document_is_true(const json_t *object, const char *key);
