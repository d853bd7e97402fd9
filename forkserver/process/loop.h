/* The options of --persistent. */
#pragma once

#include "forkserver/process/program.h"
#include "forkserver/process/tracee.h"
#include "forkserver/target.h"

/* Checks them, and opens the hook, which is then never in scope. `*hook` is NULL without one. */
int loop_configure(const struct target *target, const struct module *executable,
                   struct program_context *context, struct loop_options *loop,
                   const struct module **hook);
/* Whether the program's loader is to bring the hook in. */
static inline bool loop_preloads(const struct module *hook, const struct loop_options *loop)
{
    return hook && !loop->is_hook_wide;
}

/* Brings in a 64-bit hook for a 32-bit program. It imports from the agent, which lies at `base`. */
int loop_load_wide_hook(const struct module *hook, struct program *program, struct tracee *tracee,
                        const struct module *agent, uint64_t base, struct loop_options *loop);
/* Completes the options, once the target has its libraries. `hook` may be NULL. */
int loop_attach(const struct target *target, const struct module *hook,
                const struct program *program, struct loop_options *loop);
