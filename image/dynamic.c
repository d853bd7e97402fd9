#include "image/dynamic.h"

#include <string.h>

/* DT_GNU_HASH gives no count: the last symbol ends the chain of the highest bucket. */
static uint64_t count_from_gnu_hash(const struct module *module, uint64_t table)
{
    uint64_t bucket_count, first_hashed, filter_words, last = 0, value;
    elf_read(module, table, 4, &bucket_count);
    elf_read(module, table + 4, 4, &first_hashed);
    elf_read(module, table + 8, 4, &filter_words);
    uint64_t buckets = table + 16 + filter_words * module->private->word_size;
    for (uint64_t i = 0; i < bucket_count && elf_read(module, buckets + 4 * i, 4, &value); i++)
        last = MAX(last, value);
    if (last < first_hashed)
        return first_hashed;
    uint64_t chains = buckets + 4 * bucket_count;
    while (elf_read(module, chains + 4 * (last - first_hashed), 4, &value) && !(value & 1))
        last++;
    return last + 1;
}

static int note_highest_symbol(void *context, const struct relocation *relocation)
{
    uint64_t *count = context;
    *count = MAX(*count, relocation->symbol + 1ULL);
    return 0;
}

static size_t symbol_size(const struct module *module)
{
    return module->private->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct dynamic_symbols dynamic_symbols_of(const struct module *module)
{
    uint64_t table = elf_dynamic_offset(module, DT_SYMTAB), count = 0;
    uint64_t hash = elf_dynamic_offset(module, DT_HASH);
    uint64_t gnu_hash = elf_dynamic_offset(module, DT_GNU_HASH);
    if (hash)
        elf_read(module, hash + 4, 4, &count);
    else if (gnu_hash)
        count = count_from_gnu_hash(module, gnu_hash);
    /* With nothing to export, GNU ld writes an empty hash table that leaves out the imports. */
    if (count <= 1)
        dynamic_each_relocation(module, note_highest_symbol, &count);
    size_t available = 0;
    const uint8_t *entries = table ? module_bytes_at(module, table, &available) : NULL;
    return (struct dynamic_symbols){module, entries, MIN(count, available / symbol_size(module))};
}

const char *dynamic_symbol_at(const struct dynamic_symbols *symbols, size_t index, GElf_Sym *symbol)
{
    size_t size = symbol_size(symbols->module);
    if (size == sizeof *symbol) {
        memcpy(symbol, symbols->entries + index * size, sizeof *symbol);
    } else {
        Elf32_Sym narrow;
        memcpy(&narrow, symbols->entries + index * size, sizeof narrow);
        *symbol = (GElf_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                             narrow.st_shndx, narrow.st_value, narrow.st_size};
    }
    return elf_dynamic_string(symbols->module, symbol->st_name) ?: "";
}

static bool has_symbol(const struct module *module, const char *name, bool is_defined)
{
    struct dynamic_symbols symbols = dynamic_symbols_of(module);
    GElf_Sym symbol;
    for (size_t i = 0; i < symbols.count; i++)
        if (strcmp(dynamic_symbol_at(&symbols, i, &symbol), name) == 0 &&
            (symbol.st_shndx != SHN_UNDEF) == is_defined)
            return true;
    return false;
}

bool dynamic_imports(const struct module *module, const char *name)
{
    return has_symbol(module, name, false);
}

bool dynamic_exports(const struct module *module, const char *name)
{
    return has_symbol(module, name, true);
}

bool dynamic_is_library(const struct module *module)
{
    return !module->private->is_fixed && module->private->dynamic.end &&
           !(elf_dynamic_value(module, DT_FLAGS_1) & DF_1_PIE);
}

static enum relocation_kind kind_of(enum isa isa, uint32_t type)
{
    /* In the order of enum relocation_kind. */
    static const uint32_t types[][RELOCATION_OTHER] = {
        [ISA_X86_64] = {R_X86_64_RELATIVE, R_X86_64_IRELATIVE, R_X86_64_JUMP_SLOT,
                        R_X86_64_GLOB_DAT, R_X86_64_64},
        [ISA_X86_32] = {R_386_RELATIVE, R_386_IRELATIVE, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_32},
        [ISA_A64] = {R_AARCH64_RELATIVE, R_AARCH64_IRELATIVE, R_AARCH64_JUMP_SLOT,
                     R_AARCH64_GLOB_DAT, R_AARCH64_ABS64},
    };
    enum relocation_kind kind = 0;
    while (kind < RELOCATION_OTHER && types[isa][kind] != type)
        kind++;
    return kind;
}

struct walk {
    const struct module *module;
    unsigned word;
    relocation_visitor visit;
    void *context;
    enum relocation_kind last_kind;
};

/* For a relocation whose addend lies at its place. */
static int visit_in_place(const struct walk *walk, struct relocation relocation)
{
    elf_read(walk->module, relocation.place, walk->word, &relocation.target);
    relocation.target -= walk->module->link_base;
    return walk->visit(walk->context, &relocation);
}

static int visit_entry(const struct walk *walk, uint64_t at, bool has_addend)
{
    const struct module *module = walk->module;
    uint64_t address, info, addend;
    elf_read(module, at, walk->word, &address);
    elf_read(module, at + walk->word, walk->word, &info);
    bool is_wide = walk->word == 8;
    struct relocation relocation = {
        .place = address - module->link_base,
        .symbol = is_wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info),
    };
    uint32_t type = is_wide ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
    relocation.kind = kind_of(module->isa, type);
    if (!type || relocation.kind > walk->last_kind)
        return 0;
    if (!has_addend || relocation.kind == RELOCATION_LAZY)
        return visit_in_place(walk, relocation);
    elf_read(module, at + 2 * walk->word, walk->word, &addend);
    relocation.target = addend - module->link_base;
    return walk->visit(walk->context, &relocation);
}

static int visit_table(const struct walk *walk, uint64_t tag, uint64_t size_tag, bool has_addend)
{
    struct range table = elf_dynamic_range(walk->module, tag, size_tag);
    uint64_t step = walk->word * (has_addend ? 3 : 2);
    int result = 0;
    for (uint64_t at = table.start; result == 0 && table.end - at >= step; at += step)
        result = visit_entry(walk, at, has_addend);
    return result;
}

/* An even entry is a place; an odd one is a bitmap of the words that follow. */
static int visit_packed(const struct walk *walk)
{
    struct range table = elf_dynamic_range(walk->module, DT_RELR, DT_RELRSZ);
    uint64_t word = walk->word, next = 0, entry;
    int result = 0;
    for (uint64_t at = table.start; result == 0 && table.end - at >= word; at += word) {
        elf_read(walk->module, at, word, &entry);
        bool is_bitmap = entry & 1;
        uint64_t place = is_bitmap ? next : entry - walk->module->link_base;
        next = place + word * (is_bitmap ? 8 * word - 1 : 1);
        for (uint64_t bits = is_bitmap ? entry >> 1 : 1; result == 0 && bits; bits &= bits - 1)
            result =
                visit_in_place(walk, (struct relocation){RELOCATION_POINTER,
                                                         place + word * __builtin_ctzll(bits)});
    }
    return result;
}

static int visit_all(const struct module *module, relocation_visitor visit, void *context,
                     enum relocation_kind last_kind)
{
    struct walk walk = {module, module->private->word_size, visit, context, last_kind};
    bool plt_has_addends = elf_dynamic_value(module, DT_PLTREL) == DT_RELA;
    int result = visit_table(&walk, DT_RELA, DT_RELASZ, true);
    result = result ?: visit_table(&walk, DT_REL, DT_RELSZ, false);
    result = result ?: visit_table(&walk, DT_JMPREL, DT_PLTRELSZ, plt_has_addends);
    return result ?: visit_packed(&walk);
}

int dynamic_each_relocation(const struct module *module, relocation_visitor visit, void *context)
{
    return visit_all(module, visit, context, RELOCATION_SYMBOL);
}

int dynamic_each_binding(const struct module *module, relocation_visitor visit, void *context)
{
    return visit_all(module, visit, context, RELOCATION_OTHER);
}
