/* Leads from what the loader reads. Stripping leaves all of it in place. */
#include "image/discovery.h"
#include "image/dynamic.h"

static const uint64_t array_tags[][2] = {
    {DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ},
    {DT_INIT_ARRAY, DT_INIT_ARRAYSZ},
    {DT_FINI_ARRAY, DT_FINI_ARRAYSZ},
};

struct gathering {
    struct discovery *discovery;
    struct range arrays[COUNT_OF(array_tags)]; /* of constructors and destructors */
};

static int add_relocation(void *context, const struct relocation *relocation)
{
    struct gathering *gathering = context;
    if (relocation->kind == RELOCATION_SYMBOL)
        return 0;
    if (relocation->kind == RELOCATION_LAZY)
        return discovery_add_lead(gathering->discovery, LEAD_RESUME, relocation->target, 0);
    bool is_called = relocation->kind == RELOCATION_RESOLVER;
    for (size_t i = 0; i < COUNT_OF(gathering->arrays); i++)
        is_called |= range_holds(gathering->arrays[i], relocation->place);
    return is_called
               ? discovery_add_entry(gathering->discovery, relocation->target)
               : discovery_add_lead(gathering->discovery, LEAD_POINTER, relocation->target, 0);
}

static int add_loader_calls(struct discovery *discovery)
{
    const struct module *module = discovery->module;
    struct gathering gathering = {discovery};
    unsigned word = module->private->word_size;
    int result = discovery_add_entry(discovery, module->entry);
    result = result ?: discovery_add_entry(discovery, elf_dynamic_offset(module, DT_INIT));
    result = result ?: discovery_add_entry(discovery, elf_dynamic_offset(module, DT_FINI));
    for (size_t i = 0; i < COUNT_OF(array_tags); i++) {
        struct range array = elf_dynamic_range(module, array_tags[i][0], array_tags[i][1]);
        uint64_t address;
        gathering.arrays[i] = array;
        for (uint64_t at = array.start; result == 0 && at < array.end; at += word)
            if (elf_read(module, at, word, &address))
                result = discovery_add_entry(discovery, address - module->link_base);
    }
    return result ?: dynamic_each_relocation(module, add_relocation, &gathering);
}

static int add_exports(struct discovery *discovery)
{
    struct dynamic_symbols symbols = dynamic_symbols_of(discovery->module);
    int result = 0;
    for (size_t i = 0; result == 0 && i < symbols.count; i++) {
        GElf_Sym symbol;
        dynamic_symbol_at(&symbols, i, &symbol);
        uint64_t offset = symbol.st_value - discovery->module->link_base;
        int type = GELF_ST_TYPE(symbol.st_info);
        if (type == STT_FUNC || type == STT_GNU_IFUNC)
            result = discovery_add_entry(discovery, offset);
        else if (type == STT_OBJECT && range_holds(discovery->sweep->code, offset))
            discovery_mark(discovery, MARK_DATA, offset);
    }
    return result;
}

/* In a program with a fixed address, only their values tell pointers from other data. */
static int add_numbers(struct discovery *discovery, const struct module_segment *segment)
{
    const struct module *module = discovery->module;
    unsigned word = module->private->word_size;
    int result = 0;
    for (uint64_t at = -segment->offsets.start % word;
         result == 0 && at + word <= segment->file_size; at += word) {
        const uint8_t *bytes = module->bytes + segment->file_offset + at;
        uint64_t offset = elf_number(bytes, word) - module->link_base;
        if (range_holds(discovery->sweep->code, offset))
            result = discovery_add_lead(discovery, LEAD_NUMBER, offset, 0);
    }
    return result;
}

int discovery_gather_leads(struct discovery *discovery)
{
    int result = 0;
    discovery_each (offset, discovery, MARK_ENTRY)
        result = result ?: discovery_add_lead(discovery, LEAD_CERTAIN, offset, 0);
    discovery_each (offset, discovery, MARK_EXIT)
        result = result ?: discovery_add_lead(discovery, LEAD_CERTAIN, offset, 0);
    result = result ?: add_loader_calls(discovery);
    result = result ?: add_exports(discovery);
    vec_each (segment, &discovery->module->segments)
        if (result == 0 && discovery->module->private->is_fixed && !(segment->flags & PF_X))
            result = add_numbers(discovery, segment);
    return result;
}
