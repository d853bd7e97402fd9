/* Finds the tables of strings that code goes through with a compare routine. */
#pragma once

#include "probes/constants.h"

/* A result other than 0 ends the walk, and is passed on. */
typedef int (*keyword_visitor)(void *context, const uint8_t *text, size_t size);

/* Visits the strings of each table whose address is loaded by a function that also compares two
 * variable strings. */
int keywords_each(const struct module *module, const struct constant_uses *uses,
                  keyword_visitor visit, void *context);
