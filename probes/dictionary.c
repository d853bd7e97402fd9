/* The dictionary's strings are those that code passes to a compare routine, directly or from a
 * table whose address that function loads. In a stripped static program, a compare routine is
 * any function whose result is tested at once. Small numbers and bit masks are left out, as are
 * modules that are loaded later. There are at most 768 strings of 128 bytes, 256 words from
 * tables and 256 numbers, from the first 16 MiB of code in the order of the loader. */
#include "probes/dictionary.h"

#include <elf.h>
#include <string.h>
#include <xxhash.h>

#include "base/cache.h"
#include "base/error.h"
#include "image/code.h"
#include "image/elf.h"
#include "probes/keywords.h"
#include "probes/sites.h"

enum {
    SHORTEST_TOKEN = 2,
};

struct search {
    struct dictionary *dictionary;
    const struct module *module;
};

static int add_token(struct dictionary *dictionary, const void *token, size_t size, size_t *count,
                     size_t limit)
{
    if (size < SHORTEST_TOKEN || size > DICTIONARY_MAX_TOKEN || *count == limit)
        return 0;
    uint64_t *is_known = table_insert(&dictionary->known, XXH3_64bits(token, size), size);
    if (!is_known || *is_known)
        return is_known ? 0 : -ERROR_MEMORY;
    *is_known = true;
    ++*count;
    int result = vec_push(&dictionary->records, size);
    for (size_t i = 0; result == 0 && i < size; i++)
        result = vec_push(&dictionary->records, ((const uint8_t *)token)[i]);
    return result;
}

static int add_string(struct dictionary *dictionary, const void *token, size_t size)
{
    return add_token(dictionary, token, size, &dictionary->string_count, DICTIONARY_MAX_STRINGS);
}

static const uint8_t *operand_data(const struct search *search, const struct site *site,
                                   const struct operand *operand)
{
    size_t size = 0;
    const uint8_t *bytes = NULL;
    struct instruction op;
    if (operand->kind == OPERAND_MEMORY && operand->base == OPERAND_PC)
        bytes = constants_data_at(search->module, site->offset + operand->constant, &size);
    else if (operand->kind == OPERAND_MEMORY && search->module->isa == ISA_X86_32 &&
             code_examine(search->module, site->offset, &op) && (op.traits & TRAIT_ACCESS))
        bytes = constants_data_at(search->module, op.reference, &size);
    return size >= site->probe.size ? bytes : NULL;
}

static int add_number(const struct search *search, const struct site *site,
                      const struct operand *operand)
{
    const struct probe_site *probe = &site->probe;
    struct dictionary *dictionary = search->dictionary;
    const uint8_t *data = operand_data(search, site, operand);
    uint64_t value = 0;
    if (dictionary->number_count == DICTIONARY_MAX_NUMBERS ||
        (operand->kind == OPERAND_REGISTER && probe->relation > RELATION_EQUAL))
        return 0;
    if (data)
        memcpy(&value, data, probe->size);
    else if (!site_find_constant(site, operand, &value))
        return 0;
    size_t size = probing_field_size(value, probe->size);
    return probing_is_magic(value, probe->size)
               ? add_token(dictionary, &value, size, &dictionary->number_count,
                           DICTIONARY_MAX_NUMBERS)
               : 0;
}

static bool is_text(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] < ' ' || bytes[i] > '~' || bytes[i] == '%')
            return false;
    return true;
}

static int add_pointed(const struct search *search, const struct site *site,
                       const struct operand *operand)
{
    const struct probe_site *probe = &site->probe;
    uint64_t address, length = 0;
    size_t available;
    if (!site->is_likely || !site_find_constant(site, operand, &address) ||
        address - search->module->link_base < sizeof(Elf64_Ehdr))
        return 0;
    const uint8_t *bytes =
        constants_data_at(search->module, address - search->module->link_base, &available);
    if (!bytes)
        return 0;
    size_t size = strnlen((const char *)bytes, available);
    if (site_find_constant(site, &probe->operands[2], &length))
        size = MIN(length, probe->traits & PROBE_IS_STRING ? size : available);
    /* An unknown function may as well print or open what it gets. */
    if ((probe->traits & PROBE_IS_GUESS) && (size > COMPARED_BYTES || !is_text(bytes, size)))
        return 0;
    return add_string(search->dictionary, bytes, MIN(size, DICTIONARY_MAX_TOKEN));
}

static int add_operand(const struct search *search, const struct site *site,
                       const struct operand *operand)
{
    if (site->probe.kind == PROBE_NUMBERS)
        return add_number(search, site, operand);
    if (site->probe.kind == PROBE_POINTERS)
        return add_pointed(search, site, operand);
    const uint8_t *data = operand_data(search, site, operand);
    return data ? add_string(search->dictionary, data, site->probe.size) : 0;
}

static int add_site(void *context, const struct site *site)
{
    const struct search *search = context;
    int result = add_operand(search, site, &site->probe.operands[0]);
    return result ? result : add_operand(search, site, &site->probe.operands[1]);
}

static int add_keyword(void *context, const uint8_t *text, size_t size)
{
    struct dictionary *dictionary = context;
    return add_token(dictionary, text, size, &dictionary->keyword_count, DICTIONARY_MAX_KEYWORDS);
}

static int add_module(struct dictionary *dictionary, const struct module *module,
                      const range_list *scope)
{
    struct constant_uses uses = {0};
    int result = 0;
    vec_each (offsets, scope) {
        size_t size =
            MIN(offsets->end - offsets->start, DICTIONARY_MAX_CODE - dictionary->searched);
        dictionary->searched += size;
        if (result == 0)
            result = constants_find_uses(
                module, (struct range){offsets->start, offsets->start + size}, &uses);
    }
    struct search search = {dictionary, module};
    if (result == 0)
        result = sites_each(module, &uses.stretches, add_site, &search);
    if (result == 0 && dictionary->keyword_count < DICTIONARY_MAX_KEYWORDS)
        result = keywords_each(module, &uses, add_keyword, dictionary);
    constant_uses_finish(&uses);
    return result;
}

/* Moves a source to `*placed`, and leaves the order of the others. */
static void place(struct dictionary_source *sources, size_t index, size_t *placed)
{
    struct dictionary_source source = sources[index];
    memmove(&sources[*placed + 1], &sources[*placed], (index - *placed) * sizeof source);
    sources[(*placed)++] = source;
}

/* As the loader goes. Addresses tell that order only roughly: with ASLR, small libraries fall into
 * other gaps at each start, which would give another dictionary and another key. */
static void sort_by_need(const struct module *executable, struct dictionary_source *sources,
                         size_t count)
{
    size_t placed = 0;
    for (size_t i = 0; i < count; i++)
        if (sources[i].module == executable)
            place(sources, i, &placed);
    for (size_t user = 0; user < placed; user++) {
        const struct module *module = sources[user].module;
        for (uint64_t position = 0, at; (at = elf_dynamic_next(module, DT_NEEDED, &position));) {
            const char *name = elf_dynamic_string(module, at);
            for (size_t i = placed; name && i < count; i++)
                if (strcmp(sources[i].module->soname ?: sources[i].module->name, name) == 0)
                    place(sources, i, &placed);
        }
    }
}

/* Keeps those that will be searched. */
static size_t select_sources(struct dictionary_source *sources, size_t count)
{
    size_t kept = 0;
    for (uint64_t i = 0, code = 0; i < count && code < DICTIONARY_MAX_CODE; i++) {
        if (!sources[i].scope->count || !host_runs(sources[i].module->isa))
            continue;
        vec_each (offsets, sources[i].scope)
            code += offsets->end - offsets->start;
        sources[kept++] = sources[i];
    }
    return kept;
}

int dictionary_fill(struct dictionary *dictionary, const struct module *executable,
                    struct dictionary_source *sources, size_t count)
{
    sort_by_need(executable, sources, count);
    count = select_sources(sources, count);
    struct cache_key key = {executable->build_id, "dictionary"};
    for (size_t i = 0; i < count; i++)
        key.hash = sites_hash(sources[i].module, sources[i].scope, key.hash);
    struct cache_entry entry;
    int result = 0;
    if (cache_read(key, &entry)) {
        for (size_t i = 0; i < entry.size && result == 0; i++)
            result = vec_push(&dictionary->records, entry.bytes[i]);
        file_view_finish(&entry.view);
        return result;
    }
    for (size_t i = 0; i < count && result == 0; i++)
        result = add_module(dictionary, sources[i].module, sources[i].scope);
    if (result == 0)
        cache_write(key, &(struct iovec){dictionary->records.items, dictionary->records.count}, 1);
    return result;
}

void dictionary_finish(struct dictionary *dictionary)
{
    vec_finish(&dictionary->records);
    table_finish(&dictionary->known);
}
