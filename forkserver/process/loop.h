/* The options of --persistent. */
#pragma once

#include "forkserver/process/program.h"
#include "forkserver/target.h"

/* Checks them, and opens the hook, which is then never in scope. `*hook` is NULL without one. */
int loop_configure(const struct target *target, const struct module *executable,
                   struct program_context *context, struct loop_options *loop,
                   const struct module **hook);
/* Sets the addresses of the hook's functions, once the target has loaded it. */
int loop_find_hook(const struct module *hook, const struct space *space, struct loop_options *loop);
