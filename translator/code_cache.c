/* One code area lies near the executable and one near the libraries, so that operands relative
 * to the program counter stay in reach. When the cache is three quarters full, the target is
 * started afresh between two runs. Huge pages for it change the speed of real programs by 3% at
 * most. */
#include "translator/code_cache.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/shared_memory.h"

#define LARGEST_AREA MIN(256 * MIB, CPU_JUMP_REACH / 2)
#define LARGEST_32_BIT_AREA (32 * MIB) /* the program has only 4 GiB */
#define SMALLEST_AREA (2 * MIB)

/* The whole cache is about five areas, so this keeps it to a sixth of a limited address space. */
enum {
    LIMIT_SHARE = 32,
    FILE_LIMIT_SHARE = 6,
    AREA_BYTES_A_BLOCK = 96,
    AREA_BYTES_A_PROBE = 256
};

static size_t choose_area_size(enum isa isa)
{
    uint64_t most = MIN(shared_memory_limit(RLIMIT_AS) / LIMIT_SHARE,
                        shared_memory_limit(RLIMIT_FSIZE) / FILE_LIMIT_SHARE);
    size_t size = isa == ISA_X86_32 ? LARGEST_32_BIT_AREA : LARGEST_AREA;
    while (size > SMALLEST_AREA && size > most)
        size /= 2;
    return size;
}

static size_t block_capacity(const struct code_cache *cache)
{
    return cache->area_size / AREA_BYTES_A_BLOCK;
}

size_t code_cache_probe_capacity(const struct code_cache *cache)
{
    return cache->area_size / AREA_BYTES_A_PROBE;
}

static size_t total_size(const struct code_cache *cache)
{
    return code_cache_area_offset(cache, AREA_COUNT);
}

size_t code_cache_area_offset(const struct code_cache *cache, unsigned index)
{
    return cache->catalog_size + index * cache->area_size;
}

/* Gives the end. */
static uint64_t lay_out(const struct code_cache *cache, uint64_t address,
                        struct catalog_layout *layout)
{
    layout->catalog = address;
    address += ALIGN_UP(sizeof(struct catalog), CHANNEL_UNIT);
    layout->blocks = address;
    address += ALIGN_UP(block_capacity(cache) * sizeof(struct block), CHANNEL_UNIT);
    layout->probes = address;
    address += ALIGN_UP(code_cache_probe_capacity(cache) * sizeof(struct probe_site), CHANNEL_UNIT);
    for (unsigned i = 0; i < AREA_COUNT; i++, address += cache->area_size)
        layout->points[i] = address;
    return address;
}

struct catalog_layout code_cache_layout_at(const struct code_cache *cache, uint64_t address)
{
    struct catalog_layout layout;
    lay_out(cache, address, &layout);
    return layout;
}

int code_cache_init(struct code_cache *cache, enum isa isa, bool is_native)
{
    *cache =
        (struct code_cache){.area_size = choose_area_size(isa), .isa = isa, .is_native = is_native};
    cache->catalog_size = lay_out(cache, 0, &(struct catalog_layout){0});
    cache->fd = shared_memory_create(CODE_CACHE_NAME);
    int result = cache->fd < 0
                     ? cache->fd
                     : shared_memory_map(cache->fd, 0, total_size(cache), (void **)&cache->memory);
    struct catalog_layout layout = code_cache_layout_at(cache, (uint64_t)cache->memory);
    cache->view = catalog_view_of(&layout);
    return result;
}

void code_cache_finish(struct code_cache *cache)
{
    if (cache->memory)
        munmap(cache->memory, total_size(cache));
    for (unsigned i = 0; i < AREA_COUNT; i++)
        if (cache->aliases[i])
            munmap(cache->aliases[i], cache->area_size + CODE_ALIAS_SPAN);
    if (cache->fd > 0)
        close(cache->fd);
    table_finish(&cache->probes_at);
    vec_finish(&cache->counters);
    vec_finish(&cache->functions);
    *cache = (struct code_cache){0};
}

/* An instruction cache that is indexed by virtual address drops a line only when asked by an
 * address with the same index. So the supervisor's address of the code must end as the target's
 * does. */
static int map_alike(struct code_cache *cache, unsigned index, uint64_t address, uint8_t **memory)
{
    size_t offset = code_cache_area_offset(cache, index);
    *memory = cache->memory + offset;
    if ((address - (uint64_t)*memory) % CODE_ALIAS_SPAN == 0)
        return 0;
    uint8_t *room = mmap(NULL, cache->area_size + CODE_ALIAS_SPAN, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room != MAP_FAILED) {
        cache->aliases[index] = room;
        *memory = mmap(room + (address - (uint64_t)room) % CODE_ALIAS_SPAN, cache->area_size,
                       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, cache->fd, (off_t)offset);
    }
    if (room == MAP_FAILED || *memory == MAP_FAILED)
        return fail(ERROR_MEMORY, "cannot map the code cache (%m); raise `ulimit -v`");
    return 0;
}

int code_cache_place(struct code_cache *cache, unsigned index, uint64_t address)
{
    uint8_t *memory;
    int result = map_alike(cache, index, address, &memory);
    if (result < 0)
        return result;
    size_t half = cache->area_size / 2;
    cache->areas[index] = (struct code_area){
        .addresses = {address, address + cache->area_size},
        .hot = {.cursor = memory,
                .end = memory + half,
                .address = address,
                .points = cache->view.points[index],
                .point_capacity = cache->area_size / sizeof(struct code_point),
                .points_base = address},
        .cold = {.cursor = memory + half, .end = memory + 2 * half, .address = address + half},
        .hot_published = memory,
        .cold_published = memory + half,
    };
    struct code_area *area = &cache->areas[index];
    area->hot.isa = area->cold.isa = cache->isa;
    area->hot.is_native = area->cold.is_native = cache->is_native;
    return 0;
}

static int refuse_full(const struct code_cache *cache)
{
    return fail(ERROR_LIMIT,
                "one run needs more than the %zu MiB of the code cache; raise the address-space "
                "limit if there is one, or use --source none",
                cache->area_size / MIB);
}

int code_cache_block(struct code_cache *cache, uint32_t region, uint64_t pc, struct block **block)
{
    *block = catalog_find(&cache->view, region, pc);
    if (*block)
        return 0;
    if (cache->block_count == block_capacity(cache))
        return refuse_full(cache);
    uint32_t *bucket = catalog_bucket(&cache->view, pc);
    *block = &cache->view.blocks[cache->block_count++];
    **block = (struct block){.pc = pc, .region = region, .next = *bucket};
    __atomic_store_n(bucket, cache->block_count, __ATOMIC_RELEASE);
    return 0;
}

/* This holds for the target's mapping too; see map_alike(). */
static void make_visible(uint8_t **published, const struct emitter *out)
{
    __builtin___clear_cache((char *)*published, (char *)out->cursor);
    *published = out->cursor;
}

int code_cache_publish(struct code_cache *cache, struct code_area *area)
{
    if (area->hot.overflowed || area->cold.overflowed)
        return refuse_full(cache);
    make_visible(&area->hot_published, &area->hot);
    make_visible(&area->cold_published, &area->cold);
    __atomic_store_n(&cache->view.catalog->point_counts[area - cache->areas],
                     (uint32_t)area->hot.point_count, __ATOMIC_RELEASE);
    return 0;
}

int code_cache_publish_functions(struct code_cache *cache, uint64_t start)
{
    return vec_push(&cache->functions, (struct range){start, cache->areas->hot.address})
               ?: code_cache_publish(cache, cache->areas);
}

bool code_cache_is_crowded(const struct code_cache *cache)
{
    size_t margin = cache->area_size / 8;
    for (const struct code_area *area = cache->areas; area < cache->areas + AREA_COUNT; area++)
        if ((size_t)(area->hot.end - area->hot.cursor) < margin ||
            (size_t)(area->cold.end - area->cold.cursor) < margin)
            return true;
    return cache->block_count > block_capacity(cache) / 4 * 3;
}

uint32_t code_cache_find_probe(const struct code_cache *cache, const struct region *region,
                               uint64_t pc)
{
    const uint64_t *first =
        table_find(&cache->probes_at, (uintptr_t)region->module, pc - region->base);
    return first ? (uint32_t)*first : 0;
}

uint64_t code_cache_probe_gate(const struct code_cache *cache, uint32_t first)
{
    const struct probe_site *probe = &cache->view.probes[first - 1];
    if (probe->next || !probe_is_comparison(probe))
        return 0;
    return cache->findings + offsetof(struct findings, gauges) + probe->id * sizeof(struct gauge) +
           offsetof(struct gauge, is_closed);
}

const struct probe_site *code_cache_find_redirect(const struct code_cache *cache, uint32_t first)
{
    for (uint32_t index = first; index; index = cache->view.probes[index - 1].next)
        if (cache->view.probes[index - 1].kind == PROBE_REDIRECT)
            return &cache->view.probes[index - 1];
    return NULL;
}
