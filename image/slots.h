/* Fits the counters of a large program into a small map. Most of its code never runs, so a counter
 * gets a slot only when a run first counts in it: the one that folding would give it, or if that is
 * taken, another. Once the map is full, the rest fold.
 *
 * The slots therefore follow from the order of those claims. Processes that number the same code
 * agree on that order by appending to one log in the cache. */
#pragma once

#include "base/util.h"
#include "base/vec.h"

enum {
    SLOTS_RESERVED = 4, /* counters and slots that nothing uses */
    SLOTS_LINE = 64,    /* counters that are searched together */
};

typedef VEC(uint32_t) claim_list;

struct slots;

/* Both sizes are multiples of SLOTS_LINE. */
int slots_create(uint32_t counters, uint32_t size, struct slots **slots);
void slots_destroy(struct slots *slots);
/* Joins the log that `hash` names. Without a usable cache it warns, and keeps claims to itself. */
void slots_share(struct slots *slots, uint64_t hash);
/* Repeats a claim. One that is out of range, known, or too many is ignored. */
void slots_claim(struct slots *slots, uint64_t counter);
const claim_list *slots_claims(const struct slots *slots);

/* Where a run is counted. Only lines that have been marked are looked at. */
uint8_t *slots_counters(const struct slots *slots);
/* Any thread may. */
void slots_mark(const struct slots *slots, uint32_t counter);
/* The start of the first marked line from `start` on, or the number of counters. */
uint32_t slots_next_line(const struct slots *slots, uint32_t start);
/* Adds the counters to the map, and clears them. */
int slots_move(struct slots *slots, uint8_t *map);
