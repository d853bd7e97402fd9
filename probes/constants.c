#include "probes/constants.h"

#include <elf.h>
#include <string.h>

#include "image/code.h"
#include "image/sweep.h"
#include "image/tracking.h"
#include "probes/sites.h"

enum {
    LEAD_IN = 12, /* bytes before a load that may set a call's other arguments */
    STRIDE = 56,
    LIFE = 16, /* instructions that may still use what was loaded */
};

struct search {
    const struct module *module;
    struct range offsets;
    struct constant_uses *uses;
    const struct sweep *sweep;
    struct code_window code;
    uint64_t last_exit; /* the end of the call or jump that ended the last life */
};

const uint8_t *constants_data_at(const struct module *module, uint64_t offset, size_t *size)
{
    vec_each (segment, &module->segments)
        if (range_holds(segment->offsets, offset) && !(segment->flags & PF_W))
            return module_bytes_at(module, offset, size);
    return NULL;
}

static bool refers_to_no_constant(const struct search *search, const struct instruction *op)
{
    size_t size;
    return (op->traits & (TRAIT_ACCESS | TRAIT_ADDRESS)) &&
           (!constants_data_at(search->module, op->reference, &size) ||
            sweep_is_instruction(search->sweep, op->reference));
}

/* 32-bit code has the address of a table in the instruction that indexes it. */
static bool find_indexed_table(const struct module *module, uint64_t offset,
                               const struct instruction *op, uint64_t *table)
{
    struct known_base base = {-module->link_base};
    if (!(op->traits & (TRAIT_BASED_ACCESS | TRAIT_BASED_ADDRESS)) || (op->traits & TRAIT_ACCESS) ||
        !(tracking_find_base(module, offset, &base) || module->link_base))
        return false;
    *table = (uint32_t)(base.offset + op->displacement);
    return *table < module->extent;
}

static int note_address(struct search *search, uint64_t offset, const struct instruction *op)
{
    const struct module *module = search->module;
    struct address_load load = {offset, op->reference};
    if (module->link_base && (op->traits & TRAIT_CONSTANT))
        load.address = op->constant - module->link_base;
    else if (!(op->traits & TRAIT_ADDRESS) &&
             !find_indexed_table(module, offset, op, &load.address))
        return 0;
    return vec_push(&search->uses->addresses, load);
}

/* Up to the first call or jump, and with it. */
static uint64_t end_of_life(struct search *search, uint64_t offset)
{
    if (offset < search->last_exit)
        return search->last_exit;
    struct instruction op;
    for (unsigned i = 0; i <= LIFE && code_examine(search->module, offset, &op); i++) {
        offset += op.insn.size;
        if (op.insn.class > INSN_CONDITIONAL)
            return search->last_exit = offset;
    }
    return offset;
}

static int add_stretch(range_list *stretches, struct range stretch)
{
    struct range *last = stretches->count ? &stretches->items[stretches->count - 1] : NULL;
    if (!last || stretch.start > last->end)
        return vec_push(stretches, stretch);
    last->end = MAX(last->end, stretch.end);
    return 0;
}

static int examine(struct search *search, uint64_t offset)
{
    struct range within = search->offsets;
    if (!range_holds(search->code.addresses, offset))
        search->code = module_code_window(search->module, offset, 0);
    enum constant_role role = probing_constant_role(&search->code, offset);
    struct instruction op;
    if (role == CONSTANT_NONE || !range_holds(within, offset) ||
        !code_examine(search->module, offset, &op))
        return 0;
    int result = note_address(search, offset, &op);
    if (result < 0 || refers_to_no_constant(search, &op))
        return result;
    struct range stretch = {offset, offset + 1};
    if (role == CONSTANT_LOADED)
        stretch = (struct range){offset - MIN(offset - within.start, LEAD_IN),
                                 MIN(end_of_life(search, offset), within.end)};
    return add_stretch(&search->uses->stretches, stretch);
}

/* A bit for each of the STRIDE offsets from `bit` on where an instruction of 4 bytes or more
 * starts. No shorter one has room for a constant. */
static uint64_t long_instructions(const struct sweep *sweep, uint64_t bit)
{
    uint64_t starts;
    memcpy(&starts, sweep->starts + bit / 8, sizeof starts);
    return starts & ~(starts >> 1 | starts >> 2 | starts >> 3) & ((1ULL << STRIDE) - 1);
}

int constants_find_uses(const struct module *module, struct range offsets,
                        struct constant_uses *uses)
{
    struct search search = {module, offsets, uses};
    int result = sweep_get(module, &search.sweep);
    if (result < 0)
        return result;
    uint64_t start = search.sweep->code.start, end = MIN(offsets.end, search.sweep->code.end);
    for (uint64_t bit = ALIGN_DOWN(MAX(offsets.start, start) - start, 8); start + bit < end;
         bit += STRIDE) {
        uint64_t left = long_instructions(search.sweep, bit);
        for (left = probing_screen_constants(&search.code, start + bit, left); left && !result;
             left &= left - 1)
            result = examine(&search, start + bit + __builtin_ctzll(left));
    }
    return result;
}

void constant_uses_finish(struct constant_uses *uses)
{
    vec_finish(&uses->stretches);
    vec_finish(&uses->addresses);
}
