#include "forkserver/process/loader.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/probing.h"
#include "base/text.h"
#include "image/dynamic.h"
#include "image/symbols.h"

#define PURPOSE "map a program or a shared object"

static int map(struct tracee *tracee, struct range addresses, int protection, int flags,
               uint64_t fd, uint64_t offset, uint64_t *mapped)
{
    const uint64_t arguments[6] = {
        addresses.start, addresses.end - addresses.start, protection, MAP_PRIVATE | flags, fd,
        offset};
    return tracee_syscall(tracee, PURPOSE, SYS_mmap, arguments, mapped);
}

static int map_segment(struct tracee *tracee, const struct module_segment *segment, uint64_t base,
                       uint64_t fd)
{
    static const uint8_t zeros[CHANNEL_UNIT];
    uint64_t page = getpagesize(), start = base + segment->offsets.start, mapped;
    uint64_t end = start + segment->file_size, last = base + segment->offsets.end;
    struct range pages = {ALIGN_DOWN(start, page), ALIGN_UP(end, page)};
    int protection = PROT_READ | (segment->flags & PF_W ? PROT_WRITE : 0) |
                     (segment->flags & PF_X ? PROT_EXEC : 0);
    int result = 0;
    if (last > pages.end || !segment->file_size)
        result = map(tracee, (struct range){pages.start, ALIGN_UP(last, page)}, protection,
                     MAP_FIXED | MAP_ANONYMOUS, -1, 0, &mapped);
    if (result < 0 || !segment->file_size)
        return result;
    result = map(tracee, pages, protection, MAP_FIXED, fd, ALIGN_DOWN(segment->file_offset, page),
                 &mapped);
    if (result == 0 && last > end && pages.end > end)
        result = process_patch(tracee->tid, end, zeros, pages.end - end);
    return result;
}

int loader_map(struct tracee *tracee, const struct module *module, uint64_t *base)
{
    size_t size = strlen(module->path) + 1;
    uint64_t fd, path = *cpu_sp(&tracee->cpu) - CPU_RED_ZONE - size;
    int flags = MAP_ANONYMOUS | (module->private->is_fixed ? MAP_FIXED_NOREPLACE : 0);
    int result =
        map(tracee, (struct range){*base, *base + module->extent}, PROT_NONE, flags, -1, 0, base);
    result = result ?: process_write(tracee->tid, path, module->path, size);
    result = result
                 ?: tracee_syscall(tracee, PURPOSE, SYS_openat,
                                   (const uint64_t[6]){AT_FDCWD, path, O_RDONLY | O_CLOEXEC}, &fd);
    if (result < 0)
        return result;
    vec_each (segment, &module->segments)
        if (result == 0 && segment->offsets.start < segment->offsets.end)
            result = map_segment(tracee, segment, *base, fd);
    return result ?: tracee_syscall(tracee, PURPOSE, SYS_close, (const uint64_t[6]){fd}, &fd);
}

struct linking {
    struct program *program;
    pid_t pid;
    uint64_t base;
    struct dynamic_symbols symbols;
    const struct provider *provider; /* in place of the program; or NULL */
};

static int match_resolver(void *context, const struct relocation *relocation)
{
    struct relocation *wanted = context;
    if (relocation->kind != RELOCATION_RESOLVER || relocation->target != wanted->target)
        return 0;
    wanted->place = relocation->place;
    return 1;
}

/* Where a static program stores what an IFUNC's resolver gives, or 0. */
static uint64_t find_resolved_slot(const struct module *module, uint64_t resolver)
{
    struct relocation wanted = {.target = resolver};
    if (dynamic_each_relocation(module, match_resolver, &wanted) > 0)
        return wanted.place;
    /* A 32-bit relocation has its addend in the slot. */
    bool is_narrow = module->isa == ISA_X86_32;
    const struct symbol *start =
        symbols_find(module, is_narrow ? "__rel_iplt_start" : "__rela_iplt_start");
    const struct symbol *end =
        symbols_find(module, is_narrow ? "__rel_iplt_end" : "__rela_iplt_end");
    uint64_t word = isa_word_size(module->isa), place, addend;
    for (uint64_t at = start ? start->offset : 0;
         start && end && at < end->offset && elf_read(module, at, word, &place);
         at += is_narrow ? sizeof(Elf32_Rel) : sizeof(Elf64_Rela)) {
        place -= module->link_base;
        if (elf_read(module, is_narrow ? place : at + offsetof(Elf64_Rela, r_addend), word,
                     &addend) &&
            addend - module->link_base == resolver)
            return place;
    }
    return 0;
}

/* The program has not called its resolvers yet, so an IFUNC is reached through its own slot. */
static int find_import(const struct linking *linking, const char *name, uint64_t *address)
{
    struct program *program = linking->program;
    const struct space *space = program->spaces.items[0];
    *address = 0;
    for (size_t i = 0; i < space_count(space); i++) {
        const struct placement *placement = space_at(space, i);
        const struct module *module = placement->module;
        const struct symbol *symbol =
            module && strcmp(module->path, "[vdso]") != 0 ? symbols_find(module, name) : NULL;
        if (!symbol)
            continue;
        if (!symbol->is_resolver) {
            *address = placement->base + symbol->offset;
            return 0;
        }
        uint64_t slot = find_resolved_slot(module, symbol->offset);
        struct code_area *area = program->cache.areas;
        if (!slot)
            continue;
        *address = area->hot.address;
        probing_emit_slot_jump(&area->hot, placement->base + slot);
        return code_cache_publish_functions(&program->cache, *address);
    }
    return 0;
}

static int find_provided(const struct linking *linking, const char *name, bool is_weak,
                         uint64_t *address)
{
    const struct provider *provider = linking->provider;
    char *wanted = text_format("%s%s", provider->prefix, name);
    if (!wanted)
        return -ERROR_MEMORY;
    const struct symbol *symbol = symbols_find(provider->module, wanted);
    free(wanted);
    *address = symbol ? provider->base + symbol->offset : 0;
    return symbol || is_weak
               ? 0
               : fail(ERROR_INPUT,
                      "%s uses %s, which 64-bit code does not get in a 32-bit program; do without "
                      "it, or build with -m32",
                      linking->symbols.module->name, name);
}

static int find_symbol(const struct linking *linking, uint32_t index, uint64_t *address)
{
    const struct module *module = linking->symbols.module;
    if (index >= linking->symbols.count)
        return fail(ERROR_INPUT, "%s has a damaged relocation; build it again", module->path);
    GElf_Sym symbol;
    const char *name = dynamic_symbol_at(&linking->symbols, index, &symbol);
    *address = linking->base + symbol.st_value - module->link_base;
    if (symbol.st_shndx != SHN_UNDEF)
        return 0;
    bool is_weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK;
    if (linking->provider)
        return find_provided(linking, name, is_weak, address);
    int result = find_import(linking, name, address);
    if (result == 0 && !*address && !is_weak)
        return fail(ERROR_INPUT,
                    "%s uses %s, and %s is static and names no such symbol; define it in %s, or do "
                    "without it",
                    module->name, name, linking->program->executable->name, module->name);
    return result;
}

static int relocate(void *context, const struct relocation *relocation)
{
    const struct linking *linking = context;
    const struct module *module = linking->symbols.module;
    if (relocation->kind == RELOCATION_OTHER || relocation->kind == RELOCATION_RESOLVER ||
        relocation->place >= module->extent)
        return fail(ERROR_UNSUPPORTED,
                    "%s has thread-local data or IFUNCs of its own, which a static program cannot "
                    "load; build it without them",
                    module->name);
    uint64_t value = linking->base + relocation->target;
    int result = relocation->kind == RELOCATION_POINTER
                     ? 0
                     : find_symbol(linking, relocation->symbol, &value);
    if (relocation->kind == RELOCATION_ABSOLUTE)
        value += relocation->target + module->link_base;
    return result
               ?: process_patch(linking->pid, linking->base + relocation->place, &value,
                                isa_word_size(module->isa));
}

int loader_link(struct program *program, pid_t pid, const struct module *module, uint64_t base)
{
    struct linking linking = {program, pid, base, dynamic_symbols_of(module)};
    return dynamic_each_binding(module, relocate, &linking);
}

int loader_link_to(const struct provider *provider, pid_t pid, const struct module *module,
                   uint64_t base)
{
    struct linking linking = {NULL, pid, base, dynamic_symbols_of(module), provider};
    return dynamic_each_binding(module, relocate, &linking);
}
