#include "forkserver/process/program.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/host.h"
#include "base/clock.h"
#include "base/error.h"
#include "image/starter.h"
#include "probes/plant.h"
#include "probes/redirects.h"

enum {
    PAGEMAP_BATCH = 2048
};

int program_create(struct program_context *context, uint32_t id, uint64_t entry, enum isa isa,
                   struct program **created)
{
    struct program *program = calloc(1, sizeof *program);
    if (!program)
        return fail_memory();
    *program = (struct program){id, context, clock_now(), .entry = entry, .isa = isa};
    program->probes = (struct probe_set){&program->cache, .is_traced = context->is_traced,
                                         .uses_jumps = context->uses_jumps};
    struct space *space = NULL;
    int result = code_cache_init(&program->cache, isa, context->coverage == COVERAGE_NONE)
                     ?: space_create(&space);
    result = result ?: vec_push(&program->spaces, space);
    if (result < 0) {
        space_destroy(space);
        program_destroy(program);
        return result;
    }
    *created = program;
    return 0;
}

void program_destroy(struct program *program)
{
    if (!program)
        return;
    translator_destroy(program->translator);
    patches_finish(&program->patches);
    probe_set_finish(&program->probes);
    code_cache_finish(&program->cache);
    vec_each (region, &program->regions) {
        vec_finish(&(*region)->scope);
        free(*region);
    }
    vec_each (space, &program->spaces)
        space_destroy(*space);
    vec_each (copy, &program->copies)
        free(*copy);
    vec_finish(&program->regions);
    vec_finish(&program->copies);
    vec_finish(&program->spaces);
    vec_finish(&program->agent_memory);
    table_finish(&program->space_forks);
    free(program);
}

/* The links in /proc find even a file that is deleted, but the first takes a privilege. */
static int open_mapped_file(pid_t pid, const struct mapping *mapping)
{
    char name[64], started[PATH_MAX] = "";
    snprintf(name, sizeof name, "map_files/%lx-%lx", mapping->addresses.start,
             mapping->addresses.end);
    int fd = process_open(pid, name, O_RDONLY);
    if (fd >= 0)
        return fd;
    snprintf(name, sizeof name, "/proc/%d/exe", pid);
    /* A line of /proc/PID/maps has an escape for each newline in a path. */
    bool is_started = readlink(name, started, sizeof started - 1) > 0 &&
                      (strcmp(started, mapping->path) == 0 ||
                       (strchr(started, '\n') && strstr(mapping->path, "\\012")));
    return open(is_started ? name : mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* NULL for what is not a loaded ELF file. */
static const struct module *open_module(const struct program *program, pid_t pid,
                                        const struct mapping *mapping, uint64_t *base)
{
    if (mapping->path[0] != '/' || mapping->shared)
        return NULL;
    int fd = open_mapped_file(pid, mapping);
    const struct module *module = NULL;
    if (fd >= 0) {
        if (module_store_open_fd(program->context->modules, fd, mapping->path, &module) < 0)
            module = NULL;
        close(fd);
    }
    return module && module_base_from_mapping(module, mapping->addresses.start,
                                              mapping->file_offset, base)
               ? module
               : NULL;
}

static bool is_placed(const struct space *space, const struct region *region)
{
    for (size_t i = 0; i < space_count(space); i++)
        if (space_at(space, i)->module == region->module &&
            space_at(space, i)->base == region->base)
            return true;
    return false;
}

static int fork_space(struct program *program, struct process_view *process,
                      const struct region *region)
{
    const struct space *parent = program->spaces.items[process->space];
    uint64_t *known =
        table_insert(&program->space_forks, (uint64_t)process->space << 32 | space_count(parent),
                     region->base ^ region->module->identity);
    if (!known)
        return -ERROR_MEMORY;
    if (!*known) {
        struct space *space = NULL;
        int result = space_fork(parent, region->module, region->base, &space)
                         ?: vec_push(&program->spaces, space);
        if (result < 0) {
            space_destroy(space);
            return result;
        }
        *known = program->spaces.count - 1;
    }
    process->space = (uint32_t)*known;
    return 0;
}

static int place_module(struct program *program, struct process_view *process,
                        const struct region *region)
{
    int result = 0;
    if (space_conflicts(program->spaces.items[process->space], region->module, region->base))
        result = fork_space(program, process, region);
    struct space *space = program->spaces.items[process->space];
    if (result < 0 || is_placed(space, region))
        return result;
    return space_add_module(space, region->module, region->base, &region->scope);
}

static bool is_same_region(const struct region *a, const struct region *b)
{
    return a->module == b->module && a->base == b->base && !a->bytes == !b->bytes &&
           a->addresses.start == b->addresses.start && a->addresses.end == b->addresses.end &&
           a->is_guarded == b->is_guarded;
}

static int intern_region(struct program *program, struct region wanted, struct region **region)
{
    vec_each (known, &program->regions) {
        *region = *known;
        if (is_same_region(*known, &wanted))
            return 0;
    }
    int result = vec_reserve(&program->regions, program->regions.count + 1);
    if (result < 0 || !(*region = malloc(sizeof **region)))
        return fail_memory();
    wanted.id = program->regions.count;
    **region = wanted;
    program->regions.items[program->regions.count++] = *region;
    if (!wanted.module)
        return 0;
    bool is_executable = wanted.module == program->executable;
    result = scope_select(program->context->scope, wanted.module, is_executable, &(*region)->scope);
    result = result
                 ?: probe_set_add_planned(&program->probes, &program->context->plan, wanted.module,
                                          is_executable);
    return result
               ?: comparison_list_place(&program->context->comparisons, *region, &program->probes);
}

static bool page_is_changed(pid_t pid, uint64_t entry, uint64_t address, const uint8_t *file,
                            size_t size)
{
    uint8_t bytes[CHANNEL_UNIT];
    return pagemap_is_private(entry) &&
           (process_read(pid, address, bytes, size) != size || memcmp(bytes, file, size) != 0);
}

/* Cuts the region down to the pages around `address` that are as in the file. If that page is not,
 * it alone is left, and without `bytes`. */
static int keep_unchanged_pages(pid_t pid, uint64_t address, struct region *region)
{
    size_t page = getpagesize();
    const struct range whole = region->addresses;
    const uint8_t *file = region->bytes;
    int fd = process_open(pid, "pagemap", O_RDONLY), result = MIN(fd, 0);
    uint64_t entries[PAGEMAP_BATCH];
    for (uint64_t at = whole.start, i = 0; result == 0 && at < region->addresses.end;
         at += page, i++) {
        if (i % PAGEMAP_BATCH == 0)
            result =
                pagemap_read(fd, at, entries, MIN(PAGEMAP_BATCH, (whole.end - at - 1) / page + 1));
        if (result < 0 || !page_is_changed(pid, entries[i % PAGEMAP_BATCH], at,
                                           file + (at - whole.start), MIN(page, whole.end - at)))
            continue;
        if (at + page <= address) {
            region->addresses.start = at + page;
            region->bytes = file + (at + page - whole.start);
        } else if (at <= address) {
            region->addresses = (struct range){at, at + page};
            region->bytes = NULL;
        } else {
            region->addresses.end = at;
        }
    }
    if (fd >= 0)
        close(fd);
    return result;
}

/* The vDSO has no file, but does not change either. */
static int copy_code(struct program *program, pid_t pid, struct region *region)
{
    size_t size = region->addresses.end - region->addresses.start;
    uint8_t *copy = malloc(size);
    if (!copy || vec_push(&program->copies, copy) < 0) {
        free(copy);
        return fail_memory();
    }
    if (process_read(pid, region->addresses.start, copy, size) == size)
        region->bytes = copy;
    return 0;
}

static int find_fixed_code(struct program *program, pid_t pid, const struct mapping *mapping,
                           uint64_t address, struct region *region)
{
    if (!program->context->coverage || (mapping->protection & PROT_WRITE) || mapping->shared)
        return 0;
    if (strcmp(mapping->path, "[vdso]") == 0)
        return copy_code(program, pid, region);
    const struct module *module = region->module;
    if (!module || mapping->file_offset + (address - mapping->addresses.start) >= module->size)
        return 0;
    region->bytes = module->bytes + mapping->file_offset;
    region->addresses.end =
        MIN(region->addresses.end, region->addresses.start + module->size - mapping->file_offset);
    return keep_unchanged_pages(pid, address, region);
}

static bool is_of_kernel(const struct mapping *mapping)
{
    return strcmp(mapping->path, "[vdso]") == 0 || strcmp(mapping->path, "[vsyscall]") == 0;
}

/* For a module that has no file, `mapping` becomes what a mapping of its file would be. */
static int find_module(struct program *program, const struct process_view *process,
                       uint64_t address, struct mapping *mapping, struct region *region)
{
    struct program_context *context = program->context;
    int result = 0;
    region->module = open_module(program, process->pid, mapping, &region->base);
    const char *name = program->executable ? program->executable->path : "program";
    /* Such a file holds no code but that which unpacks it. */
    if (region->module && starter_is_packed_library(region->module))
        region->module = NULL;
    else if (region->module)
        result = unpacked_keep_deleted(&context->unpacked, context->modules, &region->module);
    else if (!is_of_kernel(mapping))
        result =
            unpacked_find(&context->unpacked, context->modules, process->pid, &process->mappings,
                          name, address, mapping, &region->module, &region->base);
    if (!region->module)
        region->base = 0;
    region->addresses = mapping->addresses;
    return result;
}

static int arm_probes(struct program *program, const struct region *region, struct range addresses,
                      pid_t pid)
{
    struct probe_set *set = &program->probes;
    bool is_translated = program->context->coverage != COVERAGE_NONE;
    int result = redirects_find(set, region->module, region->module == program->executable, false);
    result = result ?: redirects_add_probes(set, region->module);
    if (result == 0 && !is_translated)
        result = plant_probes(set, region, addresses, pid);
    return result ?: redirects_bind(set, region, addresses, pid, is_translated);
}

/* A wild jump must fault in hwcov's code too, which takes much of a 32-bit address space. Narrows
 * `addresses` to the function, if the program may call one there. */
static bool is_out_of_bounds(const struct program *program, uint64_t address,
                             struct range *addresses)
{
    vec_each (function, &program->cache.functions) {
        if (range_holds(*function, address)) {
            *addresses = *function;
            return false;
        }
    }
    vec_each (own, &program->agent_memory)
        if (range_holds(*own, address))
            return true;
    return false;
}

int program_resolve(struct program *program, struct process_view *process, uint64_t address,
                    struct resolution *resolution)
{
    const struct mapping *found = mappings_find(&process->mappings, address);
    struct mapping mapping = found ? *found : (struct mapping){0};
    if (program->translator && is_out_of_bounds(program, address, &mapping.addresses))
        found = NULL;
    *resolution = (struct resolution){found ? CODE_NOT_EXECUTABLE : CODE_UNMAPPED};
    if (!found || !(found->protection & PROT_EXEC))
        return 0;
    struct region wanted = {.isa = program->isa}, *region = NULL;
    int result = find_module(program, process, address, &mapping, &wanted);
    if (!program->executable && range_holds(mapping.addresses, program->entry))
        program->executable = wanted.module;
    result = result ?: find_fixed_code(program, process->pid, &mapping, address, &wanted);
    wanted.is_guarded = program->context->coverage && host_is_guarded(process->pid, address);
    struct range addresses = wanted.addresses;
    /* Code that is checked as it runs needs no bounds, so such regions stay few. */
    if (!wanted.bytes)
        wanted.addresses = (struct range){0};
    result = result ?: intern_region(program, wanted, &region);
    if (result == 0 && region->module)
        result = place_module(program, process, region);
    if (result == 0 && region->module)
        result = arm_probes(program, region, addresses, process->pid);
    if (result == 0)
        *resolution = (struct resolution){
            CODE_EXECUTABLE, {addresses, region->id}, !region->module && !is_of_kernel(found)};
    return result;
}

int program_apply_redirects(struct program *program, struct process_view *process)
{
    struct probe_set *set = &program->probes;
    const struct space *space = program->spaces.items[0];
    int result = 0;
    /* As with the loader, an export prevails over another library's local symbol. */
    for (int is_strict = 1; is_strict >= 0; is_strict--)
        vec_each (region, &program->regions)
            if (result == 0 && (*region)->module)
                result = redirects_find(set, (*region)->module,
                                        (*region)->module == program->executable, is_strict);
    vec_each (redirect, &set->redirects) {
        for (size_t i = 0; result == 0 && !redirect->is_armed && i < space_count(space); i++) {
            const struct placement *placement = space_at(space, i);
            uint64_t pc = placement->base + redirect->offset;
            if (placement->module == redirect->module && range_holds(placement->addresses, pc))
                result = program_resolve(program, process, pc, &(struct resolution){0});
        }
    }
    return result ?: redirects_rebind(set, space, process->pid);
}

uint64_t program_agent_size(const struct program *program)
{
    uint64_t size = 0;
    vec_each (range, &program->agent_memory)
        size += range->end - range->start;
    return size;
}
