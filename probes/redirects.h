/* Redirects: calls of a function go to other code, which can still call the original.
 *
 * A redirect is a probe on the function's first instruction. Translated code jumps from there.
 * Native code gets a jump too, or a breakpoint where none is safe or a trace unit watches. For an
 * IFUNC, the resolver is redirected, so calls cost nothing, and functions that share their code
 * stay apart.
 *
 * Add to `probe_set.redirects` before the program runs, then call program_apply_redirects(). */
#pragma once

#include "image/space.h"
#include "probes/probes.h"

/* Looks for the functions that are not found yet. `is_strict`: only among a library's exports. */
int redirects_find(struct probe_set *set, const struct module *module, bool is_executable,
                   bool is_strict);
/* Adds the probes of those that lie in the module. */
int redirects_add_probes(struct probe_set *set, const struct module *module);
/* Once the probes within `addresses` are planted: tells a process where its originals are. */
int redirects_bind(struct probe_set *set, const struct region *region, struct range addresses,
                   pid_t pid, bool is_translated);
/* Redirects the IFUNCs that the loader has resolved already. */
int redirects_rebind(const struct probe_set *set, const struct space *space, pid_t pid);
/* Whether each new mapping of the module needs redirects_bind(). */
bool redirects_lie_in(const struct probe_set *set, const struct module *module);
/* The end of the instructions that `size` bytes at a function's start would cover; or 0 if control
 * can come to any of them but the first. */
uint64_t redirects_find_room(const struct probe_set *set, const struct region *region, uint64_t pc,
                             size_t size);
