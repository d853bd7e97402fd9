/* Patches in native code, by which a system call that has trapped often reaches the agent with no
 * signal. Stubs belong to the program, and each of its processes has the jumps or lacks them. */
#pragma once

#include <sys/types.h>

#include "abi/requests.h"
#include "arch/patching.h"
#include "base/table.h"
#include "translator/region.h"

struct program;

struct site_patch {
    struct patch patch;
    struct host_code original;
    bool is_withdrawn, is_in_server;
    uint64_t visible_since; /* the run that first wrote it where it can be read; or 0 */
};

struct patch_set {
    struct table sites; /* from a region and an address to an index plus 1; 0 if none fits */
    VEC(struct site_patch) patches;
};

/* Of a session: the patches that its programs can read. */
struct visible_patches {
    uint64_t count;
    uint64_t run; /* a number for the last run that was no trial of them; never 0 */
};

/* The processes to change. `server` may be 0; it gets what its later workers are to inherit. */
struct patch_targets {
    pid_t asker, server;
    struct visible_patches *visible; /* NULL if there are to be none */
};

/* Patches the call where that can be done safely, and otherwise leaves it to trap. PATCH_PREPARE
 * changes no process, and sets `to_hide` if the asker is to make a mapping execute-only first. */
int patches_apply(struct program *program, const struct region *region, struct call_site call,
                  enum patch_step step, struct patch_targets targets, struct range *to_hide);
/* Puts back the original of all patches within `addresses`, and never applies them again. */
void patches_withdraw(struct program *program, struct range addresses, bool reveals,
                      struct patch_targets targets);
/* Leaves the forkserver only the visible patches from runs before `before`. The others are asked
 * for again at their next trap. */
void patches_show(struct program *program, pid_t server, uint64_t before, uint8_t *trap_counts);
void patches_finish(struct patch_set *set);
