/* Answers requests for translations, and enters the results in the catalog.
 *
 * Other threads and processes run from the cache meanwhile. So code is only ever added, and a block
 * or a link leads to it only once it is complete and its code points are published. */
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/process.h"
#include "translator/internal.h"

/* Of code that can change, this much is translated at once. */
enum {
    MUTABLE_WINDOW = 256
};

int translator_create(const struct translator_config *config, struct translator **created)
{
    struct translator *translator = calloc(1, sizeof *translator);
    if (!translator)
        return fail_memory();
    translator->config = *config;
    if (!config->tools)
        translator->config.tools = registered_tools;
    for (unsigned i = 0; translator->config.tools[i]; i++) {
        translator->states[i] = calloc(1, MAX(translator->config.tools[i]->state_size, 1));
        if (!translator->states[i]) {
            translator_destroy(translator);
            return fail_memory();
        }
    }
    struct code_area *areas = config->cache->areas;
    for (unsigned i = 0; i < AREA_COUNT; i++)
        areas[i].stubs = codegen_lookup_stubs(&areas[i].hot, config->lookup);
    *created = translator;
    return 0;
}

void translator_destroy(struct translator *translator)
{
    if (!translator)
        return;
    for (unsigned i = 0; i < MAX_TOOLS && translator->states[i]; i++) {
        if (translator->config.tools[i]->finish)
            translator->config.tools[i]->finish(translator->states[i]);
        free(translator->states[i]);
    }
    vec_finish(&translator->waiting);
    vec_finish(&translator->versions);
    table_finish(&translator->waiting_at);
    table_finish(&translator->version_at);
    free(translator);
}

/* The area from which a module's data can be addressed directly. Any other works, more slowly. */
static unsigned choose_area(const struct code_cache *cache, const struct region *region)
{
    struct range wanted = region->addresses;
    if (region->module)
        wanted = (struct range){region->base, region->base + region->module->extent};
    /* 32-bit code names its data by absolute addresses, so regions only share the room. */
    if (region->isa == ISA_X86_32)
        return region->id % AREA_COUNT;
    for (unsigned i = 0; i < AREA_COUNT; i++)
        if (codegen_reaches(cache->areas[i].addresses, wanted))
            return i;
    return AREA_COUNT - 1;
}

static int describe_block(struct translation *translation, uint64_t pc, struct block **block)
{
    const struct translator_config *config = translation->config;
    const struct unit *unit = &translation->unit;
    int result = code_cache_block(config->cache, unit->region->id, pc, block);
    if (result < 0)
        return result;
    (*block)->flags = (unit->region->is_guarded ? BLOCK_GUARDED : 0) |
                      (unit->in_scope ? BLOCK_IN_SCOPE | translation->block_flags : 0);
    if (!unit->in_scope)
        return 0;
    (*block)->slot =
        numbering_target(config->numbering, unit->region->module, pc - unit->region->base);
    return 0;
}

static void open_body(struct translator *translator, struct block *block, const struct node *node)
{
    block->entrances[ENTRANCE_JUMP] = block->entrances[ENTRANCE_CALL] = 0;
    block->entrances[ENTRANCE_RETURN] = node->return_landing;
    block->past_redirect = node->past_redirect ? (int32_t)(node->past_redirect - node->body) : 0;
    links_open(translator, block, ENTRANCE_BODY, node->body);
}

/* Must come between emitting code and letting the target reach it. */
static int publish(struct translation *translation)
{
    if (translation->error)
        return translation->error;
    return code_cache_publish(translation->config->cache, translation->area);
}

/* Stops at code that `translated` has already; it may be NULL. */
static int translate_unit(struct translation *translation, const struct catalog_view *translated,
                          enum entrance entrance, struct block **entry)
{
    int result = unit_discover(&translation->unit, translated);
    if (result < 0)
        return result;
    tools_begin(translation);
    uint64_t code = layout_unit(translation, entrance);
    result = publish(translation);
    vec_each (node, &translation->unit.nodes) {
        struct block *block;
        if (result == 0 && node->is_label &&
            (result = describe_block(translation, node->op.pc, &block)) == 0)
            open_body(translation->translator, block, node);
    }
    if (result == 0)
        result = describe_block(translation, translation->unit.entry, entry);
    if (result == 0 && code)
        links_open(translation->translator, *entry, entrance, code);
    return result;
}

/* Whether the bytes are only the beginning of an instruction. */
static bool is_cut_off(enum isa isa, const uint8_t *bytes, size_t size)
{
    uint8_t padded[INSN_MAX_SIZE] = {0};
    struct insn insn;
    if (size >= sizeof padded)
        return false;
    memcpy(padded, bytes, size);
    return insn_classify(isa, padded, sizeof padded, 0, &insn) && insn.size > size;
}

/* Code that comes back, as a JIT's does in every run, gets the translation that it had. */
static int translate_mutable(struct translation *translation,
                             const struct translation_request *request, struct block **block)
{
    struct translator *translator = translation->translator;
    struct unit *unit = &translation->unit;
    uint8_t bytes[MUTABLE_WINDOW];
    size_t wanted = MIN(sizeof bytes, MAX(request->end - request->pc, INSN_MAX_SIZE));
    size_t size = process_read(request->pid, request->pc, bytes, wanted);
    *block = NULL;
    if (!size || is_cut_off(unit->region->isa, bytes, size))
        return 0;
    uint64_t hash = XXH3_64bits_withSeed(bytes, size, unit->region->id);
    const uint64_t *known = table_find(&translator->version_at, request->pc, hash);
    if (known) {
        const struct block *version = &translator->versions.items[*known];
        *block = catalog_find(&translator->config.cache->view, unit->region->id, request->pc);
        (*block)->flags = version->flags;
        (*block)->past_redirect = version->past_redirect;
        memcpy((*block)->entrances, version->entrances, sizeof version->entrances);
        return 0;
    }
    unit->is_mutable = true;
    unit->bytes = bytes;
    unit->readable = (struct range){request->pc, request->pc + size};
    unit->linkable.end = MIN(unit->linkable.end, MAX(request->end, request->pc + 1));
    int result = translate_unit(translation, NULL, ENTRANCE_JUMP, block);
    unit->bytes = NULL;
    if (result == 0)
        result = vec_push(&translator->versions, **block);
    if (result < 0)
        return result;
    return table_set(&translator->version_at, request->pc, hash, translator->versions.count - 1);
}

static int translate_body(struct translation *translation,
                          const struct translation_request *request, struct block **block)
{
    const struct region *region = request->region;
    struct insn first;
    size_t available = region->addresses.end - request->pc;
    /* An instruction that runs on into other memory is not the region's alone. */
    if (!region->bytes ||
        (available < INSN_MAX_SIZE &&
         !insn_classify(region->isa, region->bytes + (request->pc - region->addresses.start),
                        available, request->pc, &first)))
        return translate_mutable(translation, request, block);
    return translate_unit(translation, &translation->config->cache->view, request->entrance, block);
}

static int add_entrance(struct translation *translation, struct block *block,
                        enum entrance entrance)
{
    uint64_t code = translation->out->address;
    tools_begin(translation);
    layout_entrance(translation, entrance, block->pc);
    codegen_link(codegen_jump(translation->out), block->entrances[ENTRANCE_BODY]);
    int result = publish(translation);
    if (result == 0)
        links_open(translation->translator, block, entrance, code);
    return result;
}

/* The landing of guarded code depends on its first instruction, which has to be read anew. */
static bool needs_body(const struct translation_request *request, const struct block *block)
{
    const struct region *region = request->region;
    return !block || !block->entrances[ENTRANCE_BODY] ||
           (region->is_guarded && !region->bytes && request->entrance == ENTRANCE_JUMP &&
            !block->entrances[ENTRANCE_JUMP]);
}

int translator_translate(struct translator *translator, const struct translation_request *request,
                         struct block **block)
{
    const struct region *region = request->region;
    struct code_cache *cache = translator->config.cache;
    unsigned area = choose_area(cache, region);
    struct translation translation = {
        .config = &translator->config,
        .unit = {.region = region,
                 .decoded = &translator->decoded,
                 .entry = request->pc,
                 .linkable = region_scope_run(region, request->pc),
                 .in_scope =
                     !translator->config.counts_nothing && region_in_scope(region, request->pc)},
        .out = &cache->areas[area].hot,
        .cold = &cache->areas[area].cold,
        .translator = translator,
        .area = &cache->areas[area],
    };
    struct unit *unit = &translation.unit;
    translation.out->is_guarded = region->is_guarded;
    if (region->bytes) {
        unit->bytes = region->bytes;
        unit->readable = region->addresses;
        unit->linkable.start = MAX(unit->linkable.start, region->addresses.start);
        unit->linkable.end = MIN(unit->linkable.end, region->addresses.end);
    }
    int result = 0;
    *block = catalog_find(&cache->view, region->id, request->pc);
    if (request->stale)
        result = translate_mutable(&translation, request, block);
    else if (needs_body(request, *block))
        result = translate_body(&translation, request, block);
    if (result == 0 && *block && !(*block)->entrances[request->entrance])
        result = add_entrance(&translation, *block, request->entrance);
    vec_finish(&unit->nodes);
    return result;
}
