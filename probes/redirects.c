/* Translated code calls the original by its address with a tag in the top bits. That misses the
 * look-up, and the agent enters the translation behind the redirect. Native code calls a copy of
 * the instructions that the jump has covered. For an IFUNC, slots that are already bound are
 * rewritten. */
#include "probes/redirects.h"

#include <string.h>

#include "arch/probing.h"
#include "base/error.h"
#include "base/process.h"
#include "image/dynamic.h"
#include "image/sweep.h"
#include "image/symbols.h"
#include "probes/clobbers.h"
#include "probes/sites.h"

enum {
    /* Hand-written functions jump into their neighbours, as mempcpy does into memcpy. */
    NEIGHBOURHOOD = 8192
};

static bool may_hold(const struct probe_set *set, const struct redirect *redirect,
                     const struct module *module, bool is_executable, bool is_strict)
{
    const struct location *location = redirect->location;
    if (location->module || is_executable)
        return true;
    vec_each (other, &set->redirects)
        if (other->home == module)
            return false;
    /* The vDSO has no file, and programs reach it by the C library's functions of those names. */
    return location->symbol && strcmp(module->path, "[vdso]") != 0 &&
           (!is_strict || dynamic_exports(module, location->symbol));
}

static int find_one(struct redirect *redirect, const struct module *module, bool is_executable)
{
    uint64_t offset;
    int result = location_resolve(redirect->location, module, is_executable, &offset);
    if (result <= 0)
        return result;
    const struct symbol *function = symbols_at(module, offset);
    if (function && function->offset != offset)
        return fail(ERROR_INPUT, "%s lies inside %s; give the start of a function",
                    redirect->location->text, function->name);
    redirect->module = module;
    redirect->offset = offset;
    redirect->is_resolver = symbols_is_resolver(module, offset);
    if (redirect->was_found)
        *redirect->was_found = true;
    return 0;
}

int redirects_find(struct probe_set *set, const struct module *module, bool is_executable,
                   bool is_strict)
{
    vec_each (redirect, &set->redirects) {
        if (redirect->module || !may_hold(set, redirect, module, is_executable, is_strict))
            continue;
        int result = find_one(redirect, module, is_executable);
        if (result < 0)
            return fail(-result, "%s: %s", redirect->option, error_message());
    }
    return 0;
}

static const struct redirect *find_earlier(const struct probe_set *set,
                                           const struct redirect *redirect)
{
    for (const struct redirect *other = set->redirects.items; other < redirect; other++)
        if (other->module == redirect->module && other->offset == redirect->offset)
            return other;
    return NULL;
}

static bool classify(const struct module *module, uint64_t offset, struct insn *insn)
{
    size_t available;
    const uint8_t *bytes = module_code_at(module, offset, &available);
    return bytes && insn_classify(module->isa, bytes, available, offset, insn);
}

/* A loop may begin with the function's first instruction, and its turns are no calls. Gives the
 * number of branches that lead back there. */
static int add_loop_probes(struct probe_set *set, const struct redirect *redirect)
{
    const struct module *module = redirect->module;
    const struct sweep *sweep;
    int result = sweep_get(module, &sweep), count = 0;
    const struct range *function = result == 0 ? sweep_function_at(sweep, redirect->offset) : NULL;
    for (uint64_t at = redirect->offset; result == 0 && function && at < function->end; at++) {
        struct insn insn;
        if (!sweep_is_instruction(sweep, at) || !classify(module, at, &insn) ||
            insn.target != redirect->offset ||
            (insn.class != INSN_JUMP && insn.class != INSN_CONDITIONAL))
            continue;
        struct code_window code = module_code_window(module, at, 0);
        struct decision decision;
        struct probe_site site = {PROBE_LOOP_BACK};
        if (probing_find_decision(&code, at, &decision))
            site = (struct probe_site){PROBE_LOOP_BACK, .condition = decision.condition,
                                       .size = decision.size};
        result = probe_set_add(set, module, at, site);
        count++;
    }
    return result ?: count;
}

/* Gives where calls are to go. */
static uint64_t emit_destination(struct emitter *out, struct redirect *redirect)
{
    bool only_returns = !redirect->destination;
    if (only_returns) {
        redirect->destination = out->address;
        probing_emit_return(out, redirect->value);
    }
    struct clobbers clobbers;
    if (!redirect->guards_registers || redirect->is_resolver ||
        !clobbers_find(redirect->module, redirect->offset, &clobbers) ||
        (only_returns && (clobbers.general >> REGISTER_RESULT & 1)))
        return redirect->destination;
    uint64_t guard = out->address;
    probing_emit_guarded_call(out, redirect->destination, clobbers);
    return guard;
}

static int add_probe(struct probe_set *set, struct redirect *redirect)
{
    const struct redirect *earlier = find_earlier(set, redirect);
    if (earlier && earlier->location && redirect->location)
        return fail(ERROR_USAGE, "%s: %s and %s are one function; replace it once",
                    redirect->option, earlier->location->text, redirect->location->text);
    if (earlier)
        return 0;
    struct code_area *area = set->cache->areas;
    int loops = redirect->original && !redirect->is_resolver ? add_loop_probes(set, redirect) : 0;
    if (loops < 0)
        return loops;
    struct probe_site site = {PROBE_REDIRECT, .id = loops};
    uint64_t start = area->hot.address;
    site.operands[0] = operand_constant((int64_t)emit_destination(&area->hot, redirect));
    site.traits = (redirect->is_resolver ? PROBE_IS_RESOLVER : 0) |
                  (redirect->original ? PROBE_KEEPS_ORIGINAL : 0);
    int result = probe_set_add(set, redirect->module, redirect->offset, site);
    redirect->probe = set->cache->probe_count;
    return result ?: code_cache_publish_functions(set->cache, start);
}

int redirects_add_probes(struct probe_set *set, const struct module *module)
{
    int result = 0;
    vec_each (redirect, &set->redirects)
        if (result == 0 && redirect->module == module && !redirect->probe)
            result = add_probe(set, redirect);
    return result;
}

static int bind_resolver(struct probe_set *set, struct redirect *redirect, uint64_t original)
{
    if (redirect->bound_resolver == original)
        return 0;
    struct code_area *area = set->cache->areas;
    uint64_t stub = area->hot.address;
    if (redirect->original)
        probing_emit_resolver(&area->hot, original, redirect->original, redirect->destination);
    else
        probing_emit_return(&area->hot, redirect->destination);
    redirect->bound_resolver = original;
    int result = code_cache_publish_functions(set->cache, stub);
    if (result == 0)
        set->cache->view.probes[redirect->probe - 1].operands[0].constant = (int64_t)stub;
    return result;
}

static int tag_original(struct code_cache *cache, const struct region *region, uint64_t pc,
                        uint64_t *original)
{
    struct block *block;
    *original = pc | ORIGINAL_TAG;
    if (isa_word_size(cache->isa) == sizeof pc)
        return 0;
    int result = code_cache_block(cache, region->id, pc, &block);
    if (result == 0)
        *original = cache->address + ((uint8_t *)block - cache->memory);
    return result;
}

int redirects_bind(struct probe_set *set, const struct region *region, struct range addresses,
                   pid_t pid, bool is_translated)
{
    int result = 0;
    vec_each (redirect, &set->redirects) {
        uint64_t pc = region->base + redirect->offset;
        if (result < 0 || redirect->module != region->module || !redirect->probe ||
            !range_holds(addresses, pc))
            continue;
        const struct block *block = catalog_find(&set->cache->view, region->id, pc);
        if (!is_translated && !block)
            return fail(ERROR_INPUT, "%s: there is no valid instruction at %s+%#lx",
                        redirect->option, region->module->name, redirect->offset);
        uint64_t original = is_translated ? 0 : block->entrances[ENTRANCE_BODY];
        if (is_translated)
            result = tag_original(set->cache, region, pc, &original);
        redirect->is_armed = true;
        if (result == 0 && redirect->is_resolver)
            result = bind_resolver(set, redirect, original);
        else if (result == 0 && redirect->original)
            result = process_write(pid, redirect->original, &original, isa_word_size(region->isa));
    }
    return result;
}

struct rebinding {
    const struct redirect *redirect;
    const struct placement *placement;
    struct dynamic_symbols symbols;
    text_list names; /* of the IFUNC */
    pid_t pid;
};

static bool refers_to_function(const struct rebinding *rebinding,
                               const struct relocation *relocation)
{
    if (relocation->kind == RELOCATION_RESOLVER)
        return rebinding->placement->module == rebinding->redirect->module &&
               relocation->target == rebinding->redirect->offset;
    if (!relocation->symbol || relocation->symbol >= rebinding->symbols.count)
        return false;
    GElf_Sym symbol;
    const char *name = dynamic_symbol_at(&rebinding->symbols, relocation->symbol, &symbol);
    vec_each (known, &rebinding->names)
        if (strcmp(*known, name) == 0)
            return true;
    return false;
}

static int rebind_slot(void *context, const struct relocation *relocation)
{
    const struct rebinding *rebinding = context;
    const struct redirect *redirect = rebinding->redirect;
    const struct placement *placement = rebinding->placement;
    uint64_t slot = placement->base + relocation->place, value = 0, in_file = 0;
    if (!refers_to_function(rebinding, relocation))
        return 0;
    size_t size = isa_word_size(placement->module->isa);
    process_read(rebinding->pid, slot, &value, size);
    elf_read(placement->module, relocation->place, size, &in_file);
    /* Such a slot is yet to be filled, by the resolver. */
    if (value == in_file || value == in_file - placement->module->link_base + placement->base)
        return 0;
    /* A replacement of the same name is bound by the loader, and is no original. */
    int result = redirect->original && value != redirect->destination
                     ? process_write(rebinding->pid, redirect->original, &value, size)
                     : 0;
    return result ?: process_patch(rebinding->pid, slot, &redirect->destination, size);
}

static int rebind(const struct redirect *redirect, const struct space *space, pid_t pid)
{
    struct rebinding rebinding = {redirect, .pid = pid};
    const struct symbol *symbol;
    int result = 0;
    for (size_t i = 0; result == 0 && (symbol = symbols_nth(redirect->module, i)); i++)
        if (symbol->is_resolver && symbol->offset == redirect->offset)
            result = vec_push(&rebinding.names, symbol->name);
    const struct module *last = NULL;
    for (size_t i = 0; result == 0 && i < space_count(space); i++) {
        rebinding.placement = space_at(space, i);
        if (!rebinding.placement->module || rebinding.placement->module == last)
            continue;
        last = rebinding.placement->module;
        rebinding.symbols = dynamic_symbols_of(last);
        result = dynamic_each_binding(last, rebind_slot, &rebinding);
    }
    vec_finish(&rebinding.names);
    return result;
}

int redirects_rebind(const struct probe_set *set, const struct space *space, pid_t pid)
{
    int result = 0;
    vec_each (redirect, &set->redirects)
        if (result == 0 && redirect->probe && redirect->is_resolver)
            result = rebind(redirect, space, pid);
    return result;
}

bool redirects_lie_in(const struct probe_set *set, const struct module *module)
{
    vec_each (redirect, &set->redirects)
        if (redirect->module == module)
            return true;
    return false;
}

static bool is_entered(const struct module *module, const struct sweep *sweep, struct range inner)
{
    struct insn insn;
    for (uint64_t at = inner.start - MIN(inner.start, NEIGHBOURHOOD);
         at < inner.end + NEIGHBOURHOOD; at++)
        if (sweep_is_instruction(sweep, at) && classify(module, at, &insn) &&
            insn_is_direct(&insn) && range_holds(inner, insn.target))
            return true;
    return false;
}

uint64_t redirects_find_room(const struct probe_set *set, const struct region *region, uint64_t pc,
                             size_t size)
{
    const struct module *module = region->module;
    uint64_t start = pc - region->base, end = start;
    struct insn insn = {0};
    size_t count = 0;
    for (; end < start + size; end += insn.size, count++)
        if (insn.class != INSN_OTHER || !classify(module, end, &insn) || insn.class == INSN_FAR ||
            (count && code_cache_find_probe(set->cache, region, region->base + end)))
            return 0;
    if (count == 1)
        return region->base + end;
    const struct sweep *sweep;
    const struct range *function =
        sweep_get(module, &sweep) == 0 ? sweep_function_at(sweep, start) : NULL;
    if (!function || function->end < end ||
        is_entered(module, sweep, (struct range){start + 1, end}))
        return 0;
    return region->base + end;
}
