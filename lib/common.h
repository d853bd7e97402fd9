/* What the library's decoder and target share. */
#pragma once

#include "base/text.h"
#include "lib/internal.h"

/* Fills `options` from the caller's version of the struct, which starts with its size. */
int options_copy(void *options, size_t size, const void *given);

/* Copies of the caller's strings. A zeroed store is empty. */
struct string_store {
    text_list strings;
    int result; /* the first failure; the functions below then give nothing */
};

/* NULL stays NULL. */
const char *strings_keep(struct string_store *store, const char *text);
/* Appends copies of a list that ends with NULL, and puts a NULL just past the new count. */
void strings_keep_list(struct string_store *store, const char *const *list, text_list *copy);

struct public_coverage {
    struct hwcov_coverage view;
    VEC(struct hwcov_edge) edges;
};

/* `edges` may be NULL. */
int public_coverage_set(struct public_coverage *coverage, const uint8_t *map, size_t map_size,
                        const struct edge_set *edges, const struct trace_losses *losses);
