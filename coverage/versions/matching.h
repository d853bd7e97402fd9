/* Which function of an old build has become which of a new one. */
#pragma once

#include "coverage/versions/shapes.h"

enum version {
    VERSION_OLD,
    VERSION_NEW,
};

struct partner {
    uint32_t function; /* an index on the other side, or PROFILE_NONE */
    bool is_by_symbol;
};

struct matching {
    const struct shapes *sides;  /* by enum version; borrowed */
    struct partner *partners[2]; /* for each function of a side */
};

/* Finish `matching` whatever the result. */
int matching_init(struct matching *matching, const struct shapes sides[2]);
void matching_finish(struct matching *matching);
