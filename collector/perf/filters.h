/* Address filters from the scope. They may let more through than is in scope, since the decoder
 * has the last word. */
#pragma once

#include "collector/perf/pmu.h"

struct filters {
    range_list ranges;
    /* For PERF_EVENT_IOC_SET_FILTER. */
    char text[PMU_MAX_FILTERS * sizeof ",filter 0x0123456789abcdef/0x0123456789abcdef"];
};

/* Adds the code that is in scope. */
int filters_add(struct filters *filters, const struct space *space);
/* Writes `text`: at most `limit` ranges, not 0, that cover all that was added and as little else
 * as they can. */
void filters_cover(struct filters *filters, size_t limit);
void filters_clear(struct filters *filters);
void filters_finish(struct filters *filters);
