/* The calls that jemalloc, tcmalloc and mimalloc have beside malloc().
 *
 * A program that links one may give any block to either kind of call. The checker has taken over
 * malloc(), so each call that takes a block comes here first, and only the allocator's own blocks
 * go on to it. malloc.c does the same for the other direction.
 *
 * Blocks from mallocx and rallocx are checked; those from tc_*, mi_* or a named arena are not.
 * nallocx and sallocx give a checked block's exact size, and xallocx never grows one. The
 * library's statistics do not know checked blocks. */
#include "shadow/allocator.h"
#include "shadow/libc.h"

/* jemalloc's flags, as its manual lays them out. */
enum {
    MALLOCX_LG_ALIGN_MASK = 0x3f,
    MALLOCX_ZERO = 0x40,
    MALLOCX_ARENA_SHIFT = 20,
};

/* No call takes more than six words, so one type can pass any of them on. */
typedef uintptr_t (*any_call)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* Looked up at its first call, as most programs have none of them. */
struct optional_function {
    const char *name;
    void *address;
    bool is_looked_up;
};

struct call {
    struct optional_function *function;
    uintptr_t words[6], caller;
};

/* A library that came with a plug-in is out of RTLD_NEXT's sight. */
static void *find_in_plugins(const char *name)
{
    void *found = NULL;
    if (!LIBC_HAS(_r_debug))
        return NULL;
    for (const struct link_map *map = _r_debug.r_map->l_next; map && !found; map = map->l_next) {
        void *library = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
        void *address = library ? dlsym(library, name) : NULL;
        if (!runtime_owns_code((uintptr_t)address))
            found = address;
    }
    dlerror();
    return found;
}

/* NULL if there is none: programs test for these functions by weak reference, and find ours. */
static any_call real_call(const struct call *call)
{
    struct optional_function *function = call->function;
    if (!__atomic_load_n(&function->is_looked_up, __ATOMIC_ACQUIRE)) {
        function->address = functions_find(function->name) ?: find_in_plugins(function->name);
        __atomic_store_n(&function->is_looked_up, true, __ATOMIC_RELEASE);
    }
    return (any_call)function->address;
}

/* The name may also be that of an unrelated function, or of an allocator that does not serve
 * malloc(). Neither shares blocks with the checker. */
static bool is_unrelated(const struct call *call)
{
    return real_call(call) && !malloc_displaces(real_call(call));
}

static uintptr_t pass_on(const struct call *call)
{
    const uintptr_t *words = call->words;
    any_call real = real_call(call);
    return real ? real(words[0], words[1], words[2], words[3], words[4], words[5]) : 0;
}

static bool is_for_checker(const struct call *call, uintptr_t pointer)
{
    return arena_holds(pointer_address((void *)pointer)) && !is_unrelated(call);
}

/* These allocators make no difference between blocks from malloc() and from new. */
static void release(uintptr_t pointer, uintptr_t caller)
{
    const struct block *block = heap_find(pointer_address((void *)pointer));
    malloc_release((void *)pointer, block ? block->family : FAMILY_MALLOC, UNKNOWN_SIZE, caller);
}

static uintptr_t free_block(const struct call *call)
{
    if (!is_for_checker(call, call->words[0]) && real_call(call))
        return pass_on(call);
    release(call->words[0], call->caller);
    return 0;
}

/* Also xallocx(), which may decline to resize a block by giving its size. */
static uintptr_t measure_block(const struct call *call)
{
    if (!is_for_checker(call, call->words[0]))
        return pass_on(call);
    return heap_room((void *)call->words[0]);
}

static uintptr_t expand_block(const struct call *call)
{
    if (!is_for_checker(call, call->words[0]))
        return pass_on(call);
    return call->words[1] <= heap_room((void *)call->words[0]) ? call->words[0] : 0;
}

static uintptr_t copy_out(uintptr_t block)
{
    size_t size = heap_block_to_free((void *)block)->size;
    void *copy = malloc_unchecked(&(struct request){.size = size, .zeroed = true});
    if (copy)
        bytes_copy(copy, (void *)block, size);
    return (uintptr_t)copy;
}

/* Resizing comes in many forms, with heaps, offsets and zeroing. The allocator is given a copy of
 * the block, and does the rest itself. */
static uintptr_t hand_over(const struct call *call, size_t position)
{
    uintptr_t old = call->words[position];
    if (!is_for_checker(call, old))
        return pass_on(call);
    uintptr_t copy = copy_out(old);
    if (!copy)
        return 0;
    struct call with_copy = *call;
    with_copy.words[position] = copy;
    uintptr_t moved = pass_on(&with_copy);
    /* The reallocf() forms free the block even if they fail. */
    if (moved || bytes_search(call->function->name, "reallocf"))
        release(old, call->caller);
    else
        release(copy, call->caller);
    return moved;
}

static uintptr_t resize_block(const struct call *call)
{
    return hand_over(call, 0);
}

static uintptr_t resize_in_heap(const struct call *call)
{
    return hand_over(call, 1);
}

/* NetBSD's reallocarr() takes the address of the pointer, and gives an errno. */
static uintptr_t resize_by_reference(const struct call *call)
{
    uintptr_t *pointer = (uintptr_t *)call->words[0];
    if (!pointer || !is_for_checker(call, *pointer))
        return pass_on(call);
    uintptr_t old = *pointer, copy = copy_out(old);
    if (!copy)
        return ENOMEM;
    *pointer = copy;
    int error = (int)pass_on(call);
    if (error)
        *pointer = old;
    release(error ? copy : old, call->caller);
    return error;
}

/* A block of a chosen arena stays with jemalloc, which may free the arena as a whole. */
static bool suits_checker(const struct call *call, unsigned flags)
{
    return !is_unrelated(call) && !(real_call(call) && flags >> MALLOCX_ARENA_SHIFT);
}

static void *allocate_with_flags(const struct call *call, size_t size, unsigned flags)
{
    return malloc_request((struct request){.size = size,
                                           .alignment = 1ULL << (flags & MALLOCX_LG_ALIGN_MASK),
                                           .zeroed = flags & MALLOCX_ZERO,
                                           .caller = call->caller});
}

static uintptr_t allocate_x(const struct call *call)
{
    if (!suits_checker(call, call->words[1]))
        return pass_on(call);
    return (uintptr_t)allocate_with_flags(call, call->words[0], call->words[1]);
}

static uintptr_t resize_x(const struct call *call)
{
    uintptr_t old = call->words[0], size = call->words[1];
    if (!is_for_checker(call, old) || !suits_checker(call, call->words[2]))
        return hand_over(call, 0);
    size_t old_size = heap_block_to_free((void *)old)->size;
    void *moved = allocate_with_flags(call, size, call->words[2]);
    if (moved) {
        bytes_copy(moved, (void *)old, MIN(size, old_size));
        release(old, call->caller);
    }
    return (uintptr_t)moved;
}

/* The size that a request would really get, and that the program may then use. */
static uintptr_t predict_size(const struct call *call)
{
    if (is_unrelated(call) || (real_call(call) && !pass_on(call)))
        return pass_on(call);
    return call->words[0];
}

#define CALL(symbol, handler)                                                                      \
    REPLACE_AS(HEAP_SELDOM, uintptr_t, symbol, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, \
               uintptr_t e, uintptr_t f)                                                           \
    {                                                                                              \
        static struct optional_function real = {.name = #symbol};                                  \
        return handler(&(struct call){&real, {a, b, c, d, e, f}, CALLER});                         \
    }

CALL(mallocx, allocate_x)
CALL(rallocx, resize_x)
CALL(xallocx, measure_block)
CALL(sallocx, measure_block)
CALL(dallocx, free_block)
CALL(sdallocx, free_block)
CALL(nallocx, predict_size)

#define TC_DELETE(name)                      \
    CALL(name, free_block)                   \
    CALL(name##_nothrow, free_block)         \
    CALL(name##_sized, free_block)           \
    CALL(name##_aligned, free_block)         \
    CALL(name##_aligned_nothrow, free_block) \
    CALL(name##_sized_aligned, free_block)

TC_DELETE(tc_delete)
TC_DELETE(tc_deletearray)
CALL(tc_free, free_block)
CALL(tc_free_sized, free_block)
CALL(tc_cfree, free_block)
CALL(tc_realloc, resize_block)
CALL(tc_malloc_size, measure_block)
CALL(tc_nallocx, predict_size)
CALL(MallocExtension_GetAllocatedSize, measure_block)

#define MI_RESIZE(name)           \
    CALL(mi_##name, resize_block) \
    CALL(mi_heap_##name, resize_in_heap)
#define MI_RESIZE_ALIGNED(name) \
    MI_RESIZE(name)             \
    MI_RESIZE(name##_aligned)   \
    MI_RESIZE(name##_aligned_at)

MI_RESIZE_ALIGNED(realloc)
MI_RESIZE_ALIGNED(rezalloc)
MI_RESIZE_ALIGNED(recalloc)
MI_RESIZE(reallocn)
MI_RESIZE(reallocf)
CALL(mi_reallocarray, resize_block)
CALL(mi_new_realloc, resize_block)
CALL(mi_new_reallocn, resize_block)
CALL(mi_aligned_recalloc, resize_block)
CALL(mi_aligned_offset_recalloc, resize_block)
CALL(mi_expand, expand_block)
CALL(mi__expand, expand_block)
CALL(mi_free, free_block)
CALL(mi_cfree, free_block)
CALL(mi_free_size, free_block)
CALL(mi_free_aligned, free_block)
CALL(mi_free_size_aligned, free_block)
CALL(mi_usable_size, measure_block)
CALL(mi_malloc_size, measure_block)
CALL(mi_malloc_usable_size, measure_block)
CALL(mi_reallocarr, resize_by_reference)

/* mimalloc also has these calls of other systems. */
CALL(reallocarr, resize_by_reference)
CALL(reallocf, resize_block)
CALL(vfree, free_block)
CALL(malloc_size, measure_block)
