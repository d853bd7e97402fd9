#include "decoders/blocks.h"

#include "base/error.h"

enum {
    MAX_BLOCKS = 16000000
};

/* For an instruction that does not lie whole in one placement, or is invalid. */
static struct insn classify_across(struct blocks *blocks, block_classifier classify,
                                   uint64_t address, enum isa isa)
{
    uint8_t bytes[INSN_MAX_SIZE];
    struct insn insn;
    size_t size = space_read(blocks->space, address, bytes, sizeof bytes);
    if (size && classify(isa, bytes, size, address, &insn))
        return insn;
    if (size == sizeof bytes)
        return (struct insn){.class = BLOCK_INVALID};
    blocks->met_missing_code = true;
    return (struct insn){.class = BLOCK_NO_CODE};
}

static struct block scan(struct blocks *blocks, uint64_t start, enum isa isa)
{
    block_classifier classify = blocks->classify ?: insn_classify;
    const struct placement *placement = NULL;
    struct insn insn;
    for (uint64_t address = start;; address += insn.size) {
        if (!placement || !range_holds(placement->addresses, address))
            placement = space_find(blocks->space, address);
        if (!placement || !classify(isa, placement->bytes + (address - placement->addresses.start),
                                    placement->addresses.end - address, address, &insn))
            insn = classify_across(blocks, classify, address, isa);
        if (insn.class != INSN_OTHER)
            return (struct block){start, address, insn.target, {0}, insn.size, insn.class, isa};
    }
}

int blocks_find(struct blocks *blocks, uint64_t address, enum isa isa)
{
    const uint64_t *known = table_find(&blocks->ids, address, isa);
    if (known)
        return (int)*known;
    size_t id = MAX(blocks->list.count, 1);
    if (id == MAX_BLOCKS)
        return fail(ERROR_LIMIT, "one piece of trace leads through more than %d blocks of code",
                    MAX_BLOCKS);
    if (vec_reserve(&blocks->list, id + 1) < 0 || table_set(&blocks->ids, address, isa, id) < 0)
        return -ERROR_MEMORY;
    blocks->list.items[id] = scan(blocks, address, isa);
    blocks->list.count = id + 1;
    return (int)id;
}

int blocks_follow(struct blocks *blocks, uint32_t id, bool taken)
{
    const struct block *block = blocks_at(blocks, id);
    if (block->successors[taken])
        return (int)block->successors[taken];
    int next = blocks_find(blocks, taken ? block->target : block->last + block->size, block->isa);
    if (next > 0)
        blocks->list.items[id].successors[taken] = next;
    return next;
}

void blocks_clear(struct blocks *blocks)
{
    blocks->list.count = 0;
    table_clear(&blocks->ids);
    blocks->met_missing_code = false;
}

void blocks_finish(struct blocks *blocks)
{
    vec_finish(&blocks->list);
    table_finish(&blocks->ids);
}
