/* Probes in native code. A breakpoint, or a jump, takes the place of an instruction, and a copy in
 * a code area does its work. Nothing is ever put back for a moment, so threads cannot slip by. */
#pragma once

#include "probes/probes.h"

struct code_area *plant_nearest_area(struct code_cache *cache, uint64_t address);
/* Writes the probes of `region` that lie within `addresses` into a process. */
int plant_probes(struct probe_set *set, const struct region *region, struct range addresses,
                 pid_t pid);
/* Puts back the file's instruction; with `for_now`, until plant_again(). */
int plant_lift(struct probe_set *set, const struct region *region, uint64_t pc, pid_t pid,
               bool for_now);
/* Between runs: restores what was lifted for now in `pid`, and forgets all other processes. */
int plant_again(struct probe_set *set, pid_t pid);
