/* Leading a system call of native code to the agent with no signal.
 *
 * A jump to a stub takes the place of an instruction. The stub has no branch before the indirect
 * one that enters the agent, and takes over no branch of the program's. So a trace decoder, which
 * reads the file, meets the system call and then code that it does not have, as with a trap. */
#pragma once

#include "arch/probing.h"

struct call_site {
    struct code_window code;
    uint64_t pc;       /* of the system call instruction */
    uint64_t previous; /* the instruction before it, if that may be replaced; or 0 */
    uint64_t enter;    /* the agent's machine_patch_entrance() */
};

struct patch {
    uint64_t pc;
    struct host_code jump;
    /* The start of a further instruction that the jump covers, or 0. The jump has a breakpoint
     * there, from which a thread has to go on at `covered_copy`. */
    uint64_t covered, covered_copy;
};

/* Whether a jump is longer than the system call instruction, so that `previous` is of use. */
bool patching_needs_room(void);
/* Emits the stub. False if no jump fits, or reaches. */
bool patching_emit(struct emitter *out, const struct call_site *site, struct patch *patch);
