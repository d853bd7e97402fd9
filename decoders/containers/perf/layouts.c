#include "decoders/containers/perf/layouts.h"

#include <string.h>

#include "base/error.h"
#include "base/search.h"
#include "image/symbols.h"

enum {
    /* Trying every layout would make a recording of many processes take quadratic time. */
    LAYOUTS_TRIED = 32,
    /* So would keeping one list sorted. A layout with this many claims of others takes no more. */
    CROWD = 8192,
};

static struct perf_code_file *file_of(const struct perf_layouts *layouts,
                                      const struct perf_mapping *mapping)
{
    return &layouts->code->files.items[mapping->file];
}

static bool is_same_load(const struct perf_mapping *a, const struct perf_mapping *b)
{
    return a->file == b->file && a->base == b->base;
}

/* The index of the first claim that ends after `address`. */
static size_t first_claim(const perf_mapping_list *claims, uint64_t address)
{
    return vec_partition(claims, claim, claim->addresses.end <= address);
}

static bool suits(const struct perf_layout *layout, const struct perf_mapping *mappings,
                  size_t count)
{
    const perf_mapping_list *claims = &layout->claims;
    for (const struct perf_mapping *mapping = mappings; mapping < mappings + count; mapping++)
        for (size_t i = first_claim(claims, mapping->addresses.start);
             i < claims->count && claims->items[i].addresses.start < mapping->addresses.end; i++)
            if (!is_same_load(&claims->items[i], mapping))
                return false;
    return true;
}

static bool has_room(const struct perf_layout *layout, const perf_mapping_list *live)
{
    return layout->claims.count < CROWD + live->count;
}

static struct perf_mapping cut_to(const struct perf_mapping *mapping, struct range addresses)
{
    struct perf_mapping part = *mapping;
    part.addresses = addresses;
    part.file_offset += addresses.start - mapping->addresses.start;
    return part;
}

/* Puts a mapping in a sorted list, in place of whatever it covers. */
static int cover(perf_mapping_list *list, const struct perf_mapping *mapping)
{
    if (vec_reserve(list, list->count + 2) < 0)
        return -ERROR_MEMORY;
    struct range range = mapping->addresses;
    size_t first = first_claim(list, range.start), end = first_claim(list, range.end), count = 0;
    struct perf_mapping added[3], *items = list->items;
    if (first < list->count && items[first].addresses.start < range.start)
        added[count++] =
            cut_to(&items[first], (struct range){items[first].addresses.start, range.start});
    added[count++] = *mapping;
    if (end < list->count && items[end].addresses.start < range.end) {
        added[count++] = cut_to(&items[end], (struct range){range.end, items[end].addresses.end});
        end++;
    }
    memmove(items + first + count, items + end, (list->count - end) * sizeof(*items));
    memcpy(items + first, added, count * sizeof(*items));
    list->count = list->count + count - (end - first);
    return 0;
}

static int add_live(const struct perf_layouts *layouts, perf_mapping_list *live,
                    const struct perf_mapping *mapping)
{
    if (live->count >= PERF_MAX_MAPPINGS)
        return fail(ERROR_LIMIT, "%s has a process with more than %d mappings of code; record less",
                    layouts->code->container->options.path, PERF_MAX_MAPPINGS);
    return cover(live, mapping);
}

/* A loader first maps a whole file in one piece, so only the segments tell where its code is. */
static int place_segments(struct space *space, const struct module *module,
                          const struct perf_mapping *mapping)
{
    int placed = 0;
    vec_each (segment, &module->segments) {
        struct range code = module_segment_code(segment);
        struct range addresses = {MAX(mapping->base + code.start, mapping->addresses.start),
                                  MIN(mapping->base + code.end, mapping->addresses.end)};
        if (addresses.start >= addresses.end)
            continue;
        size_t available = 0;
        const uint8_t *bytes = module_bytes_at(module, addresses.start - mapping->base, &available);
        if (!bytes || available < addresses.end - addresses.start)
            continue;
        int result =
            space_add(space, &(struct placement){addresses, bytes, module, mapping->base, true});
        if (result < 0)
            return result;
        placed++;
    }
    return placed;
}

static int place(const struct perf_layouts *layouts, struct space *space,
                 const struct perf_mapping *mapping)
{
    const struct perf_code_file *file = file_of(layouts, mapping);
    int result = file->module ? place_segments(space, file->module, mapping) : 0;
    if (result != 0 || mapping->file_offset >= file->view.size)
        return MIN(result, 0);
    struct range addresses = mapping->addresses;
    addresses.end = addresses.start +
                    MIN(addresses.end - addresses.start, file->view.size - mapping->file_offset);
    const uint8_t *bytes = file->view.bytes + mapping->file_offset;
    return space_add(space, &(struct placement){addresses, bytes, .in_scope = true});
}

static int claim(struct perf_layouts *layouts, struct perf_layout *layout,
                 const struct perf_mapping *mapping)
{
    if (++layouts->claim_count > PERF_MAX_CLAIMS)
        return fail(ERROR_LIMIT,
                    "%s has more than %d mappings in its address spaces; record fewer processes",
                    layouts->code->container->options.path, PERF_MAX_CLAIMS);
    return cover(&layout->claims, mapping) ?: place(layouts, layout->space, mapping);
}

static int place_kernel(const struct perf_layouts *layouts, struct space *space,
                        const struct perf_mapping *mapping)
{
    const struct perf_code_file *file = file_of(layouts, mapping);
    int result = mapping->base ? place_segments(space, file->module, mapping) : 0;
    return MIN(result, 0);
}

static int add_layout(struct perf_layouts *layouts)
{
    const struct container *container = layouts->code->container;
    if (layouts->list.count == PERF_MAX_LAYOUTS)
        return fail(ERROR_LIMIT,
                    "%s has more than %d clashing address spaces; record fewer processes",
                    container->options.path, PERF_MAX_LAYOUTS);
    if (vec_push(&layouts->list, (struct perf_layout){0}) < 0)
        return -ERROR_MEMORY;
    struct space **space = &layouts->list.items[layouts->list.count - 1].space;
    int result = container_copy_space(container, layouts->given, space);
    vec_each (mapping, &layouts->kernel)
        result = result ?: place_kernel(layouts, *space, mapping);
    return result;
}

static int move_process(struct perf_layouts *layouts, const perf_mapping_list *live,
                        uint32_t *layout)
{
    size_t count = layouts->list.count, chosen = count - MIN(count, LAYOUTS_TRIED);
    while (chosen < count && !(has_room(&layouts->list.items[chosen], live) &&
                               suits(&layouts->list.items[chosen], live->items, live->count)))
        chosen++;
    int result = chosen == count ? add_layout(layouts) : 0;
    vec_each (mapping, live)
        result = result ?: claim(layouts, &layouts->list.items[chosen], mapping);
    if (result == 0)
        *layout = chosen;
    return result;
}

int perf_layouts_add(struct perf_layouts *layouts, struct perf_mapping mapping,
                     perf_mapping_list *live, uint32_t *layout)
{
    struct perf_code_file *file = file_of(layouts, &mapping);
    uint64_t start = mapping.addresses.start;
    int result = perf_code_search(layouts->code, file);
    if (result == 0 && !file->view.size)
        result = perf_code_list_missing(layouts->code, file);
    else if (!file->module ||
             !module_base_from_mapping(file->module, start, mapping.file_offset, &mapping.base))
        mapping.base = start - mapping.file_offset;
    result = result ?: add_live(layouts, live, &mapping);
    if (result < 0)
        return result;
    struct perf_layout *current = &layouts->list.items[*layout];
    return has_room(current, live) && suits(current, &mapping, 1)
               ? claim(layouts, current, &mapping)
               : move_process(layouts, live, layout);
}

/* Gives 0 unless the file is the kernel itself. Its modules would need linking, and stay out. */
static uint64_t kernel_base(const struct perf_code_file *file, const struct perf_mapping *mapping,
                            const char *anchor)
{
    bool is_placed = perf_code_is_kernel(file) && file->module && mapping->addresses.start;
    const struct symbol *symbol = is_placed ? symbols_find(file->module, anchor) : NULL;
    return symbol ? mapping->addresses.start - symbol->offset : 0;
}

int perf_layouts_add_kernel(struct perf_layouts *layouts, const struct perf_mapping *mapping,
                            const char *anchor)
{
    struct perf_code_file *file = file_of(layouts, mapping);
    int result = perf_code_is_kernel(file) ? perf_code_search(layouts->code, file) : 0;
    struct perf_mapping placed = *mapping;
    placed.base = kernel_base(file, mapping, anchor);
    file->reason = file->reason ?: "kernel modules are not read";
    vec_each (layout, &layouts->list)
        result = result ?: place_kernel(layouts, layout->space, &placed);
    return result ?: add_live(layouts, &layouts->kernel, &placed);
}

static const struct perf_mapping *mapping_at(const perf_mapping_list *list, uint64_t address)
{
    size_t index = first_claim(list, address);
    bool found = index < list->count && range_holds(list->items[index].addresses, address);
    return found ? &list->items[index] : NULL;
}

struct perf_code_file *perf_layouts_file_at(const struct perf_layouts *layouts,
                                            const struct space *space, uint64_t address)
{
    const struct perf_mapping *mapping = NULL;
    vec_each (layout, &layouts->list)
        if (layout->space == space)
            mapping = mapping_at(&layout->claims, address);
    /* Where the kernel's addresses were kept secret, its mapping covers everything. */
    if (!mapping && address > INT64_MAX)
        mapping = mapping_at(&layouts->kernel, address);
    return mapping ? file_of(layouts, mapping) : NULL;
}

int perf_layouts_init(struct perf_layouts *layouts, struct perf_code *code)
{
    layouts->code = code;
    layouts->given = space_count(code->container->space);
    return vec_push(&layouts->list, (struct perf_layout){.space = code->container->space});
}

void perf_layouts_finish(struct perf_layouts *layouts)
{
    vec_each (layout, &layouts->list) {
        if (layout != layouts->list.items)
            space_destroy(layout->space);
        vec_finish(&layout->claims);
    }
    vec_finish(&layouts->list);
    vec_finish(&layouts->kernel);
}
