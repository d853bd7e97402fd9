/* --replace LOCATION=return:N for the libraries' constructors, which run before there is an agent.
 * The tracer sets breakpoints as the loader maps each file, and takes them out at the entry point.
 */
#pragma once

#include <sys/types.h>

#include "arch/host.h"
#include "base/vec.h"
#include "image/location.h"

struct early_return {
    const struct location *location; /* borrowed */
    uint64_t value;
    uint64_t address; /* of the breakpoint, or 0 */
    bool is_settled;  /* no later module can prevail */
    uint8_t original[CPU_BREAKPOINT_SIZE];
};

struct early_returns {
    VEC(struct early_return) list; /* the caller fills in the first two fields of each */
    struct module_store *modules;
    uint64_t entry; /* the program's, while the tracee stops at each system call; or 0 */
};

/* After an exec. `entry` is 0 for a program with no loader. */
void early_returns_begin(struct early_returns *returns, uint64_t entry);
/* At each stop before or after a system call. */
int early_returns_step(struct early_returns *returns, pid_t pid);
/* At a trap. If it is one of these, the function has returned. */
bool early_returns_take_trap(const struct early_returns *returns, pid_t pid);
/* Takes the breakpoints out. */
void early_returns_end(struct early_returns *returns, pid_t pid);
void early_returns_finish(struct early_returns *returns);
