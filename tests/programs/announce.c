#include "tests/programs/announce.h"

#include <unistd.h>

#ifndef ROLE
#define ROLE ROLE_EXECUTABLE
#endif

extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static __attribute__((constructor)) void announce(void)
{
    struct announcement self = {ROLE, (uintptr_t)__ehdr_start, (uintptr_t)__etext};
    (void)!write(ANNOUNCE_FD, &self, sizeof self);
}
