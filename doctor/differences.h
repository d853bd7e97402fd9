/* How two runs of one input differ, as lines for the user. Each function adds to `lines`, and calls
 * the two runs by `names`. */
#pragma once

#include "base/text.h"
#include "forkserver/runner.h"

/* What a run has printed, with @@ in place of the input's name. */
typedef VEC(char) run_output;

int differences_in_status(const int statuses[2], const char *const names[2], text_list *lines);
/* The first line that differs. */
int differences_in_output(const run_output *outputs[2], const char *const names[2],
                          text_list *lines);
/* The first few edges that were not taken equally often. The runs may be of two runners. */
int differences_in_edges(const struct edge_set *edges[2], const char *const names[2],
                         text_list *lines);
