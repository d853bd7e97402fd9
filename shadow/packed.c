/* Blocks of up to 16 KiB are packed once `live` of them have pages of their own, but for the
 * first 256 of each call stack. Once addresses are used again, a call stack that asks for over
 * 256 more gets packed ones, but for every 61st. Each has 16 bytes of slack around it, and each
 * size a quarantine of 2 MiB. On native code, plain writes to slack or to a freed block are
 * found later, and plain reads are missed. */
#include "shadow/packed.h"

#include "shadow/arena.h"
#include "shadow/report.h"

enum {
    SLACK = 16, /* on either side, at least */
    CHUNK_SIZE = 2 * MIB,
    RECORD_GAP = 4 * KIB, /* between a chunk's records and its cells */
    QUARANTINE = 2 * MIB, /* for each size */
};

struct chunk {
    struct size_class *class;
    struct block *records;
    size_t used;
    struct heap_cells cells;
};

static struct size_class {
    size_t cell_size;
    struct chunk *newest;
    struct block_queue freed;
} classes[] = {
    {48},   {64},   {96},   {128},  {192},  {256},  {384},  {512},   {768},
    {1024}, {1536}, {2048}, {3072}, {4096}, {6144}, {8192}, {12288}, {PACKED_MAX_SIZE + 2 * SLACK},
};

static struct chunk *chunk_of(const struct block *block)
{
    return (struct chunk *)arena_find((uintptr_t)block)->start;
}

struct range packed_extent(const struct block *block)
{
    const struct chunk *chunk = chunk_of(block);
    uintptr_t cell = chunk->cells.start + (block - chunk->records) * chunk->cells.size;
    return (struct range){cell, cell + chunk->cells.size};
}

static struct heap_bounds *bounds_of(const struct block *block)
{
    struct chunk *chunk = chunk_of(block);
    return &chunk->cells.bounds[block - chunk->records];
}

static struct block *new_cell(struct size_class *class)
{
    struct chunk *chunk = class->newest;
    if (!chunk || chunk->used == chunk->cells.count) {
        chunk = arena_allocate_chunk(CHUNK_SIZE, offsetof(struct chunk, cells));
        if (!chunk)
            return NULL;
        chunk->class = class;
        size_t count = (CHUNK_SIZE - 2 * RECORD_GAP) /
                       (class->cell_size + sizeof(struct block) + sizeof(struct heap_bounds));
        chunk->records =
            (struct block *)ALIGN_UP((uintptr_t)&chunk->cells.bounds[count], CACHE_LINE);
        chunk->cells.start = ALIGN_UP((uintptr_t)&chunk->records[count], SLACK) + RECORD_GAP;
        chunk->cells.size = class->cell_size;
        chunk->cells.count = count;
        class->newest = chunk;
    }
    return &chunk->records[chunk->used++];
}

static void check_freed(const struct block *block)
{
    uintptr_t changed =
        bytes_find_other((struct range){block->start, block_end(block)}, FREED_BYTE);
    if (changed)
        report_late_write(changed);
}

static struct block *oldest_freed(struct size_class *class)
{
    struct block *block = class->freed.first;
    check_freed(block);
    class->freed.first = block->next;
    class->freed.bytes -= class->cell_size;
    return block;
}

struct block *packed_allocate(size_t size, size_t alignment)
{
    if (size > PACKED_MAX_SIZE || alignment > PACKED_MAX_SIZE)
        return NULL;
    struct size_class *class = classes;
    while (class->cell_size < MAX(alignment, SLACK) + size + SLACK)
        if (++class == classes + COUNT_OF(classes))
            return NULL;
    struct block *block = class->freed.bytes > QUARANTINE ? oldest_freed(class) : new_cell(class);
    if (!block)
        return NULL;
    *block = (struct block){.start = ALIGN_UP(packed_extent(block).start + SLACK, alignment),
                            .size = size};
    *bounds_of(block) = (struct heap_bounds){block->start, block_end(block)};
    return block;
}

void packed_free(struct block *block)
{
    struct size_class *class = chunk_of(block)->class;
    *bounds_of(block) = (struct heap_bounds){0, 0};
    arena_forget_bounds((struct range){block->start, block_end(block) + HEAP_MAX_REACH});
    bytes_fill((struct range){block->start, block_end(block)}, FREED_BYTE);
    block_enqueue(&class->freed, block, class->cell_size);
}

struct block *packed_find(const struct block *run, uintptr_t address)
{
    struct chunk *chunk = (struct chunk *)run->start;
    size_t index = (address - chunk->cells.start) / chunk->cells.size;
    return index < chunk->used ? &chunk->records[index] : NULL;
}

void packed_check_freed(void)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        for (const struct block *block = classes[i].freed.first; block; block = block->next)
            check_freed(block);
}
