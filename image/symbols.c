#include "image/symbols.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "arch/instruction.h"
#include "base/error.h"
#include "base/search.h"
#include "base/table.h"
#include "base/text.h"
#include "image/debug_file.h"
#include "image/demangle.h"
#include "image/dynamic.h"
#include "image/go_table.h"
#include "image/zstd_sections.h"

/* Which of two symbols a name means, the best first. */
enum rank {
    RANK_GLOBAL,
    RANK_OLD_VERSION,
    RANK_LOCAL,
};

enum {
    VERSION_HIDDEN = 0x8000,
    MAX_ALIASES = 64, /* symbols that lie between an offset and the start of its function */
};

struct entry {
    struct symbol symbol;
    enum rank rank;
};

struct symbols {
    VEC(struct entry) entries; /* by offset, with the best name for each last */
    text_list copies;          /* names that had a version */
    struct table imports;      /* from the offset of a GOT slot to the index of a dynamic symbol */
    struct dynamic_symbols dynamic;
    struct debug_file debug;
    /* A copy of the file with the DWARF, if libdw needs one. */
    struct {
        bool was_tried;
        int fd;
        char path[sizeof "/proc/self/fd/2147483647"]; /* or empty */
    } expanded;
};

void symbols_destroy(struct symbols *symbols)
{
    if (!symbols)
        return;
    text_list_free(&symbols->copies);
    vec_finish(&symbols->entries);
    table_finish(&symbols->imports);
    debug_file_finish(&symbols->debug);
    if (symbols->expanded.path[0])
        close(symbols->expanded.fd);
    free(symbols);
}

static int add_symbol(struct symbols *symbols, const char *name, const GElf_Sym *raw, bool is_old)
{
    int type = GELF_ST_TYPE(raw->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    bool is_label = type == STT_NOTYPE && name[0] != '$'; /* $x and $d mark Arm code and data */
    if (!*name || raw->st_shndx == SHN_UNDEF || raw->st_shndx == SHN_ABS ||
        !(is_function || is_label || type == STT_OBJECT))
        return 0;
    const char *version = strchr(name + 1, '@');
    if (version) {
        char *copy = strndup(name, version - name);
        if (text_list_adopt(&symbols->copies, copy) < 0)
            return -ERROR_MEMORY;
        name = copy;
        is_old = version[1] != '@';
    }
    struct entry entry = {
        {name, raw->st_value - symbols->dynamic.module->link_base, raw->st_size, is_function,
         type == STT_GNU_IFUNC},
        is_old ? RANK_OLD_VERSION : RANK_GLOBAL,
    };
    if (GELF_ST_BIND(raw->st_info) == STB_LOCAL)
        entry.rank = RANK_LOCAL;
    return vec_push(&symbols->entries, entry);
}

static int add_dynamic_symbols(struct symbols *symbols)
{
    const struct module *module = symbols->dynamic.module;
    uint64_t versions = elf_dynamic_offset(module, DT_VERSYM), version = 0;
    int result = 0;
    for (size_t i = 0; result == 0 && i < symbols->dynamic.count; i++) {
        GElf_Sym raw;
        const char *name = dynamic_symbol_at(&symbols->dynamic, i, &raw);
        if (versions)
            elf_read(module, versions + 2 * i, 2, &version);
        result = add_symbol(symbols, name, &raw, version & VERSION_HIDDEN);
    }
    return result;
}

/* 1 if the file has a symbol table. */
static int add_symbol_table(struct symbols *symbols, Elf *elf)
{
    GElf_Shdr header;
    Elf_Scn *section = NULL;
    while (elf && (section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
            break;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym raw;
    int result = 0;
    for (int i = 0; data && result == 0 && gelf_getsym(data, i, &raw); i++)
        result =
            add_symbol(symbols, elf_strptr(elf, header.sh_link, raw.st_name) ?: "", &raw, false);
    return result ?: data != NULL;
}

static int add_go_function(void *context, UNUSED const struct module *module, struct range offsets,
                           const char *name)
{
    struct symbols *symbols = context;
    if (!*name || offsets.end <= offsets.start)
        return 0;
    struct entry entry = {{name, offsets.start, offsets.end - offsets.start, true}, RANK_LOCAL};
    return vec_push(&symbols->entries, entry);
}

static int add_import(void *context, const struct relocation *relocation)
{
    struct symbols *symbols = context;
    if (!relocation->symbol || relocation->symbol >= symbols->dynamic.count)
        return 0;
    return table_set(&symbols->imports, relocation->place, 0, relocation->symbol);
}

/* Of aliases, users know the exported one with the fewest leading underscores. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = COMPARE(a->symbol.offset, b->symbol.offset) ?: COMPARE(b->rank, a->rank);
    order = order ?: COMPARE(strspn(b->symbol.name, "_"), strspn(a->symbol.name, "_"));
    order = order ?: COMPARE(strlen(b->symbol.name), strlen(a->symbol.name));
    return order ?: strcmp(b->symbol.name, a->symbol.name);
}

static int load(struct symbols *symbols, const struct module *module)
{
    symbols->dynamic = dynamic_symbols_of(module);
    int result = add_dynamic_symbols(symbols) ?: add_symbol_table(symbols, module->private->elf);
    debug_file_init(&symbols->debug, module);
    if (result == 0)
        result = add_symbol_table(symbols, symbols->debug.elf);
    if (result == 0)
        result = go_table_each(module, add_go_function, symbols);
    vec_sort(&symbols->entries, compare_entries);
    return result < 0 ? result : dynamic_each_relocation(module, add_import, symbols);
}

/* Loads them on first use. NULL if memory ran out. */
static const struct symbols *symbols_of(const struct module *module)
{
    struct module_private *private = module->private;
    pthread_mutex_lock(&private->lock);
    if (!private->symbols) {
        struct symbols *made = calloc(1, sizeof *made);
        if (made && load(made, module) == 0)
        private->symbols = made;
        else symbols_destroy(made);
    }
    const struct symbols *symbols = private->symbols;
    pthread_mutex_unlock(&private->lock);
    return symbols;
}

struct match {
    const struct entry *best, *rival; /* the rival is as good, but lies elsewhere */
};

static bool is_spelled(const char *name, const char *written)
{
    return strcmp(name, written) == 0;
}

static struct match find_match(const struct symbols *symbols, const char *written,
                               bool (*matches)(const char *name, const char *written))
{
    struct match match = {0};
    vec_each (entry, &symbols->entries) {
        if (!matches(entry->symbol.name, written))
            continue;
        if (!match.best || entry->rank < match.best->rank)
            match = (struct match){entry};
        else if (entry->rank == match.best->rank &&
                 entry->symbol.offset != match.best->symbol.offset)
            match.rival = entry;
    }
    return match;
}

const struct symbol *symbols_find(const struct module *module, const char *name)
{
    const struct symbols *symbols = symbols_of(module);
    const struct entry *entry = symbols ? find_match(symbols, name, is_spelled).best : NULL;
    return entry ? &entry->symbol : NULL;
}

int symbols_look_up(const struct module *module, const char *name, const struct symbol **symbol)
{
    const struct symbols *symbols = symbols_of(module);
    if (!symbols)
        return fail_memory();
    struct match match = find_match(symbols, name, is_spelled);
    if (!match.best)
        match = find_match(symbols, name, demangle_matches);
    *symbol = match.best ? &match.best->symbol : NULL;
    if (!match.best || !match.rival)
        return match.best != NULL;
    const struct symbol *rival = &match.rival->symbol;
    char *first = symbols_demangle((*symbol)->name), *second = symbols_demangle(rival->name);
    error_set("'%s' is ambiguous: it fits %s at %s+%#" PRIx64 " and %s at %s+%#" PRIx64
              "; give the full name or the offset",
              name, first ?: name, module->name, (*symbol)->offset, second ?: name, module->name,
              rival->offset);
    free(first);
    free(second);
    return -ERROR_USAGE;
}

static const struct symbol *find_holder(const struct module *module, uint64_t offset,
                                        bool is_function)
{
    const struct symbols *symbols = symbols_of(module);
    if (!symbols)
        return NULL;
    size_t low = vec_partition(&symbols->entries, entry, entry->symbol.offset <= offset);
    for (size_t passed = 0; passed < MIN(low, MAX_ALIASES); passed++) {
        const struct symbol *symbol = &symbols->entries.items[low - 1 - passed].symbol;
        if (symbol->is_function == is_function && offset - symbol->offset < MAX(symbol->size, 1))
            return symbol;
    }
    return NULL;
}

const struct symbol *symbols_at(const struct module *module, uint64_t offset)
{
    return find_holder(module, offset, true);
}

const struct symbol *symbols_object_at(const struct module *module, uint64_t offset)
{
    return find_holder(module, offset, false);
}

bool symbols_is_resolver(const struct module *module, uint64_t offset)
{
    const struct symbols *symbols = symbols_of(module);
    if (!symbols)
        return false;
    size_t i = vec_partition(&symbols->entries, entry, entry->symbol.offset < offset);
    for (; i < symbols->entries.count && symbols->entries.items[i].symbol.offset == offset; i++)
        if (symbols->entries.items[i].symbol.is_resolver)
            return true;
    return false;
}

const struct symbol *symbols_nth(const struct module *module, size_t index)
{
    const struct symbols *symbols = symbols_of(module);
    return symbols && index < symbols->entries.count ? &symbols->entries.items[index].symbol : NULL;
}

static void expand_debug_sections(struct symbols *symbols, const struct module *module)
{
    symbols->expanded.was_tried = true;
    int result =
        zstd_sections_expand(symbols->debug.elf ?: module->private->elf, &symbols->expanded.fd);
    if (result < 0)
        log_warning("cannot expand the debug sections of %s, so its lines are missing: %s",
                    module->path, error_message());
    if (result > 0)
        snprintf(symbols->expanded.path, sizeof symbols->expanded.path, "/proc/self/fd/%d",
                 symbols->expanded.fd);
}

const char *symbols_debug_path(const struct module *module)
{
    if (!symbols_of(module))
        return NULL;
    struct symbols *symbols = module->private->symbols;
    pthread_mutex_lock(&module->private->lock);
    if (!symbols->expanded.was_tried)
        expand_debug_sections(symbols, module);
    pthread_mutex_unlock(&module->private->lock);
    return symbols->expanded.path[0] ? symbols->expanded.path : symbols->debug.path;
}

const char *symbols_import_at(const struct module *module, uint64_t offset)
{
    const struct symbols *symbols = symbols_of(module);
    size_t available;
    const uint8_t *bytes = module_bytes_at(module, offset, &available);
    if (!symbols || !bytes)
        return NULL;
    const uint64_t *index = table_find(&symbols->imports, offset, 0);
    uint64_t slot;
    if (!index && module_is_code(module, offset) &&
        insn_find_stub_slot(module->isa, bytes, available, module->link_base + offset, module->got,
                            &slot))
        index = table_find(&symbols->imports, slot - module->link_base, 0);
    GElf_Sym raw;
    return index ? dynamic_symbol_at(&symbols->dynamic, *index, &raw) : NULL;
}
