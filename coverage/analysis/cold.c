/* Compilers move the unlikely paths of a function to another section. That part has an unwind entry
 * of its own, and a symbol NAME.cold, but nothing calls it: its function jumps there. In a stripped
 * file it must be told from a function that another one ends by jumping to. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/error.h"
#include "coverage/analysis/steps.h"

enum {
    LARGEST_ENTRY_FRAME = 8 /* bytes on the stack as a function starts: its return address */
};

/* What the jumps between functions say of one of them. */
struct evidence {
    struct function *source;  /* the function that jumps into it */
    struct function *resumed; /* one that it jumps into, past the start */
    struct function *owner;   /* the verdict */
    bool is_shared;           /* it is called, or several functions jump into it */
    bool is_entered_at_start, is_entered_inside, is_entered_conditionally;
    bool returns; /* itself, or by a tail call */
};

static void note_transfer(struct module_analysis *module, struct evidence *all,
                          struct function *from, enum insn_class class, uint64_t target)
{
    if (range_holds(from->offsets, target) && class != INSN_CALL)
        return;
    const struct function *found = analysis_function_at(module, target);
    struct evidence *own = &all[from - module->functions.items];
    bool is_start = !found || found->offsets.start == target;
    own->returns |= class != INSN_CALL && is_start;
    if (!found)
        return;
    size_t index = found - module->functions.items;
    struct evidence *other = &all[index];
    other->is_shared |= class == INSN_CALL || (other->source && other->source != from);
    other->source = from;
    other->is_entered_at_start |= is_start;
    other->is_entered_inside |= !is_start;
    other->is_entered_conditionally |= class != INSN_JUMP;
    if (!is_start && class != INSN_CALL)
        own->resumed = &module->functions.items[index];
}

static void gather(struct module_analysis *module, struct evidence *all, struct function *function)
{
    function_each_block (block, module, function) {
        if (block->target != PROFILE_NONE)
            note_transfer(module, all, function, block->class, block->target);
        const struct switch_jump *jump =
            block->class == INSN_INDIRECT_JUMP ? analysis_switch_of(module, block) : NULL;
        struct range cases = jump ? jump->cases : (struct range){0};
        for (size_t i = cases.start; i < cases.end; i++)
            note_transfer(module, all, function, block->class, module->cases.items[i].target);
        all[function - module->functions.items].returns |=
            block->class == INSN_RETURN || (block->class == INSN_INDIRECT_JUMP && !jump);
    }
}

static bool starts_inside_a_frame(Dwarf_CFI *cfi, uint64_t address)
{
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return false;
    Dwarf_Op *rule;
    size_t length;
    bool is_inside = dwarf_frame_cfa(frame, &rule, &length) == 0 && length &&
                     (rule->atom != DW_OP_bregx || rule->number2 > LARGEST_ENTRY_FRAME);
    free(frame);
    return is_inside;
}

static bool is_cold(const struct module_analysis *module, const struct function *function,
                    const struct evidence *evidence, Dwarf_CFI *cfi)
{
    if (function->symbol)
        return strstr(function->symbol, ".cold") != NULL;
    if (starts_inside_a_frame(cfi, module->module->link_base + function->offsets.start))
        return true;
    return evidence->is_entered_at_start &&
           (evidence->is_entered_inside || evidence->resumed == evidence->source ||
            (evidence->is_entered_conditionally && !evidence->returns));
}

static void find_owners(struct module_analysis *module, struct evidence *all)
{
    vec_each (function, &module->functions)
        gather(module, all, function);
    Elf *elf = elf_memory((char *)module->module->bytes, module->module->size);
    Dwarf_CFI *cfi = elf ? dwarf_getcfi_elf(elf) : NULL;
    vec_each (function, &module->functions) {
        struct evidence *evidence = &all[function - module->functions.items];
        struct function *owner = evidence->source ?: evidence->resumed;
        if (owner && !evidence->is_shared && is_cold(module, function, evidence, cfi))
            evidence->owner = owner;
    }
    if (cfi)
        dwarf_cfi_end(cfi);
    elf_end(elf);
}

static int join(struct module_analysis *module, struct function *owner, const struct function *part)
{
    owner->cold.offsets = part->offsets;
    owner->cold.blocks = part->blocks;
    owner->first_input = MIN(owner->first_input, part->first_input);
    owner->ratios[METRIC_FUNCTIONS].covered |= part->ratios[METRIC_FUNCTIONS].covered;
    for (enum metric metric = METRIC_BLOCKS; metric <= METRIC_BRANCHES; metric++) {
        owner->ratios[metric].covered += part->ratios[metric].covered;
        owner->ratios[metric].total += part->ratios[metric].total;
    }
    return vec_push(&module->cold_parts, (struct cold_part){part->offsets, owner->offsets.start});
}

int cold_parts_join(struct module_analysis *module)
{
    struct evidence *all = calloc(module->functions.count + 1, sizeof *all);
    if (!all)
        return fail_memory();
    find_owners(module, all);
    struct function *functions = module->functions.items;
    int result = 0;
    for (size_t i = 0; i < module->functions.count; i++) {
        struct function *owner = all[i].owner;
        if (owner && !all[owner - functions].owner && !owner->cold.blocks.end &&
            !functions[i].cold.blocks.end)
            result = result ?: join(module, owner, &functions[i]);
        else
            all[i].owner = NULL;
    }
    size_t kept = 0;
    for (size_t i = 0; i < module->functions.count; i++)
        if (!all[i].owner)
            functions[kept++] = functions[i];
    module->functions.count = kept;
    free(all);
    return result;
}
