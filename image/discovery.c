#include "image/discovery.h"

#include <string.h>

uint64_t discovery_next(const struct discovery *discovery, enum mark mark, uint64_t offset)
{
    struct range code = discovery->sweep->code;
    for (uint64_t bit = offset - code.start; code.start + bit < code.end; bit = (bit | 63) + 1) {
        uint64_t word;
        memcpy(&word, discovery->marks[mark] + bit / 64 * 8, sizeof word);
        if (word >> bit % 64)
            return code.start + bit + __builtin_ctzll(word >> bit % 64);
    }
    return code.end;
}

/* Offset 0 is the ELF header, and is what an absent entry point or weak symbol comes to. */
static bool may_be_code(const struct discovery *discovery, uint64_t offset)
{
    return offset && module_is_code(discovery->module, offset);
}

int discovery_add_lead(struct discovery *discovery, enum lead_kind kind, uint64_t offset,
                       uint32_t from)
{
    if (discovery_has(discovery, MARK_START, offset) || !may_be_code(discovery, offset))
        return 0;
    return vec_push(&discovery->leads[kind], (struct lead){offset, from});
}

int discovery_add_entry(struct discovery *discovery, uint64_t offset)
{
    if (may_be_code(discovery, offset))
        discovery_mark(discovery, MARK_ENTRY, offset);
    return discovery_add_lead(discovery, LEAD_CERTAIN, offset, 0);
}

void discovery_note_reference(struct discovery *discovery, unsigned traits, uint64_t reference)
{
    if ((traits & (TRAIT_ACCESS | TRAIT_ADDRESS)) && range_holds(discovery->sweep->code, reference))
        discovery_mark(discovery, traits & TRAIT_ACCESS ? MARK_DATA : MARK_POINTED, reference);
}
