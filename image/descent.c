/* Follows leads along the flow of control. From a lead that is less than certain, all the code
 * that direct branches reach is accepted together or not at all. */
#include "image/code.h"
#include "image/discovery.h"
#include "image/elf.h"

enum {
    MAX_PATH = 1024, /* instructions searched for the address of a jump table */
    MAX_CASES = 1 << 16,
    MAX_REREADING = 16, /* steps taken for each byte of code, which bounds failed attempts */
};

/* An instruction that was read, and the step that led to it. */
struct step {
    uint32_t offset, from;
    uint8_t size;
    bool is_jump;
};

struct descent {
    struct discovery *discovery;
    const struct module *module;
    VEC(struct step) steps; /* the first stands for "none" */
    VEC(struct lead) pending;
    uint64_t steps_left;
};

static bool overlaps_proven(const struct descent *descent, uint64_t offset, unsigned size)
{
    for (unsigned i = 1; i < size; i++)
        if (discovery_has(descent->discovery, MARK_START, offset + i))
            return true;
    return false;
}

static bool looks_like_data(const struct descent *descent, uint64_t offset,
                            const struct instruction *op, bool was_fallen_into)
{
    if (op->traits & TRAIT_ODD)
        return true;
    /* The linker points a call of an undefined weak function at address 0. */
    if (insn_is_direct(&op->insn) && !module_is_code(descent->module, op->insn.target) &&
        op->insn.target != -descent->module->link_base)
        return true;
    for (unsigned i = 0; i < op->insn.size; i++)
        if (discovery_has(descent->discovery, MARK_DATA, offset + i) ||
            ((i || was_fallen_into) && discovery_has(descent->discovery, MARK_POINTED, offset + i)))
            return true;
    return false;
}

/* Reads on from `lead` while control falls through. 1 if all is well, 0 if it cannot be code. */
static int read_run(struct descent *descent, enum lead_kind kind, struct lead lead, bool is_first)
{
    struct discovery *discovery = descent->discovery;
    if (discovery_has(discovery, MARK_START, lead.offset))
        return 1;
    if (sweep_is_inside_instruction(descent->module, discovery->sweep, lead.offset))
        return 0;
    for (uint64_t offset = lead.offset; !discovery_has(discovery, MARK_START, offset);) {
        struct instruction op;
        const struct step *from = &descent->steps.items[lead.from];
        bool was_fallen_into = from->offset + from->size == offset && !from->is_jump;
        if (!descent->steps_left || !code_examine_plainly(descent->module, offset, &op) ||
            overlaps_proven(descent, offset, op.insn.size) ||
            (kind != LEAD_CERTAIN && looks_like_data(descent, offset, &op, was_fallen_into)))
            return 0;
        descent->steps_left--;
        struct step step = {offset, lead.from, op.insn.size, !insn_falls_through(&op.insn)};
        if (vec_push(&descent->steps, step) < 0)
            return -ERROR_MEMORY;
        discovery_mark(discovery, MARK_START, offset);
        lead.from = descent->steps.count - 1;
        if ((op.insn.class == INSN_CONDITIONAL || op.insn.class == INSN_JUMP) &&
            module_is_code(descent->module, op.insn.target) &&
            vec_push(&descent->pending, (struct lead){op.insn.target, lead.from}) < 0)
            return -ERROR_MEMORY;
        if (!insn_falls_through(&op.insn) || insn_may_resume(&op.insn))
            return 1;
        offset += op.insn.size;
    }
    /* A function does not run into other code before its first jump; data before code does. */
    return !(is_first && kind >= LEAD_POINTER);
}

static int follow_jump_table(struct descent *descent, uint32_t jump)
{
    const struct module *module = descent->module;
    struct insn_step path[MAX_PATH];
    size_t length = 0, available;
    for (uint32_t at = jump; at && length < MAX_PATH; at = descent->steps.items[at].from) {
        const struct step *step = &descent->steps.items[at];
        path[length++] = (struct insn_step){module_bytes_at(module, step->offset, &available),
                                            module->link_base + step->offset, step->size};
    }
    struct jump_table table;
    uint64_t arm;
    if (!insn_find_jump_table(module->isa, path, length, module->got, &table) ||
        table.count > MIN(MAX_CASES, descent->steps_left))
        return 0;
    descent->steps_left -= table.count;
    /* One impossible arm shows that the table or its size was misread. */
    for (uint64_t i = 0; i < table.count; i++)
        if (!code_read_arm(module, &table, i, &arm) ||
            sweep_is_inside_instruction(module, descent->discovery->sweep, arm))
            return 0;
    int result = 0;
    for (uint64_t i = 0; result == 0 && i < table.count && code_read_arm(module, &table, i, &arm);
         i++)
        result = discovery_add_lead(descent->discovery, LEAD_RESUME, arm, jump);
    return result;
}

/* Where functions are listed, their pointers tell nothing new, and other pointers are to data. */
static int follow_reference(struct descent *descent, const struct range *listed,
                            const struct instruction *op)
{
    const struct module *module = descent->module;
    bool is_start_up = listed && listed->start == module->entry;
    discovery_note_reference(descent->discovery, op->traits, op->reference);
    if (listed && !is_start_up)
        return 0;
    if (op->traits & TRAIT_ADDRESS)
        return discovery_add_lead(descent->discovery, LEAD_POINTER, op->reference, 0);
    if ((op->traits & TRAIT_BASED_ADDRESS) && module->got && op->displacement < 0)
        return discovery_add_lead(descent->discovery, LEAD_POINTER,
                                  module->got - module->link_base + op->displacement, 0);
    uint64_t constant = op->constant - module->link_base;
    if (!(op->traits & TRAIT_CONSTANT) || !module->private->is_fixed ||
        !module_is_code(module, constant))
        return 0;
    discovery_mark(descent->discovery, MARK_CONSTANT, constant);
    return discovery_add_lead(descent->discovery, is_start_up ? LEAD_POINTER : LEAD_NUMBER,
                              constant, 0);
}

/* Draws the consequences of a step that is now proven. */
static int accept_step(struct descent *descent, uint32_t index)
{
    struct discovery *discovery = descent->discovery;
    uint64_t offset = descent->steps.items[index].offset;
    struct instruction op;
    if (!code_examine_plainly(descent->module, offset, &op))
        return 0;
    const struct range *listed = sweep_function_at(discovery->sweep, offset);
    uint64_t next = offset + op.insn.size;
    int result = follow_reference(descent, listed, &op);
    if (op.insn.class == INSN_CONDITIONAL)
        discovery_mark(discovery, MARK_BRANCH, offset);
    if (result == 0 && op.insn.class == INSN_INDIRECT_JUMP)
        result = follow_jump_table(descent, index);
    if (result == 0 && insn_may_resume(&op.insn) && !(listed && next == listed->end))
        result = discovery_add_lead(discovery, LEAD_RESUME, next, index);
    if (result == 0 && op.insn.class == INSN_CALL && op.insn.target != next)
        result = discovery_add_entry(discovery, op.insn.target);
    return result;
}

/* Whether some instruction that could end a function, or pad one, ends at `offset`. */
static bool follows_a_break(const struct module *module, uint64_t offset)
{
    struct instruction op;
    for (unsigned size = 1; size <= INSN_MAX_SIZE; size++)
        if (code_examine_plainly(module, offset - size, &op) && op.insn.size == size &&
            ((op.traits & TRAIT_PADDING) || !insn_falls_through(&op.insn) ||
             op.insn.class == INSN_CALL))
            return true;
    return false;
}

static bool may_start_function(const struct module *module, enum lead_kind kind, uint64_t offset)
{
    struct instruction op;
    return code_examine_plainly(module, offset, &op) && (op.traits & TRAIT_OPENER) &&
           (kind != LEAD_NUMBER || follows_a_break(module, offset));
}

static int follow(struct descent *descent, enum lead_kind kind, struct lead lead)
{
    struct discovery *discovery = descent->discovery;
    if (discovery_has(discovery, MARK_START, lead.offset) ||
        (kind >= LEAD_POINTER && !may_start_function(descent->module, kind, lead.offset)))
        return 0;
    size_t first = descent->steps.count;
    descent->pending.count = 0;
    int result = read_run(descent, kind, lead, true);
    for (size_t i = 0; i < descent->pending.count && result >= (kind != LEAD_CERTAIN); i++)
        result = read_run(descent, kind, descent->pending.items[i], false);
    if (result < 0)
        return result;
    if (result == 0 && kind != LEAD_CERTAIN) {
        while (descent->steps.count > first)
            discovery_unmark(discovery, MARK_START,
                             descent->steps.items[--descent->steps.count].offset);
        return 0;
    }
    if (kind >= LEAD_POINTER)
        discovery_mark(discovery, MARK_ENTRY, lead.offset);
    result = 0;
    for (size_t i = first; result == 0 && i < descent->steps.count; i++)
        result = accept_step(descent, i);
    return result;
}

int discovery_follow_leads(struct discovery *discovery)
{
    struct range code = discovery->sweep->code;
    struct descent descent = {discovery, discovery->module};
    descent.steps_left = MAX_REREADING * MIN(code.end - code.start, discovery->module->size);
    int result = vec_push(&descent.steps, (struct step){0});
    size_t followed[LEAD_KINDS] = {0};
    for (enum lead_kind kind = 0; result == 0 && kind < LEAD_KINDS;) {
        if (followed[kind] == discovery->leads[kind].count) {
            kind++;
            continue;
        }
        result = follow(&descent, kind, discovery->leads[kind].items[followed[kind]++]);
        kind = LEAD_CERTAIN;
    }
    vec_finish(&descent.steps);
    vec_finish(&descent.pending);
    return result;
}
