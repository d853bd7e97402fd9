/* ASLR stays on in tests, so each module of a target program says where it was loaded. */
#pragma once

#include <stdint.h>

/* Nothing is announced unless this descriptor is open. */
#define ANNOUNCE_FD 9

enum module_role {
    ROLE_EXECUTABLE,
    ROLE_LIBRARY,
    ROLE_PLUGIN,
    ROLE_UNKNOWN,
};

struct announcement {
    uint64_t role, start, end;
};
