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
    const struct module *module; /* once it is saved */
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

/* The headers lie just below the code, and the file is laid out as memory is. */
static int write_elf(const struct dumps *dumps, const struct dump *dump, const char *path)
{
    uint64_t base = ALIGN_DOWN(dump->addresses.start, PAGE) - header_size(dump);
    uint8_t *file = calloc(dump->addresses.end - base, 1);
    if (!file)
        return fail_memory();
    *(Elf64_Ehdr *)file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = dumps->trace->isa == ISA_A64 ? EM_AARCH64 : EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof(Elf64_Ehdr),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = dump->part_count + 1,
    };
    Elf64_Phdr *segment = (Elf64_Phdr *)(file + sizeof(Elf64_Ehdr));
    *segment++ =
        (Elf64_Phdr){PT_LOAD, PF_R, 0, base, base, header_size(dump), header_size(dump), PAGE};
    for (const struct range *part = dump->parts; part < dump->parts + dump->part_count; part++) {
        uint64_t offset = part->start - base, size = part->end - part->start;
        *segment++ =
            (Elf64_Phdr){PT_LOAD, PF_R | PF_X, offset, part->start, part->start, size, size, PAGE};
        space_read(dumps->trace->space, part->start, file + offset, size);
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

/* Moves an end that lies in a flat dump to that dump's module. */
static int adopt_end(struct dumps *dumps, struct edge_end *end)
{
    if (end->module || !range_list_holds(&dumps->parts, end->address))
        return 0;
    struct dump *dump = dumps->groups.items;
    while (!range_holds(dump->addresses, end->address))
        dump++;
    if (dump->addresses.start < header_size(dump) ||
        dump->addresses.end - dump->addresses.start > MAX_EXTENT) {
        log_warning_once("the reports leave out the dump at %#" PRIx64 ": it is over 1 GiB, or has "
                         "no room below it for an ELF header",
                         dump->addresses.start);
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
