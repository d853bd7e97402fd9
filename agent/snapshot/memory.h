/* The parts of the journal of mappings. memory.c tells how they work together. */
#pragma once

#include <sys/mman.h>

#include "agent/snapshot/snapshot.h"

#define PROT_DATA (PROT_READ | PROT_WRITE)
/* After a call that has failed, perhaps half-way. */
#define PROT_UNKNOWN 0x80000000U

static inline uint64_t range_size(struct range range)
{
    return range.end - range.start;
}

/* Instruction fetches need not see what was copied back. Translations compare it as data. */
static inline void announce_restored_code(uint64_t start, uint64_t size)
{
    if (!agent_translates())
        __builtin___clear_cache((char *)start, (char *)start + size);
}

/* ---- regions.c: what is mapped where the run has made or changed a mapping ---- */

/* Lies within one mapping of the kernel. */
struct mapped_region {
    struct range addresses;
    const struct described_mapping *origin; /* NULL if the run has made it */
    uint64_t home;                          /* where it started at the snapshot */
    uint32_t protection;
    bool is_anonymous; /* and private, with small pages */
    bool is_untouched; /* it is new, and has never been writable */
    bool is_reused;    /* it was a spare */
    bool is_marked;    /* the kernel has attributes of it, such as a lock or a name */
    bool is_saved;     /* it was read-only at the snapshot, and its content is in the attic */
};

/* Valid until the next call that changes the table. */
struct region_span {
    struct mapped_region *first, *end;
};

#define regions_each(region, span) \
    for (struct mapped_region *region = (span).first; region < (span).end; region++)

/* The first mapping of the snapshot that overlaps, or NULL. */
const struct described_mapping *regions_described(struct range addresses);
/* All that is mapped there, cut at the range's ends. */
struct region_span regions_cover(struct range addresses);
/* In place of whatever was there. */
void regions_add(struct mapped_region region);
void regions_remove(struct range addresses);
/* The range's regions lie at `to` from here on. */
void regions_move(struct range addresses, uint64_t to);
struct region_span regions_all(void);
/* For a region of the snapshot that is at its home. */
void regions_restore_attributes(const struct mapped_region *region);
/* Empties the table, and maps again the snapshot's empty reservations that the run has used. */
void regions_reset(void);

/* ---- presence.c: under the agent's lock ---- */

#define PRESENCE_LIMIT (128 * MIB)

/* Gives the number of pages that are present; 0 for a range above the limit. */
size_t presence_find(struct range addresses);
/* Makes zero the range that was last looked at, which may have moved to `start`. Gives the number
 * of pages that were not. */
size_t presence_clear(uint64_t start);
void presence_drop_zeros(struct range addresses);

/* ---- attic.c: memory that the program does not have at the moment ---- */

/* Moves a region of the snapshot out of the way. With `leaves_empty`, a mapping with no pages stays
 * behind. */
void attic_stash(const struct mapped_region *region, bool leaves_empty);
size_t attic_stash_count(void);
/* Brings back the regions after the first `count`, as the call that was to replace them failed. */
void attic_unstash(size_t count);
/* Keeps the content of a region of the snapshot that is about to become writable. */
void attic_save(const struct mapped_region *region);
/* Moves all that is stashed to where it was at the snapshot, and writes back what was saved. */
void attic_restore(void);
/* For a new anonymous region that is about to be unmapped. True if it has gone to the attic. */
bool attic_keep_spare(const struct mapped_region *region);
/* Puts pages that are present and zero in place of a new mapping, if there are some that fit. */
bool attic_use_spare(struct range addresses);
/* Makes the pages of a former spare absent if they are zero, as those of a new mapping are. */
void attic_hide_spare(struct range addresses);
bool attic_is_used(void);
/* Unmaps all that it holds. */
void attic_abandon(void);
/* Abandons it if the program wants some of its addresses. */
void attic_make_way(struct range addresses);
/* The program has a mapping there, so nothing may be moved to it again. */
void attic_close(void);

/* ---- brk.c ---- */

void brk_prepare(void);
/* The run has protected or locked a part of what it has added to the heap, which is in no region.
 */
void brk_note_protection(void);
/* Before pages are copied back. */
void brk_reopen(void);
