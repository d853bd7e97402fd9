/* The comparisons of a target that get probes. A module is searched once, for all programs. */
#pragma once

#include "probes/probes.h"

struct comparison_site {
    uint64_t offset;
    struct probe_site probe;
};

/* Zeroed, it wants none. */
struct comparison_list {
    bool logs;                         /* all of them, for CmpLog */
    bool matches;                      /* those that suit compare coverage */
    VEC(struct comparison_site) sites; /* by id */
    struct table modules;              /* to the ids of their sites */
    uint64_t slot_count;               /* that compare coverage would like for those so far */
};

void comparison_list_finish(struct comparison_list *list);
/* Gives the comparisons in the region's scope their probes, unless they have them. */
int comparison_list_place(struct comparison_list *list, const struct region *region,
                          struct probe_set *set);
