/* Mixes malloc() with the own calls of the allocator that ALLOCATOR_* names, as its manual allows.
 * Cases that start with "bad_" overflow a block. */
#include <malloc.h>
#include <stdint.h>

#include "cases.h"

#if defined(ALLOCATOR_jemalloc)
void *mallocx(size_t size, int flags);
void *rallocx(void *block, size_t size, int flags);
size_t xallocx(void *block, size_t size, size_t extra, int flags);
size_t sallocx(const void *block, int flags);
size_t nallocx(size_t size, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t size, int flags);

enum {
    ALIGN_256 = 8,
    ZERO = 0x40,
    FIRST_ARENA = 1 << 20
};

#define own_malloc(size) mallocx(size, FIRST_ARENA)
#define own_realloc(block, size) rallocx(block, size, 0)
#define own_size(block) sallocx(block, 0)
#define own_free(block) dallocx(block, 0)
#define own_free_sized(block, size) sdallocx(block, size, 0)

CASE(flags_hold)
{
    char *block = mallocx(20000, ALIGN_256 | ZERO);
    REQUIRE((uintptr_t)block % 256 == 0 && !block[0] && !block[19999]);
    block[0] = 1;
    block = rallocx(block, 50000, ALIGN_256 | ZERO);
    REQUIRE((uintptr_t)block % 256 == 0 && block[0] == 1 && !block[49999]);
    block = rallocx(block, 100, FIRST_ARENA);
    REQUIRE(block[0] == 1);
    free(block);
}

CASE(promised_sizes_are_usable)
{
    char *block = malloc(100);
    memset(block, 1, nallocx(100, 0));
    memset(block, 1, xallocx(block, 110, 0, 0));
    free(block);
}

CASE(bad_write_to_own_block)
{
    memset(mallocx(100, 0), 1, 101);
}
#elif defined(ALLOCATOR_tcmalloc)
#define own_malloc tc_malloc
#define own_realloc tc_realloc
#define own_size tc_malloc_size
#define own_free tc_free
#define own_free_sized tc_free_sized
#else
#define own_malloc mi_malloc
#define own_realloc mi_realloc
#define own_size mi_usable_size
#define own_free mi_free
#define own_free_sized mi_free_size

int mi_reallocarr(void *pointer, size_t count, size_t size);
int reallocarr(void *pointer, size_t count, size_t size);
void *reallocf(void *block, size_t size);
size_t malloc_size(const void *block);
void vfree(void *block);

CASE(calls_of_other_systems)
{
    char *block = letters(100), *other = letters(100), first = block[0];
    REQUIRE(malloc_size(block) >= 100);
    memset(block + 1, 'c', malloc_size(block) - 1);
    REQUIRE(mi_reallocarr(&block, SIZE_MAX / 2, 4) != 0 && block[0] == first);
    REQUIRE(mi_reallocarr(&block, 50, 100) == 0 && block[0] == first && block[99] == 'c');
    REQUIRE(reallocarr(&other, 50, 100) == 0 && other[0] == first);
    vfree(block);
    vfree(other);
    block = reallocf(letters(100), 5000);
    REQUIRE(block[0] == first);
    free(block);
    vfree(letters(100));
}
#endif

#ifndef ALLOCATOR_jemalloc
void *own_malloc(size_t size);
void *own_realloc(void *block, size_t size);
size_t own_size(void *block);
void own_free(void *block);
void own_free_sized(void *block, size_t size);
#endif

CASE(own_blocks_go_to_the_standard_calls)
{
    for (size_t size = 1; size < 300; size++) {
        char *block = own_malloc(size);
        memset(block, 'a', malloc_usable_size(block));
        block = realloc(block, size + 500);
        REQUIRE(block[size - 1] == 'a');
        free(block);
        free(own_malloc(size));
    }
}

CASE(standard_blocks_go_to_its_own_calls)
{
    char *block = letters(100);
    REQUIRE(own_size(block) >= 100);
    memset(block, 'b', own_size(block));
    block = own_realloc(block, 5000);
    REQUIRE(block[0] == 'b' && block[99] == 'b');
    own_free(block);
    own_free(strdup("from the C library"));
    own_free_sized(letters(100), 100);
}

CASE(bad_write_to_standard_block)
{
    memset(letters(100), 1, 101);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
