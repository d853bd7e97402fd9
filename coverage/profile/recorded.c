#include "coverage/profile/recorded.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "coverage/profile/tally.h"

#define PAGE ((uint64_t)4096)
/* Dumps that are closer than this are taken for parts of one file. */
#define MAX_GAP (16 * MIB)
#define MAX_EXTENT GIB

enum {
    MAX_SEGMENTS = 4096
};

struct dump {
    struct range addresses;
    const struct range *parts;
    size_t part_count;
    size_t edge_ends[ISA_A64 + 1]; /* how many lie in it, by the set that their branch ran in */
    const struct module *module;   /* once it is saved */
};

struct dumps {
    const struct recorded_trace *trace;
    const char *folder;
    struct module_store *store;
    range_list parts;
    VEC(struct dump) groups;
};

static int group_dumps(struct dumps *dumps)
{
    int result = 0;
    for (size_t i = 0; i < space_count(dumps->trace->space) && result == 0; i++) {
        const struct placement *placement = space_at(dumps->trace->space, i);
        if (!placement->module)
            result = vec_push(&dumps->parts, placement->addresses);
    }
    range_list_normalize(&dumps->parts);
    vec_each (part, &dumps->parts) {
        struct dump *last =
            dumps->groups.count ? &dumps->groups.items[dumps->groups.count - 1] : NULL;
        if (last && part->start - last->addresses.end < MAX_GAP &&
            part->end - last->addresses.start < MAX_EXTENT && last->part_count < MAX_SEGMENTS) {
            last->addresses.end = part->end;
            last->part_count++;
        } else {
            result = result ?: vec_push(&dumps->groups, (struct dump){*part, part, 1});
        }
    }
    return result;
}

static uint64_t header_size(const struct dump *dump)
{
    return ALIGN_UP(sizeof(Elf64_Ehdr) + (dump->part_count + 1) * sizeof(Elf64_Phdr), PAGE);
}

/* A file has one set, so a dump that ran in several gets the most frequent. */
static enum isa isa_of(const struct dump *dump)
{
    enum isa best = 0;
    for (enum isa isa = 0; isa < COUNT_OF(dump->edge_ends); isa++)
        if (dump->edge_ends[isa] > dump->edge_ends[best])
            best = isa;
    return best;
}

static void put_header(uint8_t *file, enum isa isa, size_t segment_count)
{
#define HEADER(bits, machine)                                                                     \
    (Elf##bits##_Ehdr)                                                                            \
    {                                                                                             \
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##bits, ELFDATA2LSB, EV_CURRENT}, \
        .e_type = ET_EXEC, .e_machine = (machine), .e_version = EV_CURRENT,                       \
        .e_phoff = sizeof(Elf##bits##_Ehdr), .e_ehsize = sizeof(Elf##bits##_Ehdr),                \
        .e_phentsize = sizeof(Elf##bits##_Phdr), .e_phnum = segment_count                         \
    }
    if (isa == ISA_X86_32)
        *(Elf32_Ehdr *)file = HEADER(32, EM_386);
    else
        *(Elf64_Ehdr *)file = HEADER(64, isa == ISA_A64 ? EM_AARCH64 : EM_X86_64);
#undef HEADER
}

static void put_segment(uint8_t *file, size_t index, struct range addresses, uint64_t offset,
                        unsigned flags)
{
    uint64_t start = addresses.start, size = addresses.end - start;
    if (file[EI_CLASS] == ELFCLASS32)
        ((Elf32_Phdr *)(file + sizeof(Elf32_Ehdr)))[index] =
            (Elf32_Phdr){PT_LOAD, offset, start, start, size, size, flags, PAGE};
    else
        ((Elf64_Phdr *)(file + sizeof(Elf64_Ehdr)))[index] =
            (Elf64_Phdr){PT_LOAD, flags, offset, start, start, size, size, PAGE};
}

/* The headers lie just below the code, and the file is laid out as memory is. */
static int write_elf(const struct dumps *dumps, const struct dump *dump, const char *path)
{
    uint64_t base = ALIGN_DOWN(dump->addresses.start, PAGE) - header_size(dump);
    uint8_t *file = calloc(dump->addresses.end - base, 1);
    if (!file)
        return fail_memory();
    put_header(file, isa_of(dump), dump->part_count + 1);
    put_segment(file, 0, (struct range){base, base + header_size(dump)}, 0, PF_R);
    for (size_t i = 0; i < dump->part_count; i++) {
        struct range part = dump->parts[i];
        put_segment(file, i + 1, part, part.start - base, PF_R | PF_X);
        space_read(dumps->trace->space, part.start, file + (part.start - base),
                   part.end - part.start);
    }
    int result = file_write(path, file, dump->addresses.end - base);
    free(file);
    return result;
}

static int save_dump(struct dumps *dumps, struct dump *dump)
{
    char *path = text_format("%s/dump-%" PRIx64 ".elf", dumps->folder, dump->addresses.start);
    int result = path ? write_elf(dumps, dump, path) : -ERROR_MEMORY;
    result = result ?: module_store_open(dumps->store, path, &dump->module);
    free(path);
    return result;
}

/* NULL unless the end lies in a flat dump. */
static struct dump *dump_of(const struct dumps *dumps, const struct edge_end *end)
{
    if (end->module || !range_list_holds(&dumps->parts, end->address))
        return NULL;
    struct dump *dump = dumps->groups.items;
    while (!range_holds(dump->addresses, end->address))
        dump++;
    return dump;
}

static void count_edge_ends(struct dumps *dumps)
{
    vec_each (edge, &dumps->trace->edges->edges) {
        struct dump *from = dump_of(dumps, &edge->from), *to = dump_of(dumps, &edge->to);
        if (from)
            from->edge_ends[edge->isa]++;
        if (to)
            to->edge_ends[edge->isa]++;
    }
}

/* Why no ELF file can stand for the dump, or NULL. */
static const char *find_obstacle(const struct dump *dump)
{
    if (dump->addresses.start < header_size(dump))
        return "it has no room below it for an ELF header";
    if (dump->addresses.end - dump->addresses.start > MAX_EXTENT)
        return "it is over 1 GiB";
    if (isa_of(dump) == ISA_X86_16)
        return "it is 16-bit code";
    if (isa_of(dump) == ISA_X86_32 && dump->addresses.end - 1 > UINT32_MAX)
        return "it is 32-bit code, and ends above 4 GiB";
    return NULL;
}

/* Moves an end that lies in a flat dump to that dump's module. */
static int adopt_end(struct dumps *dumps, struct edge_end *end)
{
    struct dump *dump = dump_of(dumps, end);
    if (!dump)
        return 0;
    const char *obstacle = find_obstacle(dump);
    if (obstacle) {
        log_warning_once("the reports leave out the dump at %#" PRIx64 ": %s",
                         dump->addresses.start, obstacle);
        return 0;
    }
    int result = dump->module ? 0 : save_dump(dumps, dump);
    if (result == 0)
        *end =
            (struct edge_end){end->address, dump->module, end->address - dump->module->link_base};
    return result;
}

static int adopt_edges(struct dumps *dumps, struct edge_set *adopted)
{
    int result = module_store_create(&dumps->store) ?: group_dumps(dumps);
    if (result == 0)
        count_edge_ends(dumps);
    vec_each (original, &dumps->trace->edges->edges) {
        struct edge edge = *original;
        result = result ?: adopt_end(dumps, &edge.from);
        result = result ?: adopt_end(dumps, &edge.to);
        result = result ?: edge_set_add(adopted, &edge);
    }
    return result;
}

int profile_recorded(struct profile *profile, const struct recorded_trace *trace,
                     const char *folder)
{
    struct dumps dumps = {trace, folder};
    struct edge_set edges = {0};
    struct tally *tally = NULL;
    struct profile part = {0};
    int result = adopt_edges(&dumps, &edges);
    result = result ?: tally_create(NULL, &tally);
    result = result ?: tally_add_space(tally, trace->space);
    result = result ?: tally_add_run(tally, &(struct tally_run){.edges = &edges});
    result = result ?: tally_take_profile(tally, &part);
    result = result ?: profile_merge(profile, &part, 1);
    profile->totals.gaps = trace->gaps;
    profile_finish(&part);
    tally_destroy(tally);
    edge_set_finish(&edges);
    vec_finish(&dumps.parts);
    vec_finish(&dumps.groups);
    module_store_destroy(dumps.store);
    return result;
}
