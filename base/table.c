#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static struct table_entry *probe(const struct table *table, uint64_t first, uint64_t second)
{
    uint64_t hash = (first ^ (second * 0xc2b2ae3d27d4eb4fULL)) * 0x9e3779b97f4a7c15ULL;
    for (size_t i = hash >> 32;; i++) {
        struct table_entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->used || (entry->first == first && entry->second == second))
            return entry;
    }
}

static int grow(struct table *table)
{
    struct table grown = {.count = table->count, .capacity = MAX(table->capacity * 2, 64)};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return fail_memory();
    table_each (entry, table)
        *probe(&grown, entry->first, entry->second) = *entry;
    free(table->entries);
    *table = grown;
    return 0;
}

uint64_t *table_find(const struct table *table, uint64_t first, uint64_t second)
{
    if (!table->count)
        return NULL;
    struct table_entry *entry = probe(table, first, second);
    return entry->used ? &entry->value : NULL;
}

uint64_t *table_insert(struct table *table, uint64_t first, uint64_t second)
{
    if (table->count >= table->capacity / 2 && grow(table) < 0)
        return NULL;
    struct table_entry *entry = probe(table, first, second);
    if (!entry->used) {
        *entry = (struct table_entry){first, second, 0, true};
        table->count++;
    }
    return &entry->value;
}

int table_set(struct table *table, uint64_t first, uint64_t second, uint64_t value)
{
    uint64_t *slot = table_insert(table, first, second);
    if (!slot)
        return -ERROR_MEMORY;
    *slot = value;
    return 0;
}

void table_clear(struct table *table)
{
    if (table->count)
        memset(table->entries, 0, table->capacity * sizeof *table->entries);
    table->count = 0;
}

void table_finish(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}
