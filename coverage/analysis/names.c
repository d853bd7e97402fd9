/* Names from a symbol list. A list says neither which file it is of nor where the tool loaded that,
 * so each module and each likely base is tried: the right ones put its addresses on functions. */
#include <string.h>

#include "base/error.h"
#include "coverage/analysis/steps.h"
#include "coverage/analysis/symbol_list.h"
#include "image/code.h"

enum {
    BASE_ALIGNMENT = 4096,
    MAX_VOTERS = 256,
    MAX_SEGMENTS = 64,
    LEAST_HITS_AT_ODD_BASE = 8, /* among so many bases, fewer could be chance */
};

/* Of a file that can move: none; Ghidra's for 64 and 32 bits; Binary Ninja's. */
static const uint64_t usual_bases[] = {0, 0x100000, 0x10000, 0x400000};

struct fit {
    struct module_analysis *module;
    uint64_t base;
    uint32_t segment;
    size_t hits;
};

static struct function *function_starting_at(struct module_analysis *module, uint64_t offset)
{
    const struct function *found = analysis_function_at(module, offset);
    return found && found->offsets.start == offset
               ? &module->functions.items[found - module->functions.items]
               : NULL;
}

/* The list of another build has most of its addresses in the middle of functions. */
static void try_fit(const symbol_list *list, struct fit fit, size_t least_hits, struct fit *best)
{
    size_t misses = 0;
    vec_each (symbol, list) {
        uint64_t offset = symbol->address - fit.base;
        const struct function *function =
            symbol->segment == fit.segment ? analysis_function_at(fit.module, offset) : NULL;
        if (function && function->offsets.start == offset)
            fit.hits++;
        else if (function && function->cold.offsets.start != offset)
            misses++;
    }
    /* A list of a few names may fit several modules; the program is then the likeliest. */
    if (fit.hits >= least_hits && fit.hits > 2 * misses &&
        (fit.hits > best->hits ||
         (fit.hits == best->hits && fit.module->role < best->module->role)))
        *best = fit;
}

/* For a file that the user has rebased: the whole number of pages that most often lies between an
 * address and a function. */
static int vote_for_base(const symbol_list *list, const struct module_analysis *module,
                         uint64_t *base)
{
    struct table votes = {0};
    uint64_t most = 0;
    for (size_t i = 0; i < list->count; i += list->count / MAX_VOTERS + 1) {
        vec_each (function, &module->functions) {
            uint64_t distance = list->items[i].address - function->offsets.start;
            if (distance % BASE_ALIGNMENT)
                continue;
            uint64_t *count = table_insert(&votes, distance, 0);
            if (!count) {
                table_finish(&votes);
                return -ERROR_MEMORY;
            }
            if (++*count > most) {
                most = *count;
                *base = distance;
            }
        }
    }
    table_finish(&votes);
    return 0;
}

/* IDA's map may count from the start of a section. */
static uint64_t text_offset(const struct module *module)
{
    struct range addresses = {module->link_base};
    Elf *elf = elf_memory((char *)module->bytes, module->size);
    code_find_section(elf, ".text", &addresses);
    elf_end(elf);
    return addresses.start - module->link_base;
}

static int try_module(const symbol_list *list, struct module_analysis *module, struct fit *best)
{
    uint64_t voted = 0;
    int result = vote_for_base(list, module, &voted);
    struct table segments = {0};
    vec_each (symbol, list)
        if (result == 0 && segments.count < MAX_SEGMENTS)
            result = table_set(&segments, symbol->segment, 0, true);
    uint64_t text = text_offset(module->module);
    table_each (entry, &segments) {
        uint32_t segment = entry->first;
        try_fit(list, (struct fit){module, module->module->link_base, segment}, 1, best);
        for (size_t i = 0; i < COUNT_OF(usual_bases); i++)
            try_fit(list, (struct fit){module, usual_bases[i], segment}, 1, best);
        if (segment)
            try_fit(list, (struct fit){module, -text, segment}, 2, best);
        try_fit(list, (struct fit){module, voted, segment}, LEAST_HITS_AT_ODD_BASE, best);
    }
    table_finish(&segments);
    return result;
}

/* The binary's own symbols stay, and so does the first of several names. */
static int apply(struct analysis *analysis, symbol_list *list, struct fit fit, const char *path)
{
    size_t named = 0;
    vec_each (symbol, list) {
        struct function *function = function_starting_at(fit.module, symbol->address - fit.base);
        if (!function || function->symbol || !symbol->name || symbol->segment != fit.segment)
            continue;
        if (vec_push(&analysis->names, symbol->name) < 0)
            return -ERROR_MEMORY;
        function->symbol = symbol->name;
        symbol->name = NULL;
        named++;
    }
    log_info("%s names %zu function%s of %s", path, named, named == 1 ? "" : "s", fit.module->name);
    return 0;
}

static bool is_named(const struct module_analysis *module, const char *name, size_t length)
{
    const char *names[] = {module->name, module->module->soname ?: module->name};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        /* "libz.so" will do for libz.so.1.2.13. */
        if (strncmp(names[i], name, length) == 0 && (!names[i][length] || names[i][length] == '.'))
            return true;
    return false;
}

int names_take(struct analysis *analysis, const char *argument)
{
    const char *path = symbol_list_path(argument);
    symbol_list list = {0};
    struct fit best = {0};
    size_t tried = 0;
    int result = symbol_list_read(&list, path);
    vec_each (module, &analysis->modules) {
        if (result == 0 && (path == argument || is_named(module, argument, path - 1 - argument))) {
            result = try_module(&list, module, &best);
            tried++;
        }
    }
    if (result == 0 && !tried)
        result = fail(
            ERROR_USAGE,
            "--symbols %s: the coverage has no such module; leave the name out, and hwcov finds it",
            argument);
    else if (result == 0 && !best.module)
        result = fail(ERROR_INPUT,
                      "the addresses in %s fit the functions of no binary here; export the list "
                      "from the build that was profiled",
                      path);
    result = result ?: apply(analysis, &list, best, path);
    symbol_list_finish(&list);
    return result;
}
