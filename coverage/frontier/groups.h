/* The frontier's branches that lead to the same code. */
#pragma once

#include "coverage/frontier/frontier.h"

/* Sets the group of each branch, once they are ranked. */
int groups_find(struct frontier *frontier, struct reach_graph *graph);
/* Fills `entries` and `settings`, by the verdicts. */
int groups_list(struct frontier *frontier);
