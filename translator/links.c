/* Branches between units. One to code that is not translated yet leads to a stub that asks the
 * agent, and is relinked when that code appears. */
#include "base/error.h"
#include "translator/internal.h"

static uint64_t waiting_key(uint32_t region, enum entrance entrance)
{
    return (uint64_t)region * ENTRANCE_KINDS + entrance;
}

static uint64_t emit_stub(struct emitter *cold, uint64_t pc, enum entrance entrance)
{
    uint64_t stub = cold->address;
    if (entrance == ENTRANCE_CALL)
        codegen_prologue(cold);
    codegen_exit(cold, entrance == ENTRANCE_CALL ? EXIT_LINK_CALL : EXIT_LINK_JUMP, pc);
    return stub;
}

void links_connect(struct translation *translation, struct branch branch, uint64_t pc,
                   enum entrance entrance)
{
    struct translator *translator = translation->translator;
    uint32_t region = translation->unit.region->id;
    const struct block *block = catalog_find(&translator->config.cache->view, region, pc);
    if (block && block->entrances[entrance]) {
        codegen_link(branch, block->entrances[entrance]);
        return;
    }
    uint64_t *first = table_insert(&translator->waiting_at, pc, waiting_key(region, entrance));
    if (!first) {
        translation->error = -ERROR_MEMORY;
        return;
    }
    uint64_t stub = *first ? translator->waiting.items[*first - 1].stub
                           : emit_stub(translation->cold, pc, entrance);
    codegen_link(branch, stub);
    struct waiting_branch waiting = {branch, stub, *first};
    if (translation_check(translation, vec_push(&translator->waiting, waiting)))
        *first = translator->waiting.count;
}

void links_open(struct translator *translator, struct block *block, enum entrance entrance,
                uint64_t code)
{
    __atomic_store_n(&block->entrances[entrance], code, __ATOMIC_RELEASE);
    uint64_t *first =
        table_find(&translator->waiting_at, block->pc, waiting_key(block->region, entrance));
    while (first && *first) {
        const struct waiting_branch *waiting = &translator->waiting.items[*first - 1];
        codegen_link(waiting->branch, code);
        __builtin___clear_cache((char *)waiting->branch.field,
                                (char *)waiting->branch.field + sizeof(uint32_t));
        *first = waiting->next;
    }
}
