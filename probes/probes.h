/* "Run this when execution reaches that address." The translator emits a callout to the agent at a
 * probe; on native code it is a breakpoint. Either way the agent finds a struct probe_site. */
#pragma once

#include <sys/types.h>

#include "base/table.h"
#include "image/location.h"
#include "translator/code_cache.h"

struct planned_probe {
    struct location location;
    char *option;         /* that asked for it, for messages */
    struct location data; /* if it has a text: the first operand lies there, in the same module */
    struct probe_site site;
    bool found, is_optional;
};

/* What the user asked for. A zeroed plan is empty. */
struct probe_plan {
    VEC(struct planned_probe) probes;
};

/* Does nothing if `location` is NULL. */
int probe_plan_add(struct probe_plan *plan, const char *option, const char *location,
                   struct probe_site site);
/* Takes what `probe` owns, and adds it unless `result` is an error, which then names the option. */
int probe_plan_take(struct probe_plan *plan, struct planned_probe *probe, int result);
/* Fails, naming the option, if some location is in none of the modules seen so far. */
int probe_plan_check_found(const struct probe_plan *plan);
void probe_plan_finish(struct probe_plan *plan);

struct probe_place {
    const struct module *module;
    uint64_t offset;
};

struct lifted_probe {
    pid_t pid;
    uint64_t pc;
    const uint8_t *original;
};

/* See probes/redirects.h. Addresses are those of one program, and all pointers are borrowed. */
struct redirect {
    const char *option; /* that asked for it, for messages */
    /* The function, in whichever module comes to have it. If this is NULL, set the next three; an
     * earlier redirect of the same function then prevails. */
    const struct location *location;
    bool *was_found; /* is set then; or NULL */
    const struct module *module;
    uint64_t offset;
    bool is_resolver;          /* `offset` is that of an IFUNC's resolver */
    const struct module *home; /* of the destination, where no location is looked for; or NULL */
    uint64_t destination;      /* or 0, to return `value` */
    uint64_t value;
    /* Of a pointer that gets the way to the original, or 0. An IFUNC's is set as it is resolved. */
    uint64_t original;
    /* Keep the registers that the function leaves alone, as its callers may rely on that. Where
     * they can, this costs a stack frame and about a hundred instructions a call. */
    bool guards_registers;
    /* The rest is for redirects.c. */
    uint32_t probe; /* its index plus 1 */
    bool is_armed;  /* in some process */
    uint64_t bound_resolver;
};

/* The probes of one program. */
struct probe_set {
    struct code_cache *cache;
    bool is_traced;        /* native code, under a trace unit */
    bool uses_jumps;       /* native code whose comparisons may jump to their probes */
    struct table modules;  /* those already searched for planned probes */
    struct table placed;   /* the planned probes that have been found */
    struct table compared; /* the modules whose comparisons have probes */
    VEC(struct probe_place) places;
    VEC(struct lifted_probe) lifted;
    VEC(struct redirect) redirects;
};

void probe_set_finish(struct probe_set *set);
int probe_set_add(struct probe_set *set, const struct module *module, uint64_t offset,
                  struct probe_site site);
/* Adds the planned probes that lie in `module`. */
int probe_set_add_planned(struct probe_set *set, struct probe_plan *plan,
                          const struct module *module, bool is_executable);
