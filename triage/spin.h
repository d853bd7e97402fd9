/* Which function a hung program loops in. Its stack alone cannot tell: the time runs out now in
 * the loop, now in something that the loop calls. Edge counts from two runs of different lengths
 * can, as only those of the loop and its callees differ. */
#pragma once

#include "decoders/edges.h"
#include "forkserver/stack/frame.h"

/* Keeps one run's counts. */
int spin_remember(const struct edge_set *edges, struct table *counts);
/* The outermost frame that was still at work; else a place where another thread was busy; else a
 * frame without a module. */
struct frame spin_find(const frame_list *stack, const struct table *counts,
                       const struct edge_set *edges);
