/* A hash table from a pair of integers to an integer. A zeroed one is empty. */
#pragma once

#include "base/util.h"

struct table_entry {
    uint64_t first, second, value;
    bool used;
};

struct table {
    struct table_entry *entries;
    size_t count, capacity;
};

/* The value, borrowed until the next insertion, or NULL. */
uint64_t *table_find(const struct table *table, uint64_t first, uint64_t second);
/* The same, adding a value of 0 if need be. NULL, with the error set, if memory ran out. */
uint64_t *table_insert(struct table *table, uint64_t first, uint64_t second);
int table_set(struct table *table, uint64_t first, uint64_t second, uint64_t value);
void table_clear(struct table *table);
void table_finish(struct table *table);

#define table_each(entry, table)                                         \
    for (struct table_entry *entry = (table)->entries;                   \
         entry && entry < (table)->entries + (table)->capacity; entry++) \
        if (entry->used)
