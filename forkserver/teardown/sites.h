/* The calls with which teardown may begin, from the stacks of a run's last frees. */
#pragma once

#include "forkserver/teardown/rehearsal.h"

enum {
    TEARDOWN_MIN_FREES = 100, /* fewer are not worth any risk */
    TEARDOWN_MAX_SITES = 32,
};

/* Fills an empty list with calls in the executable, earliest first. Each runs at most once, and the
 * functions around it only clean up afterwards. */
int sites_propose(struct rehearsal *rehearsal, const void *input, size_t size, site_list *sites);
