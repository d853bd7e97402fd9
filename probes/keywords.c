#include "probes/keywords.h"

#include <elf.h>

#include "base/error.h"
#include "base/table.h"
#include "image/dynamic.h"
#include "image/sweep.h"
#include "probes/sites.h"

enum {
    LARGEST_ENTRY_WORDS = 4,
    FEWEST_ENTRIES = 3,
    LARGEST_FUNCTION = 8 * KIB,
};

struct search {
    const struct module *module;
    const struct sweep *sweep;
    uint64_t word;          /* the size of a pointer */
    uint64_t largest_entry; /* a struct that holds the string's address */
    struct range data;      /* the offsets that relocations are taken from */
    uint32_t *pointers;     /* for each word of those, its target or 0 */
    struct table loaded;    /* the aligned addresses that code loads */
    struct table functions; /* from a start to whether it compares */
};

static uint32_t *pointer_slot(const struct search *search, uint64_t place)
{
    return range_holds(search->data, place) && place % search->word == 0
               ? &search->pointers[(place - search->data.start) / search->word]
               : NULL;
}

static int note_pointer(void *context, const struct relocation *relocation)
{
    uint32_t *slot = pointer_slot(context, relocation->place);
    if (slot && relocation->kind == RELOCATION_POINTER && relocation->target <= UINT32_MAX)
        *slot = relocation->target;
    return 0;
}

static int read_pointers(struct search *search)
{
    struct range *data = &search->data;
    vec_each (segment, &search->module->segments) {
        uint64_t start = segment->offsets.start, end = start + segment->file_size;
        if (segment->flags & PF_W)
            *data =
                (struct range){data->end ? MIN(data->start, start) : start, MAX(data->end, end)};
    }
    search->pointers =
        calloc((data->end - data->start) / search->word + 1, sizeof *search->pointers);
    return search->pointers ? dynamic_each_relocation(search->module, note_pointer, search)
                            : fail_memory();
}

/* An offset, or 0. A program that is linked at an address has its pointers in the file. */
static uint64_t pointer_at(const struct search *search, uint64_t place)
{
    if (!search->module->link_base) {
        const uint32_t *target = pointer_slot(search, place);
        return target ? *target : 0;
    }
    uint64_t address;
    return elf_read(search->module, place, search->word, &address)
               ? address - search->module->link_base
               : 0;
}

/* The word that `place` points to, or NULL. A text with spaces is more likely a message. */
static const uint8_t *keyword_at(const struct search *search, uint64_t place, size_t *size)
{
    uint64_t target = pointer_at(search, place);
    size_t available = 0;
    const uint8_t *text = target && !sweep_is_instruction(search->sweep, target)
                              ? constants_data_at(search->module, target, &available)
                              : NULL;
    for (*size = 0; text && *size < MIN(available, COMPARED_BYTES + 1); ++*size)
        if (text[*size] <= ' ' || text[*size] > '~')
            return *size && !text[*size] ? text : NULL;
    return NULL;
}

static bool is_table(const struct search *search, uint64_t place)
{
    size_t size, count = 0;
    for (uint64_t end = place + search->largest_entry; place < end && count < FEWEST_ENTRIES;
         place += search->word) {
        if (keyword_at(search, place, &size)) {
            count++;
            end = place + search->word + search->largest_entry;
        }
    }
    return count == FEWEST_ENTRIES;
}

static int compares_variables(UNUSED void *context, const struct site *site)
{
    uint64_t value;
    return site->probe.kind == PROBE_POINTERS && site->is_likely &&
           !site_find_constant(site, &site->probe.operands[0], &value) &&
           !site_find_constant(site, &site->probe.operands[1], &value);
}

/* 1 if the function that holds `offset` does, else 0 or an error. */
static int function_compares(struct search *search, uint64_t offset)
{
    const struct range *found = sweep_function_at(search->sweep, offset);
    if (!found || found->end - found->start > LARGEST_FUNCTION)
        return 0;
    struct range function = *found;
    const uint64_t *known = table_find(&search->functions, function.start, 0);
    if (known)
        return (int)*known;
    int result = sites_each(search->module, &(range_list){.items = &function, .count = 1},
                            compares_variables, NULL);
    if (result >= 0 && table_set(&search->functions, function.start, 0, result) < 0)
        return -ERROR_MEMORY;
    return result;
}

/* It ends at a gap, or at an address that code loads: its own end, or the next table. */
static int visit_table(const struct search *search, uint64_t table, keyword_visitor visit,
                       void *context)
{
    /* A loop often has the first entry at hand, and the address of the second. */
    uint64_t place = table - search->largest_entry / 2, last = table;
    int result = 0;
    for (size_t size; result == 0 && place <= last + search->largest_entry; place += search->word) {
        if (place > table + search->largest_entry && table_find(&search->loaded, place, 0))
            break;
        const uint8_t *text = keyword_at(search, place, &size);
        if (text) {
            last = MAX(last, place);
            result = visit(context, text, size);
        }
    }
    return result;
}

int keywords_each(const struct module *module, const struct constant_uses *uses,
                  keyword_visitor visit, void *context)
{
    struct search search = {module, .word = isa_word_size(module->isa)};
    search.largest_entry = LARGEST_ENTRY_WORDS * search.word;
    int result = sweep_get(module, &search.sweep);
    if (result == 0)
        result = read_pointers(&search);
    vec_each (load, &uses->addresses)
        if (result == 0 && load->address % search.word == 0)
            result = table_set(&search.loaded, load->address, 0, true);
    vec_each (load, &uses->addresses) {
        if (result != 0 || load->address % search.word || !is_table(&search, load->address))
            continue;
        result = function_compares(&search, load->instruction);
        if (result > 0)
            result = visit_table(&search, load->address, visit, context);
    }
    free(search.pointers);
    table_finish(&search.loaded);
    table_finish(&search.functions);
    return result;
}
