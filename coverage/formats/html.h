/* The data of the page, as JSON in script elements; page/data.js reads it. The frontier, the code
 * of each function and the text of each file have an element of their own, which the page parses
 * only when it needs that. Each json_t here is new, or NULL if memory ran out. */
#pragma once

#include "coverage/formats/json.h"

struct page {
    FILE *stream;
    const struct analysis *analysis;
    uint64_t budget;     /* instructions that may still be listed */
    struct table listed; /* functions, by address */
    struct table inputs; /* those that the page names */
};

/* Takes over `value`. */
int page_write_data(const struct page *page, const char *id, json_t *value);
/* As json_of_input(), and the page will have its path. */
json_t *page_name_input(struct page *page, uint32_t input);
/* Does nothing if the function is listed already, or the budget is spent. */
int page_write_code(struct page *page, const struct module_analysis *module,
                    const struct function *function);
int page_write_frontier(const struct page *page, const struct frontier *frontier);
