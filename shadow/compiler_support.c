/* What the compiler's own code and libgcc's unwinder take from a C library. None of it is exported.
 * Names that the checker does export are turned to `__wrap_` ones by the linker. */
#include <dlfcn.h>

#include "shadow/bytes.h"
#include "shadow/modules.h"
#include "shadow/runtime.h"

#define SUPPLY(type, name, ...)                       \
    type supplied_##name(__VA_ARGS__) __asm__(#name); \
    type supplied_##name(__VA_ARGS__)

SUPPLY(void *, __wrap_memcpy, void *to, const void *from, size_t size)
{
    bytes_copy(to, from, size);
    return to;
}

SUPPLY(void *, __wrap_memset, void *to, int value, size_t size)
{
    bytes_fill((struct range){(uintptr_t)to, (uintptr_t)to + size}, value);
    return to;
}

SUPPLY(size_t, __wrap_strlen, const char *text)
{
    return bytes_length(text);
}

SUPPLY(void, abort, void)
{
    runtime_abort();
}

SUPPLY(void, __stack_chk_fail, void)
{
    runtime_abort();
}

SUPPLY(unsigned long, __getauxval, UNUSED unsigned long type)
{
    return 0;
}

/* The unwinder's one table may be filled twice, and its locks guard what is never registered. */
SUPPLY(int, pthread_once, int *is_done, void (*initialize)(void))
{
    if (!__atomic_load_n(is_done, __ATOMIC_ACQUIRE)) {
        initialize();
        __atomic_store_n(is_done, 1, __ATOMIC_RELEASE);
    }
    return 0;
}

#define DOES_NOTHING(name)  \
    SUPPLY(int, name, void) \
    {                       \
        return 0;           \
    }

DOES_NOTHING(__pthread_key_create)
DOES_NOTHING(pthread_cond_broadcast)
DOES_NOTHING(pthread_cond_wait)
DOES_NOTHING(pthread_mutex_lock)
DOES_NOTHING(pthread_mutex_unlock)

SUPPLY(int, _dl_find_object, void *address, struct dl_find_object *found)
{
    struct module module;
    if (!module_find((uintptr_t)address, &module))
        return -1;
    *found = (struct dl_find_object){.dlfo_eh_frame = (void *)module.unwind_index};
    return 0;
}
