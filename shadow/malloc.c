/* The C allocator. */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shadow/allocator.h"
#include "shadow/checks.h"

EXPORTED void *replaced_malloc(size_t size) __asm__("malloc");
EXPORTED void *replaced_calloc(size_t count, size_t size) __asm__("calloc");
EXPORTED void *replaced_memalign(size_t alignment, size_t size) __asm__("memalign");
EXPORTED void replaced_free(void *pointer) __asm__("free");

bool malloc_is_ours;

void *malloc_unchecked(const struct request *request)
{
    if (request->alignment <= 1)
        return request->zeroed ? REAL(calloc)(request->size, 1) : REAL(malloc)(request->size);
    void *memory = REAL(memalign)(request->alignment, request->size);
    return memory && request->zeroed ? memset(memory, 0, request->size) : memory;
}

/* What the checked heap cannot hold goes to the displaced allocator, and what that refuses fails.
 */
void *malloc_request(struct request request)
{
    void *memory = heap_allocate(&request);
    return LIKELY(memory) ? memory : malloc_unchecked(&request);
}

static const struct link_map *module_of(const void *address)
{
    struct dl_find_object module;
    return _dl_find_object((void *)address, &module) == 0 ? module.dlfo_link_map : NULL;
}

static bool displaces_libc(void)
{
    return module_of(REAL(malloc)) == module_of(gnu_get_libc_version());
}

bool malloc_displaces(const void *function)
{
    return !displaces_libc() && module_of(function) == module_of(REAL(malloc));
}

/* Asking takes longer with every free chunk, so a yes is kept. */
static bool libc_has_allocated(void)
{
    static bool has_allocated;
    if (!has_allocated) {
        struct mallinfo2 libc = mallinfo2();
        has_allocated = libc.arena + libc.hblkhd;
    }
    return has_allocated;
}

/* A pointer from outside the arena is no proof of a bug: the displaced allocator may have made it.
 * But not if it is in a module or on the stack; and the C library has not if it is misaligned, or
 * nothing is out. */
static void check_foreign(const void *pointer)
{
    uintptr_t address = pointer_address(pointer);
    if ((displaces_libc() && (address % MIN_ALIGNMENT || !libc_has_allocated())) ||
        module_of(pointer) || stack_holds(address))
        report_bad_free(address);
}

void malloc_release(void *pointer, enum family family, size_t size, uintptr_t caller)
{
    if (LIKELY(arena_holds(pointer_address(pointer)))) {
        heap_free(pointer, family, size, caller);
    } else if (pointer) {
        check_foreign(pointer);
        REAL(free)(pointer);
    }
}

REPLACE(void *, malloc, size_t size)
{
    return malloc_request((struct request){.size = size, .caller = CALLER});
}

REPLACE(void *, calloc, size_t count, size_t size)
{
    return malloc_request(
        (struct request){.size = times(count, size), .zeroed = true, .caller = CALLER});
}

REPLACE(void, free, void *pointer)
{
    malloc_release(pointer, FAMILY_MALLOC, UNKNOWN_SIZE, CALLER);
}

REPLACE(void, cfree, void *pointer)
{
    malloc_release(pointer, FAMILY_MALLOC, UNKNOWN_SIZE, CALLER);
}

REPLACE(void, free_sized, void *pointer, UNUSED size_t size)
{
    malloc_release(pointer, FAMILY_MALLOC, UNKNOWN_SIZE, CALLER);
}

REPLACE(void, free_aligned_sized, void *pointer, UNUSED size_t alignment, UNUSED size_t size)
{
    malloc_release(pointer, FAMILY_MALLOC, UNKNOWN_SIZE, CALLER);
}

REPLACE(size_t, malloc_usable_size, void *pointer)
{
    if (arena_holds(pointer_address(pointer)))
        return heap_room(pointer);
    return REAL(malloc_usable_size)(pointer);
}

static size_t size_to_move(void *pointer)
{
    if (arena_holds(pointer_address(pointer)))
        return heap_block_to_free(pointer)->size;
    check_foreign(pointer);
    return replaced_malloc_usable_size(pointer);
}

/* A block always moves, so that a pointer kept across the call is caught. */
static void *resize(void *old, size_t size, uintptr_t caller)
{
    if (!old)
        return malloc_request((struct request){.size = size, .caller = caller});
    size_t old_size = size_to_move(old);
    void *moved = NULL;
    if (size) {
        moved = malloc_request((struct request){.size = size, .caller = caller});
        if (!moved)
            return NULL;
        memcpy(moved, old, MIN(size, old_size));
    }
    malloc_release(old, FAMILY_MALLOC, UNKNOWN_SIZE, caller);
    return moved;
}

REPLACE(void *, realloc, void *old, size_t size)
{
    return resize(old, size, CALLER);
}

REPLACE(void *, reallocarray, void *old, size_t count, size_t size)
{
    if (!malloc_is_ours) /* the C library's leads to the program's realloc() */
        return REAL(reallocarray)(old, count, size);
    return resize(old, times(count, size), CALLER);
}

/* Like the C library, this rounds an odd alignment up. */
static void *allocate_aligned(size_t alignment, size_t size, uintptr_t caller)
{
    if (alignment > SIZE_MAX / 2 + 1) {
        errno = EINVAL;
        return NULL;
    }
    size_t rounded = MIN_ALIGNMENT;
    while (rounded < alignment)
        rounded *= 2;
    return malloc_request((struct request){.size = size, .alignment = rounded, .caller = caller});
}

REPLACE(void *, memalign, size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, CALLER);
}

REPLACE(void *, aligned_alloc, size_t alignment, size_t size)
{
    return allocate_aligned(alignment, size, CALLER);
}

REPLACE(int, posix_memalign, void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || (alignment & (alignment - 1)))
        return EINVAL;
    check_write(result, sizeof(*result));
    void *memory = allocate_aligned(alignment, size, CALLER);
    if (!memory)
        return ENOMEM;
    *result = memory;
    return 0;
}

REPLACE(void *, valloc, size_t size)
{
    return allocate_aligned(getpagesize(), size, CALLER);
}

REPLACE(void *, pvalloc, size_t size)
{
    size_t page = getpagesize();
    return allocate_aligned(page, MAX(size, ALIGN_UP(size ?: 1, page)), CALLER);
}
