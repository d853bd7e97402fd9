/* Placements lie in a skip list, which one writer can extend under any number of readers. */
#include "image/space.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/table.h"

enum {
    LEVELS = 10,
    FIRST_CHUNK = 16, /* each chunk is twice the last, so nodes never move */
    CHUNKS = 20,
    MAX_PLACEMENTS = 4 << 20,
};

struct node {
    struct placement placement;
    struct node *next[LEVELS];
};

struct space {
    struct node head;
    struct node *chunks[CHUNKS];
    size_t count;
};

int space_create(struct space **space)
{
    *space = calloc(1, sizeof **space);
    return *space ? 0 : fail_memory();
}

void space_destroy(struct space *space)
{
    if (!space)
        return;
    for (size_t i = 0; i < CHUNKS; i++)
        free(space->chunks[i]);
    free(space);
}

static size_t chunk_of(size_t index)
{
    return 63 - __builtin_clzll(index / FIRST_CHUNK + 1);
}

static struct node *node_at(const struct space *space, size_t index)
{
    size_t chunk = chunk_of(index);
    return &space->chunks[chunk][index + FIRST_CHUNK - ((size_t)FIRST_CHUNK << chunk)];
}

/* Pairs with the release in insert(): a reader that sees a node sees all of it. */
static struct node *next_of(const struct node *node, int level)
{
    return __atomic_load_n(&node->next[level], __ATOMIC_ACQUIRE);
}

/* The first node that ends after `address`, or NULL. `before` gets its predecessors. */
static inline struct node *seek(const struct space *space, uint64_t address, struct node **before)
{
    struct node *node = (struct node *)&space->head, *next = NULL;
    for (int level = LEVELS - 1; level >= 0; level--) {
        while ((next = next_of(node, level)) && next->placement.addresses.end <= address)
            node = next;
        if (before)
            before[level] = node;
    }
    return next;
}

/* One node in four reaches the next level. */
static int height_of(size_t index)
{
    return __builtin_clzll(((index + 1) * 0x9e3779b97f4a7c15ULL) | 1ULL << (65 - 2 * LEVELS)) / 2 +
           1;
}

/* Adds the part of `placement` at `addresses`, which must be free. */
static int insert(struct space *space, const struct placement *placement, struct range addresses)
{
    size_t index = space->count, chunk = chunk_of(index);
    if (index == MAX_PLACEMENTS)
        return fail(ERROR_LIMIT, "the code lies in more than %d pieces; give fewer or larger ones",
                    MAX_PLACEMENTS);
    if (!space->chunks[chunk])
        space->chunks[chunk] = calloc((size_t)FIRST_CHUNK << chunk, sizeof(struct node));
    if (!space->chunks[chunk])
        return fail_memory();
    struct node *node = node_at(space, index), *before[LEVELS];
    node->placement = *placement;
    node->placement.addresses = addresses;
    node->placement.bytes += addresses.start - placement->addresses.start;
    seek(space, addresses.start, before);
    for (int level = 0; level < height_of(index); level++) {
        node->next[level] = before[level]->next[level];
        __atomic_store_n(&before[level]->next[level], node, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&space->count, index + 1, __ATOMIC_RELEASE);
    return 0;
}

int space_add(struct space *space, const struct placement *placement)
{
    struct range rest = placement->addresses;
    if (rest.end < rest.start)
        return fail(ERROR_INPUT, "code at %#" PRIx64 " runs past the last address; place it lower",
                    rest.start);
    while (rest.start < rest.end) {
        const struct node *next = seek(space, rest.start, NULL);
        struct range taken = next ? next->placement.addresses : (struct range){rest.end, rest.end};
        struct range gap = {rest.start, MIN(rest.end, taken.start)};
        int result = gap.start < gap.end ? insert(space, placement, gap) : 0;
        if (result < 0)
            return result;
        rest.start = taken.end;
    }
    return 0;
}

/* The longest start of `offsets` that is all in scope or all out. */
static uint64_t same_scope_until(const range_list *in_scope, struct range offsets, bool *inside)
{
    *inside = !in_scope;
    if (!in_scope)
        return offsets.end;
    vec_each (range, in_scope) {
        if (range->end <= offsets.start)
            continue;
        *inside = range->start <= offsets.start;
        return MIN(offsets.end, *inside ? range->end : range->start);
    }
    return offsets.end;
}

int space_add_module(struct space *space, const struct module *module, uint64_t base,
                     const range_list *in_scope)
{
    vec_each (segment, &module->segments) {
        for (struct range rest = module_segment_code(segment); rest.start < rest.end;) {
            struct placement placement = {.module = module, .base = base};
            uint64_t end = same_scope_until(in_scope, rest, &placement.in_scope);
            placement.addresses = (struct range){base + rest.start, base + end};
            placement.bytes =
                module->bytes + segment->file_offset + (rest.start - segment->offsets.start);
            int result = space_add(space, &placement);
            if (result < 0)
                return result;
            rest.start = end;
        }
    }
    return 0;
}

static bool is_in_the_way(const struct placement *placement, const struct module *module,
                          uint64_t base)
{
    if (placement->module == module && placement->base == base)
        return false;
    vec_each (segment, &module->segments) {
        struct range code = module_segment_code(segment);
        if (code.start < code.end &&
            range_overlaps(placement->addresses,
                           (struct range){base + code.start, base + code.end}))
            return true;
    }
    return false;
}

bool space_conflicts(const struct space *space, const struct module *module, uint64_t base)
{
    for (const struct node *node = seek(space, base, NULL); node; node = next_of(node, 0)) {
        if (is_in_the_way(&node->placement, module, base))
            return true;
        if (node->placement.addresses.end - base >= module->extent)
            break;
    }
    return false;
}

/* All the pieces of a loaded module share a key; each flat piece has its own. */
static uint64_t owner_address(const struct placement *placement)
{
    return placement->module ? placement->base : placement->addresses.start;
}

int space_fork(const struct space *space, const struct module *module, uint64_t base,
               struct space **forked)
{
    struct table dropped = {0};
    size_t count = space_count(space);
    int result = space_create(forked);
    for (size_t i = 0; result == 0 && i < count; i++) {
        const struct placement *placement = space_at(space, i);
        if (is_in_the_way(placement, module, base))
            result = table_set(&dropped, (uintptr_t)placement->module, owner_address(placement), 1);
    }
    for (size_t i = 0; result == 0 && i < count; i++) {
        const struct placement *placement = space_at(space, i);
        if (!table_find(&dropped, (uintptr_t)placement->module, owner_address(placement)))
            result = insert(*forked, placement, placement->addresses);
    }
    table_finish(&dropped);
    if (result < 0) {
        space_destroy(*forked);
        *forked = NULL;
    }
    return result;
}

const struct placement *space_find(const struct space *space, uint64_t address)
{
    const struct node *node = seek(space, address, NULL);
    return node && node->placement.addresses.start <= address ? &node->placement : NULL;
}

size_t space_count(const struct space *space)
{
    return __atomic_load_n(&space->count, __ATOMIC_ACQUIRE);
}

const struct placement *space_at(const struct space *space, size_t index)
{
    return &node_at(space, index)->placement;
}

size_t space_read(const struct space *space, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    for (const struct placement *placement;
         done < size && (placement = space_find(space, address + done));) {
        uint64_t at = address + done;
        size_t part = MIN(size - done, placement->addresses.end - at);
        memcpy(bytes + done, placement->bytes + (at - placement->addresses.start), part);
        done += part;
    }
    return done;
}
