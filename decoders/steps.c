#include "decoders/steps.h"

#include <string.h>
#include <sys/mman.h>

#include "base/error.h"

#define HUGE_PAGE_SIZE (2 * MIB)

enum {
    CACHE_LINE_SIZE = 64,
    HEAD_WORDS = sizeof(struct step_record) / sizeof(uint32_t),
    FIRST_CAPACITY = 1024,
    /* A step that is not at its home costs a mispredicted branch, so the table is kept sparse. */
    ENTRIES_PER_STEP = 4,
};

static size_t capacity_of(const struct steps *steps)
{
    return steps->mask / sizeof(struct step) + 1;
}

static struct step *place(struct steps *steps, const struct step *step)
{
    const struct step_record *record = steps_record(steps, step->record);
    uint32_t hash = record->hash;
    while (steps_home(steps, hash)->state)
        hash += sizeof *step;
    struct step *entry = steps_home(steps, hash);
    *entry = *step;
    if (step->count && record->edge_count)
        *steps->taken_end++ = entry;
    steps->used++;
    return entry;
}

/* Steps are scattered, so on small pages most look-ups would miss the TLB. */
static void *allocate_table(size_t size)
{
    if (size < HUGE_PAGE_SIZE / 4)
        return aligned_alloc(CACHE_LINE_SIZE, size);
    size = MAX(size, HUGE_PAGE_SIZE);
    void *table = aligned_alloc(HUGE_PAGE_SIZE, size);
    if (table)
        madvise(table, size, MADV_HUGEPAGE);
    return table;
}

/* Starts an empty table, and leaves the old one to the caller. */
static int allocate(struct steps *steps, size_t capacity)
{
    struct step *table = allocate_table(capacity * sizeof *table);
    struct step **taken = malloc((capacity / ENTRIES_PER_STEP + 1) * sizeof(struct step *));
    if (!table || !taken) {
        free(table);
        free(taken);
        return fail_memory();
    }
    memset(table, 0, capacity * sizeof *table);
    free(steps->taken);
    steps->table = table;
    steps->taken = steps->taken_end = taken;
    steps->mask = (capacity - 1) * sizeof *table;
    steps->used = 0;
    return 0;
}

static int grow(struct steps *steps)
{
    struct step *old = steps->table;
    size_t capacity = capacity_of(steps);
    if (allocate(steps, capacity * 2) < 0)
        return -ERROR_MEMORY;
    for (size_t i = 0; i < capacity; i++)
        if (old[i].state)
            place(steps, &old[i]);
    free(old);
    return 0;
}

struct step *steps_add(struct steps *steps, const struct step *step, uint32_t hash,
                       const uint32_t *words, size_t edge_count, size_t extra_count)
{
    size_t index = steps->records.count, word_count = edge_count + extra_count;
    if ((steps->used >= capacity_of(steps) / ENTRIES_PER_STEP && grow(steps) < 0) ||
        vec_reserve(&steps->records, index + HEAD_WORDS + word_count) < 0)
        return NULL;
    struct step_record *record = (struct step_record *)&steps->records.items[index];
    record->hash = hash;
    record->edge_count = edge_count;
    record->extra_count = extra_count;
    memcpy(record->words, words, word_count * sizeof *words);
    steps->records.count += HEAD_WORDS + word_count;
    return place(steps, &(struct step){.token = step->token,
                                       .state = step->state,
                                       .next = step->next,
                                       .count = edge_count == 0,
                                       .record = index,
                                       .note = step->note});
}

void steps_flush(struct steps *steps, struct tally *tally)
{
    for (struct step **taken = steps->taken, **end = steps->taken_end; taken < end; taken++) {
        struct step *step = *taken;
        const struct step_record *record = steps_record(steps, step->record);
        for (size_t j = 0; j < record->edge_count; j++)
            tally_add(tally, record->words[j], step->count);
        step->count = 0;
    }
    steps->taken_end = steps->taken;
}

void steps_flush_to_map(struct steps *steps, const struct tally *tally, uint8_t *map)
{
    const uint32_t *slots = tally->slots.items;
    for (struct step **taken = steps->taken, **end = steps->taken_end; taken < end; taken++) {
        struct step *step = *taken;
        const struct step_record *record = steps_record(steps, step->record);
        uint8_t count = step->count;
        for (size_t j = 0, edge_count = record->edge_count; j < edge_count; j++)
            map[slots[record->words[j]]] += count;
        step->count = 0;
    }
    steps->taken_end = steps->taken;
}

int steps_clear(struct steps *steps)
{
    struct step *old = steps->table;
    if (allocate(steps, FIRST_CAPACITY) < 0)
        return -ERROR_MEMORY;
    free(old);
    steps->records.count = 0;
    return 0;
}

void steps_finish(struct steps *steps)
{
    free(steps->table);
    free(steps->taken);
    vec_finish(&steps->records);
    *steps = (struct steps){0};
}
