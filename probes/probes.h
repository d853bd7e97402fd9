/* "Run this when execution reaches that address." The translator emits a visit to the agent at a
 * probe; on native code it is a breakpoint. Either way the agent finds a struct probe_site. */
#pragma once

#include <sys/types.h>

#include "base/table.h"
#include "image/location.h"
#include "probes/code_cache.h"
#include "probes/region.h"

struct planned_probe {
    struct location location;
    const char *option; /* that asked for it, for messages */
    struct probe_site site;
    bool found;
};

/* What the user asked for. A zeroed plan is empty. */
struct probe_plan {
    VEC(struct planned_probe) probes;
};

/* Does nothing if `location` is NULL. */
int probe_plan_add(struct probe_plan *plan, const char *option, const char *location,
                   struct probe_site site);
/* Fails, naming the option, if some location is in none of the modules seen so far. */
int probe_plan_check_found(const struct probe_plan *plan);
void probe_plan_finish(struct probe_plan *plan);

/* The probes of one program. */
struct probe_set {
    struct code_cache *cache;
    struct table at;      /* from a module and an offset to an index plus 1 */
    struct table modules; /* those already searched */
};

void probe_set_finish(struct probe_set *set);
int probe_set_add(struct probe_set *set, const struct module *module, uint64_t offset,
                  struct probe_site site);
/* Adds the planned probes that lie in `module`. */
int probe_set_add_planned(struct probe_set *set, struct probe_plan *plan,
                          const struct module *module, bool is_executable);
/* The first probe at an address: its index plus 1, or 0. */
uint32_t probe_set_find(const struct probe_set *set, const struct region *region, uint64_t pc);

/* Writes the breakpoints of `region` that lie within `addresses` into a process. */
int probe_set_plant(struct probe_set *set, const struct region *region, struct range addresses,
                    pid_t pid);
/* Puts back the file's instruction. */
int probe_set_unplant(const struct region *region, uint64_t pc, pid_t pid);
