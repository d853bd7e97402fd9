/* The lists of functions that nm and disassemblers write. The form is told from the text. */
#pragma once

#include "base/util.h"
#include "base/vec.h"

struct listed_symbol {
    uint64_t address; /* as the tool shows it, from a base of its own choice */
    uint32_t segment; /* only IDA's map has them */
    char *name;       /* NULL if the tool made it up, as it does sub_1234 */
};

typedef VEC(struct listed_symbol) symbol_list;

/* Changes `text`. Fails if it has no function; `path` is for the message. Finish the list whatever
 * the result. */
int symbol_list_parse(symbol_list *list, char *text, const char *path);
int symbol_list_read(symbol_list *list, const char *path);
/* The FILE of [MODULE=]FILE. */
const char *symbol_list_path(const char *argument);
void symbol_list_finish(symbol_list *list);
