/* Address filters from the scope. They may let more through than is in scope, since the decoder
 * has the last word. */
#pragma once

#include "collector/perf/pmu.h"

struct filters {
    range_list ranges;
    const struct space *last_space; /* that was added; borrowed until they are cleared */
    size_t placements_seen;         /* of that space */
    bool is_mixed;                  /* others were added before it */
    /* For PERF_EVENT_IOC_SET_FILTER. */
    char text[PMU_MAX_FILTERS * sizeof ",filter 0x0123456789abcdef/0x0123456789abcdef"];
};

/* Adds the code that is in scope, and what falls into it. Gives 1 if there was more of it. */
int filters_add(struct filters *filters, const struct space *space);
/* Whether that space alone was added. */
bool filters_are_for(const struct filters *filters, const struct space *space);
/* Writes `text`: at most `limit` ranges, not 0, that cover all that was added and as little else
 * as they can. */
void filters_cover(struct filters *filters, size_t limit);
void filters_clear(struct filters *filters);
void filters_finish(struct filters *filters);
