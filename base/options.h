/* Option tables: each row names a field of a struct, and says how to set it from text. */
#pragma once

#include "base/util.h"
#include "base/vec.h"

enum option_kind {
    OPTION_FLAG,     /* bool */
    OPTION_TEXT,     /* const char * */
    OPTION_LIST,     /* text_list */
    OPTION_NUMBER,   /* uint64_t */
    OPTION_DURATION, /* uint64_t seconds, from a number with s, m, h or d */
    OPTION_CHOICE,   /* an enum: the index in `choices` */
};

/* A table ends with a zeroed row. */
struct option_row {
    const char *name; /* without dashes */
    char letter;      /* or 0 */
    enum option_kind kind;
    size_t offset;     /* of the value in the struct that the table describes */
    const char *value; /* its name in the help, such as FILE */
    const char *help;
    const char *const *choices; /* ends with NULL; an empty name cannot be chosen */
    uint64_t most;              /* of a number, which must then be 1 or more; 0 for no limits */
};

/* The row whose name is the first `length` bytes of `name`, or NULL. */
const struct option_row *option_find(const struct option_row *table, const char *name,
                                     size_t length);
/* Sets the row's field in `values`, or appends to a list. `text` is borrowed; NULL for a flag. */
int option_set(const struct option_row *option, void *values, const char *text);
bool option_is_set(const struct option_row *option, const void *values);
/* Appends "--name=value" for each field that is set. `words` owns the new strings. */
int options_to_words(const struct option_row *table, const void *values, text_list *words);
/* Frees the lists in `values`. */
void options_finish(const struct option_row *table, void *values);
