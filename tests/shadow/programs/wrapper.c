/* A preloaded library that counts allocations and passes them on, as profilers do. */
#include <dlfcn.h>
#include <stdlib.h>

size_t wrapped_calls;

/* This may run before the checker's constructor. A failed look-up allocates, and the next frees. */
__attribute__((constructor)) static void look_for_extensions(void)
{
    if (dlsym(RTLD_DEFAULT, "first_extension") || dlsym(RTLD_DEFAULT, "second_extension"))
        abort();
}

void *malloc(size_t size)
{
    static void *(*next)(size_t);
    if (!next)
        next = dlsym(RTLD_NEXT, "malloc");
    wrapped_calls++;
    return next(size);
}
