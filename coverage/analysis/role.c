/* Tells the libraries that a program used from those that it only loaded. The loader calls the
 * constructors and destructors of both kinds. */
#include "coverage/analysis/references.h"
#include "coverage/analysis/steps.h"
#include "image/dynamic.h"
#include "image/symbols.h"

/* Through what the loader calls, and from there through the functions that ran. */
struct search {
    const struct module_analysis *module;
    uint32_t module_index;  /* in the profile */
    struct range arrays[2]; /* of constructors and destructors */
    struct table seen;
    VEC(const struct function *) queue;
};

static int visit(struct search *search, const struct function *function)
{
    if (!function || table_find(&search->seen, (uintptr_t)function, 0))
        return 0;
    return table_set(&search->seen, (uintptr_t)function, 0, true)
               ?: vec_push(&search->queue, function);
}

static int visit_offset(struct search *search, uint64_t offset)
{
    return visit(search, analysis_function_at(search->module, offset));
}

static int visit_relocation(void *context, const struct relocation *relocation)
{
    struct search *search = context;
    bool is_called = relocation->kind == RELOCATION_RESOLVER ||
                     (relocation->kind == RELOCATION_POINTER &&
                      (range_holds(search->arrays[0], relocation->place) ||
                       range_holds(search->arrays[1], relocation->place)));
    return is_called ? visit_offset(search, relocation->target) : 0;
}

static int visit_loader_calls(struct search *search)
{
    const struct module *module = search->module->module;
    search->arrays[0] = elf_dynamic_range(module, DT_INIT_ARRAY, DT_INIT_ARRAYSZ);
    search->arrays[1] = elf_dynamic_range(module, DT_FINI_ARRAY, DT_FINI_ARRAYSZ);
    int result = visit_offset(search, elf_dynamic_offset(module, DT_INIT));
    result = result ?: visit_offset(search, elf_dynamic_offset(module, DT_FINI));
    return result ?: dynamic_each_relocation(module, visit_relocation, search);
}

/* A library reaches its own exports as it does imports. */
static int visit_if_it_ran(struct search *search, uint64_t offset)
{
    const struct module *module = search->module->module;
    const char *import = offset ? symbols_import_at(module, offset) : NULL;
    const struct symbol *own = import ? symbols_find(module, import) : NULL;
    const struct function *function =
        analysis_function_at(search->module, own ? own->offset : offset);
    return function && function->ratios[METRIC_FUNCTIONS].covered ? visit(search, function) : 0;
}

/* Taken addresses count too: a constructor hands destructors to atexit(). */
static int follow(struct search *search, const struct block *block)
{
    const struct profile_module *counts = search->module->counts;
    int result = 0;
    struct reference reference;
    for (uint64_t at = block->start; at < block->end && result == 0; at = reference.next) {
        reference = reference_at(search->module, at);
        result = visit_if_it_ran(search, reference.offset);
    }
    for (size_t i = profile_edges_from(counts, block->last);
         i < counts->edges.count && counts->edges.items[i].from == block->last; i++)
        if (counts->edges.items[i].to_module == search->module_index)
            result = result ?: visit_if_it_ran(search, counts->edges.items[i].to);
    return result;
}

int role_find(const struct analysis *analysis, struct module_analysis *module)
{
    struct search search = {module, module->counts - analysis->profile->modules.items};
    bool is_library = dynamic_is_library(module->module);
    int result = is_library ? visit_loader_calls(&search) : 0;
    for (size_t next = 0; next < search.queue.count && result == 0; next++) {
        const struct function *function = search.queue.items[next];
        function_each_block (block, module, function)
            result = result ?: follow(&search, block);
    }
    module->role = ROLE_UNUSED;
    vec_each (function, &module->functions)
        if (function->ratios[METRIC_FUNCTIONS].covered &&
            !table_find(&search.seen, (uintptr_t)function, 0))
            module->role = is_library ? ROLE_LIBRARY : ROLE_PROGRAM;
    table_finish(&search.seen);
    vec_finish(&search.queue);
    return result;
}
