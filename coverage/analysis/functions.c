/* A module's functions: those of its symbols, those of the sweep, and whatever else ran. */
#include "coverage/analysis/steps.h"
#include "image/code.h"
#include "image/sweep.h"
#include "image/symbols.h"

enum {
    MAX_UNKNOWN_FUNCTION = 1 << 20, /* bytes */
    MAX_PLT_HEADER = 64,
};

static int add_function(struct module_analysis *module, struct range offsets, const char *symbol)
{
    offsets.end = MIN(offsets.end, module->module->extent);
    struct function function = {.offsets = offsets, .symbol = symbol, .first_input = PROFILE_NONE};
    return offsets.start < offsets.end ? vec_push(&module->functions, function) : 0;
}

static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    return COMPARE(a->offsets.start, b->offsets.start)
               ?: COMPARE(!a->symbol, !b->symbol) ?: COMPARE(b->offsets.end, a->offsets.end);
}

/* Where two overlap, a symbol wins over the sweep, and otherwise the first ends at the second. */
static void remove_overlaps(struct module_analysis *module)
{
    vec_sort(&module->functions, compare_functions);
    size_t kept = 0;
    vec_each (function, &module->functions) {
        struct function *last = kept ? &module->functions.items[kept - 1] : NULL;
        if (last && function->offsets.start < last->offsets.end) {
            if (function->offsets.start == last->offsets.start || !function->symbol)
                continue;
            last->offsets.end = function->offsets.start;
        }
        module->functions.items[kept++] = *function;
    }
    module->functions.count = kept;
}

static int add_known(struct module_analysis *module)
{
    const struct sweep *sweep;
    int result = sweep_get(module->module, &sweep);
    if (result < 0)
        return result;
    vec_each (offsets, &sweep->functions) {
        const struct symbol *symbol = symbols_at(module->module, offsets->start);
        bool is_named = symbol && symbol->offset == offsets->start;
        result = result ?: add_function(module, *offsets, is_named ? symbol->name : NULL);
    }
    const struct symbol *symbol;
    for (size_t i = 0; result == 0 && (symbol = symbols_nth(module->module, i)); i++)
        if (symbols_at(module->module, symbol->offset) == symbol)
            result =
                add_function(module, (struct range){symbol->offset, symbol->offset + symbol->size},
                             symbol->name);
    remove_overlaps(module);
    return result;
}

/* Code ends where it cannot fall through, and no earlier branch leads further. */
static uint64_t find_end(const struct module *module, struct range room)
{
    uint64_t offset = room.start, furthest = room.start;
    struct insn insn;
    while (offset < room.end && code_decode(module, offset, &insn)) {
        offset += insn.size;
        if (insn.class == INSN_CONDITIONAL && range_holds(room, insn.target))
            furthest = MAX(furthest, insn.target);
        bool ends = insn.class == INSN_JUMP || insn.class == INSN_INDIRECT_JUMP ||
                    insn.class == INSN_RETURN || insn.class == INSN_STOP;
        if (ends && offset > furthest)
            break;
    }
    return MIN(offset, room.end);
}

static int add_executed(struct module_analysis *module)
{
    size_t known = module->functions.count, next = 0;
    uint64_t offset = 0;
    int result = 0;
    for (const struct profile_span *span;
         result == 0 && (span = profile_span_from(module->counts, offset));) {
        offset = MAX(offset, span->start);
        const struct function *functions = module->functions.items;
        while (next < known && functions[next].offsets.end <= offset)
            next++;
        if (next < known && functions[next].offsets.start <= offset) {
            offset = functions[next].offsets.end;
            continue;
        }
        uint64_t limit = next < known ? functions[next].offsets.start : UINT32_MAX;
        struct range room = {offset, MIN(limit, offset + MAX_UNKNOWN_FUNCTION)};
        const struct symbol *symbol = symbols_at(module->module, offset);
        room.end = find_end(module->module, room);
        result =
            add_function(module, room, symbol && symbol->offset == offset ? symbol->name : NULL);
        offset = room.end > offset ? room.end : span->end;
    }
    vec_sort(&module->functions, compare_functions);
    return result;
}

/* The linker's stubs are no part of the program. */
static bool is_linkage_table(const struct module *module, const struct function *function)
{
    uint64_t end = MIN(function->offsets.end, function->offsets.start + MAX_PLT_HEADER);
    for (uint64_t offset = function->offsets.start; offset < end && !function->symbol; offset += 16)
        if (symbols_import_at(module, offset))
            return true;
    return false;
}

/* Their addresses. With -fcf-protection they name no import, so only the section tells. */
static struct range find_lazy_stubs(const struct module *module)
{
    struct range addresses = {0};
    Elf *elf = elf_memory((char *)module->bytes, module->size);
    code_find_section(elf, ".plt", &addresses);
    elf_end(elf);
    return addresses;
}

int functions_find(struct module_analysis *module)
{
    int result = add_known(module) ?: add_executed(module);
    struct range lazy_stubs = find_lazy_stubs(module->module);
    size_t kept = 0;
    vec_each (function, &module->functions)
        if (!range_holds(lazy_stubs, module->module->link_base + function->offsets.start) &&
            !is_linkage_table(module->module, function))
            module->functions.items[kept++] = *function;
    module->functions.count = kept;
    return result;
}
