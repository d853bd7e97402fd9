/* Tokens for the fuzzer's mutator: the constants and strings that code compares with. */
#pragma once

#include "base/table.h"
#include "image/scope.h"

enum {
    DICTIONARY_MAX_STRINGS = 768,
    DICTIONARY_MAX_NUMBERS = 256,
    DICTIONARY_MAX_KEYWORDS = 256, /* from tables */
    DICTIONARY_MAX_TOKEN = 128,
    DICTIONARY_MAX_CODE = 16 << 20, /* bytes that are searched, as the client waits meanwhile */
};

/* A zeroed one is empty. */
struct dictionary {
    VEC(uint8_t) records; /* each a length byte and a token */
    struct table known;
    size_t string_count, number_count, keyword_count, searched;
};

struct dictionary_source {
    const struct module *module;
    const range_list *scope;
};

/* Fills an empty one with what the code in scope has, as far as there is room. The executable comes
 * first, then the libraries that it needs, and so on; `sources` is put in that order. */
int dictionary_fill(struct dictionary *dictionary, const struct module *executable,
                    struct dictionary_source *sources, size_t count);
void dictionary_finish(struct dictionary *dictionary);
