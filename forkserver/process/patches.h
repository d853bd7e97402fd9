/* Patches in native code, by which a system call that has trapped often reaches the agent with no
 * signal. Stubs belong to the program, and each of its processes has the jumps or lacks them. */
#pragma once

#include <sys/types.h>

#include "arch/patching.h"
#include "base/table.h"
#include "translator/region.h"

struct program;

struct site_patch {
    struct patch patch;
    struct host_code original;
    bool is_withdrawn;
};

struct patch_set {
    struct table sites; /* from a region and an address to an index plus 1; 0 if none fits */
    VEC(struct site_patch) patches;
};

/* The processes to change. `server` may be 0; it gets what its later workers are to inherit. */
struct patch_targets {
    pid_t asker, server;
};

/* Patches the call at `pc` where that can be done safely, and otherwise leaves it to trap. */
int patches_apply(struct program *program, const struct region *region, uint64_t pc, uint64_t enter,
                  struct patch_targets targets);
/* Puts back the original of all patches within `addresses`, and never applies them again. */
void patches_withdraw(struct program *program, struct range addresses,
                      struct patch_targets targets);
void patches_finish(struct patch_set *set);
