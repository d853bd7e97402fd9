/* What an Arm trace unit sees in A64 code, beyond the classes of arch/insn.h. */
#pragma once

#include "base/util.h"

#define A64_SYSCALL_WORD 0xd4000001U
#define A64_RETURN_WORD 0xd65f03c0U

enum {
    A64_INSN_SIZE = 4
};

/* Instructions that are no ordinary branch, but take an atom. */
enum a64_waypoint {
    A64_WAYPOINT_NONE,
    A64_WAYPOINT_PLAIN, /* isb, tstart */
    A64_WAYPOINT_WAIT,  /* wfi, wfe, wfit, wfet: only on some trace units */
    A64_WAYPOINT_EXCEPTION_RETURN,
};

enum a64_waypoint a64_waypoint_of(uint32_t word);
/* The name of the extension, if this is a branch from Armv9.5 or later; or NULL. */
const char *a64_recent_branch_extension(uint32_t word);
