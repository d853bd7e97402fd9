/* A preloaded library that counts allocations and passes them on, as profilers do. */
#include <dlfcn.h>
#include <stdlib.h>

size_t wrapped_calls;

void *malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = dlsym(RTLD_NEXT, "malloc");
    wrapped_calls++;
    return next(size);
}
