/* Text as users write it. */
#pragma once

#include "base/error.h"
#include "base/util.h"
#include "base/vec.h"

/* A decimal number, or hex of either case after 0x, with any space around it. */
bool text_to_number(const char *text, uint64_t *number);
/* The same with an optional minus sign, which gives the two's complement. */
bool text_to_integer(const char *text, uint64_t *number);
/* Cuts space from both ends, in place. */
char *text_trim(char *text);
/* Cuts the next line from `*cursor` and trims it, dropping a byte order mark. NULL at the end. */
char *text_next_line(char **cursor);
/* A new string, or NULL with the error set. */
char *text_format(const char *format, ...) PRINTF_LIKE(1);
/* What follows the last slash. */
const char *text_base_name(const char *path);
bool text_starts_with(const char *text, const char *start);

/* For a list that owns its strings. Appends a new string, or frees it and fails; NULL stands for
 * one that could not be made. */
int text_list_adopt(text_list *list, char *text);
/* Frees the strings and the list. */
void text_list_free(text_list *list);
