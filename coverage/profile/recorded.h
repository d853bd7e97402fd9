/* The profile of a decoded trace. */
#pragma once

#include "coverage/profile/profile.h"

struct recorded_trace {
    const struct edge_set *edges;
    const struct space *space; /* the code that is known to be there, whether it ran or not */
    uint64_t gaps;
};

/* Fills an empty profile. Reports, and disassemblers, work on files; so flat dumps that ran are
 * saved in `folder` as dump-ADDRESS.elf, and become modules. */
int profile_recorded(struct profile *profile, const struct recorded_trace *trace,
                     const char *folder);
