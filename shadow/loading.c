#include <dlfcn.h>

#include "shadow/functions.h"

/* A library bound that way would give our blocks to the C library's free(), and crash. The loader
 * takes search paths from its caller, so this must end in a tail call. */
INTERPOSE(void *, dlopen, const char *path, int flags)
{
    if (flags & RTLD_DEEPBIND)
        NOTE_ONCE("RTLD_DEEPBIND would bypass the checker, and is ignored\n");
    return REAL(dlopen)(path, flags & ~RTLD_DEEPBIND);
}
