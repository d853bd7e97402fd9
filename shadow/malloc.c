/* The C allocator. */
#include <malloc.h>

#include "shadow/allocator.h"
#include "shadow/checks.h"
#include "shadow/libc.h"
#include "shadow/modules.h"

DECLARE_REPLACED(void *, malloc, size_t size);
DECLARE_REPLACED(void *, calloc, size_t count, size_t size);
DECLARE_REPLACED(void *, memalign, size_t alignment, size_t size);
DECLARE_REPLACED(void, free, void *pointer);
DECLARE_REPLACED(size_t, malloc_usable_size, void *pointer);

bool malloc_is_ours;
static bool displaces_libc = true;
static struct mallinfo (*libc_statistics)(void); /* or NULL */

/* Later would be too late for what dlsym() and dlerror() call. The first frees its last error, and
 * would come back for ever; the second reallocates its message, which dlsym() would then free. */
void malloc_init(void)
{
    functions_resolve(&function_free);
    functions_resolve(&function_malloc_usable_size);
    displaces_libc = functions_are_libcs(REAL(malloc));
    libc_statistics = LIBC_HAS(gnu_get_libc_version) ? functions_find("mallinfo") : NULL;
}

void *malloc_unchecked(const struct request *request)
{
    /* A sanitizer's runtime makes dlsym() fail before malloc_init(), and this is for its error. */
    (void)REAL(free);
    if (request->alignment <= 1)
        return request->zeroed ? REAL(calloc)(request->size, 1) : REAL(malloc)(request->size);
    char *memory = REAL(memalign)(request->alignment, request->size);
    if (memory && request->zeroed)
        bytes_fill((struct range){(uintptr_t)memory, (uintptr_t)memory + request->size}, 0);
    return memory;
}

/* Passes on what `function` got for a request. */
static void *note_refusal(void *memory, const char *function, size_t count, size_t size,
                          uintptr_t caller)
{
    if (UNLIKELY(!memory) && times(count, size) > MAX_BLOCK_SIZE)
        report_oversized(&(struct refusal){function, count, size, stack_record(caller)});
    return memory;
}

/* What the checked heap cannot hold goes to the displaced allocator, and what that refuses fails.
 */
void *malloc_request(struct request request)
{
    void *memory = heap_allocate(&request);
    return LIKELY(memory) ? memory : malloc_unchecked(&request);
}

bool malloc_displaces(const void *function)
{
    return !displaces_libc && module_holds_both(function, REAL(malloc));
}

/* Asking takes longer with every free chunk, so a yes is kept. */
static bool libc_has_allocated(void)
{
    static bool has_allocated;
    if (!has_allocated && libc_statistics) {
        struct mallinfo libc = libc_statistics();
        has_allocated = libc.arena || libc.hblks;
    }
    return has_allocated || !libc_statistics;
}

/* A pointer from outside the arena is no proof of a bug: the displaced allocator may have made it.
 * But not if it is in a module or on the stack; and the C library has not if it is misaligned, or
 * nothing is out. */
static void check_foreign(const void *pointer)
{
    uintptr_t address = pointer_address(pointer);
    if (!options.heap)
        return;
    if ((displaces_libc && (address % (2 * sizeof(void *)) || !libc_has_allocated())) ||
        module_find(address, &(struct module){0}) || stack_holds(address))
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
    void *memory = malloc_request((struct request){.size = size, .caller = CALLER});
    return note_refusal(memory, "malloc", 1, size, CALLER);
}

REPLACE(void *, calloc, size_t count, size_t size)
{
    void *memory = malloc_request(
        (struct request){.size = times(count, size), .zeroed = true, .caller = CALLER});
    return note_refusal(memory, "calloc", count, size, CALLER);
}

REPLACE(void, free, void *pointer)
{
    malloc_release(pointer, FAMILY_MALLOC, UNKNOWN_SIZE, CALLER);
}

INTERPOSE(void, cfree, void *pointer)
{
    malloc_release(pointer, FAMILY_MALLOC, UNKNOWN_SIZE, CALLER);
}

INTERPOSE(void, free_sized, void *pointer, UNUSED size_t size)
{
    malloc_release(pointer, FAMILY_MALLOC, UNKNOWN_SIZE, CALLER);
}

INTERPOSE(void, free_aligned_sized, void *pointer, UNUSED size_t alignment, UNUSED size_t size)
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
        bytes_copy(moved, old, MIN(size, old_size));
    }
    malloc_release(old, FAMILY_MALLOC, UNKNOWN_SIZE, caller);
    return moved;
}

REPLACE(void *, realloc, void *old, size_t size)
{
    /* A static program may have no way to measure a block. */
    if (!options.heap || (control.is_static && old && !arena_holds(pointer_address(old)))) {
        check_foreign(old);
        return REAL(realloc)(old, size);
    }
    return note_refusal(resize(old, size, CALLER), "realloc", 1, size, CALLER);
}

INTERPOSE(void *, reallocarray, void *old, size_t count, size_t size)
{
    if (!malloc_is_ours && HAS_REAL(reallocarray)) /* which leads to the program's realloc() */
        return REAL(reallocarray)(old, count, size);
    return note_refusal(resize(old, times(count, size), CALLER), "reallocarray", count, size,
                        CALLER);
}

/* Like the C library, this rounds an odd alignment up. NULL if the original is to be asked. */
static void *allocate_aligned(size_t alignment, size_t size, uintptr_t caller)
{
    size_t rounded = MIN_ALIGNMENT;
    while (rounded && rounded < alignment)
        rounded *= 2;
    struct request request = {.size = size, .alignment = rounded, .caller = caller};
    return rounded ? heap_allocate(&request) : NULL;
}

#define ALIGNED(name)                                                                            \
    REPLACE(void *, name, size_t alignment, size_t size)                                         \
    {                                                                                            \
        void *memory = allocate_aligned(alignment, size, CALLER) ?: REAL(name)(alignment, size); \
        return note_refusal(memory, #name, 1, size, CALLER);                                     \
    }

ALIGNED(memalign)
ALIGNED(aligned_alloc)

REPLACE(int, posix_memalign, void **result, size_t alignment, size_t size)
{
    if (alignment < sizeof(void *) || (alignment & (alignment - 1)))
        return EINVAL;
    check_write(result, sizeof(*result));
    void *memory = allocate_aligned(alignment, size, CALLER);
    int error = memory ? 0 : REAL(posix_memalign)(&memory, alignment, size);
    if (note_refusal(memory, "posix_memalign", 1, size, CALLER))
        *result = memory;
    return error;
}

static size_t page_size(void)
{
    return runtime_page_size ?: getauxval(AT_PAGESZ);
}

REPLACE(void *, valloc, size_t size)
{
    return allocate_aligned(page_size(), size, CALLER) ?: REAL(valloc)(size);
}

REPLACE(void *, pvalloc, size_t size)
{
    size_t page = page_size();
    return allocate_aligned(page, MAX(size, ALIGN_UP(size ?: 1, page)), CALLER)
               ?: REAL(pvalloc)(size);
}
