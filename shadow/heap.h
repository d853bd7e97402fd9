/* The checked heap: blocks, their lives, and the bounds of any address. */
#pragma once

#include "pointer.h"
#include "shadow/arena.h"
#include "shadow/report.h"

#define UNKNOWN_SIZE SIZE_MAX
/* AddressSanitizer's limit, above which a size is taken for a mistake. */
#define MAX_BLOCK_SIZE ((sizeof(size_t) == 4 ? 3 : 1024) * GIB)
/* The room at an address outside the heap. */
#define UNBOUNDED SIZE_MAX

struct request {
    size_t size, alignment; /* a power of two, or 0 for malloc()'s */
    enum family family;
    bool zeroed;
    bool is_bytes; /* needs no alignment */
    uintptr_t caller;
};

/* NULL if the block cannot be checked; the program's allocator should then be asked. */
void *heap_allocate(const struct request *request);
/* `pointer` must be in the arena. `size` is what a sized delete claims, or UNKNOWN_SIZE. */
void heap_free(const void *pointer, enum family family, size_t size, uintptr_t caller);
/* The live block that starts at `pointer`. Anything else is reported, as if it were freed. */
struct block *heap_block_to_free(const void *pointer);

/* The block, live or freed, that `address` is in or near, or NULL. */
struct block *heap_find(uintptr_t address);
/* The newest live block; `next` leads to older ones. */
struct block *heap_live_blocks(void);
/* Reports writes to slack, and to blocks in quarantine. */
void heap_check_all(void);

/* How many bytes may be accessed from `pointer` on. Needs no lock. */
size_t heap_room(const void *pointer);
