/* AFL++'s CmpLog map, in each of the layouts that its versions have had. */
#pragma once

#include "abi/boot.h"
#include "forkserver/afl/milestones.h"

enum {
    CMPLOG_ROWS = 1 << 16
};

struct cmplog_layout;

struct cmplog_map {
    uint8_t *memory; /* borrowed */
    const struct cmplog_layout *layout;
    /* A site keeps the row that it first got. Only sites that run take one. */
    uint32_t *rows; /* by site, plus 1 */
    uint8_t is_taken[CMPLOG_ROWS];
    uint32_t taken_count;
};

/* The size tells the layout, and one that is unknown is refused. */
int cmplog_map_init(struct cmplog_map *map, uint8_t *memory, size_t size);
void cmplog_map_finish(struct cmplog_map *map);
/* Appends a run's comparisons to their rows. The client empties those. `input` may be NULL.
 * What needs several steps is posted to `milestones`. */
void cmplog_map_write(struct cmplog_map *map, const struct findings *findings, const uint8_t *input,
                      size_t size, struct milestones *milestones);
