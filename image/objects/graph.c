/* A function's instructions, and the ways between them. A way too many costs a check; one too few
 * could cost a false alarm. */
#include "image/code.h"
#include "image/elf.h"
#include "image/objects/internal.h"

enum {
    MAX_STEPS = 1 << 15,
    MAX_BLOCKS = 1 << 12,
    MAX_PATH = 32, /* instructions before a jump, in which its table is looked for */
};

/* Working out what 32-bit x86 code refers to takes a sweep, which the other modules are spared. */
int graph_decode(struct study *study, bool is_in_scope)
{
    const struct module *module = study->owner->module;
    struct function_facts *facts = study->facts;
    int result = 0;
    for (uint64_t at = facts->offsets.start;
         result == 0 && at < facts->offsets.end && study->steps.count < MAX_STEPS;) {
        struct step step = {.rule = objects_frame_rule(facts, at)};
        if (!(is_in_scope ? code_describe : code_decode_plainly)(module, at, 0, &step.op,
                                                                 &step.operands))
            break;
        instruction_find_calculation(module->isa, &step.op, &step.operands);
        at = instruction_next(&step.op);
        study->is_whole = at == facts->offsets.end;
        result = vec_push(&study->steps, step);
        if (step.op.insn.class == INSN_CALL || step.op.insn.class == INSN_INDIRECT_CALL)
            result = result ?: vec_push(&facts->returns, at);
    }
    return result;
}

struct step *graph_step_at(const struct study *study, uint64_t offset)
{
    size_t index = vec_partition(&study->steps, step, step->op.pc < offset);
    bool is_there = index < study->steps.count && study->steps.items[index].op.pc == offset;
    return is_there ? &study->steps.items[index] : NULL;
}

static bool mark_case(const struct study *study, uint64_t offset)
{
    struct step *step = graph_step_at(study, offset);
    if (step)
        step->leads = step->is_case = true;
    return step;
}

/* Entries count from `origin`. One may lead to the cold part of the function. */
static bool mark_entries(const struct study *study, uint64_t table, unsigned size, uint64_t origin)
{
    const struct module *module = study->owner->module;
    bool is_found = false;
    uint64_t entry;
    for (uint64_t at = table;
         at - table < (uint64_t)MAX_BLOCKS * size && elf_read(module, at, size, &entry);
         at += size) {
        uint64_t target = origin + (size == sizeof entry ? entry : (uint64_t)(int32_t)entry);
        if (!module_is_code(module, target))
            break;
        is_found |= mark_case(study, target);
    }
    return is_found;
}

/* Whatever the code refers to is tried as a table of either kind, and as a label. */
static bool mark_table(const struct study *study, uint64_t table)
{
    const struct module *module = study->owner->module;
    bool is_found = mark_case(study, table);
    is_found |= mark_entries(study, table, sizeof(int32_t),
                             module->got ? module->got - module->link_base : table);
    is_found |= mark_entries(study, table, study->owner->convention->word_size, -module->link_base);
    return is_found;
}

static bool mark_cases(const struct study *study)
{
    bool is_found = false;
    vec_each (step, &study->steps) {
        for (size_t i = 0; i < step->operands.count; i++) {
            const struct operand *operand = &step->operands.items[i];
            if (operand->kind == OPERAND_MEMORY && operand->base == OPERAND_PC &&
                (!operand->use || operand->index != OPERAND_ABSENT))
                is_found |= mark_table(study, step->op.pc + operand->constant);
            else if (operand->kind == OPERAND_MEMORY && operand->base == OPERAND_ABSENT)
                is_found |= mark_table(study, operand->constant - study->owner->module->link_base);
        }
    }
    return is_found;
}

/* A table of short entries cannot be told by trying, so the code before its jump has to name it. */
static bool mark_arms(const struct study *study, const struct step *jump)
{
    const struct module *module = study->owner->module;
    struct insn_step path[MAX_PATH];
    size_t length = MIN((size_t)(jump - study->steps.items) + 1, COUNT_OF(path));
    for (size_t i = 0; i < length; i++) {
        const struct instruction *op = &(jump - i)->op;
        path[i] = (struct insn_step){op->bytes, module->link_base + op->pc, op->insn.size};
    }
    struct jump_table table;
    uint64_t arm;
    if (!insn_find_jump_table(module->isa, path, length, module->got, &table))
        return false;
    for (uint64_t i = 0; i < table.count; i++)
        if (!code_read_arm(module, &table, i, &arm) || !mark_case(study, arm))
            return false;
    return true;
}

/* The cold part of a function jumps back into it. */
static void mark_ways_back(const struct study *study, const struct listed_function *part)
{
    struct insn insn;
    for (uint64_t at = part->offsets.start;
         at < part->offsets.end && code_decode(study->owner->module, at, &insn); at += insn.size) {
        struct step *step = insn_is_direct(&insn) ? graph_step_at(study, insn.target) : NULL;
        if (step)
            step->leads = step->is_entered = true;
    }
}

static bool is_branch(const struct step *step)
{
    return step->op.insn.class == INSN_CONDITIONAL || step->op.insn.class == INSN_JUMP;
}

static bool is_tail_call(const struct study *study, const struct step *step)
{
    return step->op.insn.class != INSN_CONDITIONAL && frames_is_unmade(study, step);
}

static void mark_leaders(struct study *study)
{
    const struct listed_function *last_part = NULL;
    bool has_table_jump = false, needs_cases = false;
    study->steps.items[0].leads = study->steps.items[0].is_entered = true;
    /* A cold part is entered anywhere. */
    study->is_whole &= frames_is_unmade(study, study->steps.items);
    vec_each (step, &study->steps) {
        enum insn_class class = step->op.insn.class;
        struct step *next = graph_step_at(study, instruction_next(&step->op));
        if (next && (is_branch(step) || !insn_falls_through(&step->op.insn)))
            next->leads = true;
        if (class == INSN_INDIRECT_JUMP && study->owner->convention->longest_addend) {
            study->is_whole &= mark_arms(study, step) || is_tail_call(study, step);
            continue;
        }
        has_table_jump |= class == INSN_INDIRECT_JUMP;
        needs_cases |= class == INSN_INDIRECT_JUMP && !is_tail_call(study, step);
        if (!is_branch(step))
            continue;
        struct step *target = graph_step_at(study, step->op.insn.target);
        const struct listed_function *part = store_function_at(study->owner, step->op.insn.target);
        if (target)
            target->leads = true;
        else if (range_holds(study->facts->offsets, step->op.insn.target))
            study->is_whole = false;
        else if (part && part != last_part && !is_tail_call(study, step))
            mark_ways_back(study, last_part = part);
    }
    if (has_table_jump && !mark_cases(study) && needs_cases)
        study->is_whole = false;
}

static int add_way(struct study *study, uint32_t from, const struct step *to)
{
    return to ? vec_push(&study->blocks.items[to->block].sources, from) : 0;
}

/* Padding is reached by nothing, and so leads nowhere. */
static bool is_padding(const struct study *study, const struct flow_block *block)
{
    const struct step *steps = study->steps.items;
    for (size_t i = block->first; i < block->end; i++)
        if (steps[i].op.form.operation != OPERATION_NOP && !(steps[i].op.traits & TRAIT_PADDING))
            return false;
    return !block->sources.count && block->first && !steps[block->first].is_case;
}

static int add_ways(struct study *study)
{
    int result = 0;
    for (uint32_t i = 0; i < study->blocks.count; i++) {
        const struct step *last = &study->steps.items[study->blocks.items[i].end - 1];
        if (is_branch(last))
            result = result ?: add_way(study, i, graph_step_at(study, last->op.insn.target));
        vec_each (block, &study->blocks) {
            if (last->op.insn.class != INSN_INDIRECT_JUMP)
                break;
            if (study->steps.items[block->first].is_case)
                result = result ?: vec_push(&block->sources, i);
        }
    }
    for (uint32_t i = 0; i + 1 < study->blocks.count; i++) {
        const struct step *last = &study->steps.items[study->blocks.items[i].end - 1];
        if (insn_falls_through(&last->op.insn) && !is_padding(study, &study->blocks.items[i]))
            result = result ?: add_way(study, i, last + 1);
    }
    return result;
}

/* Sources first. */
static int visit(struct study *study, uint32_t index)
{
    struct flow_block *block = &study->blocks.items[index];
    if (block->is_known)
        return 0;
    block->is_known = true;
    int result = 0;
    vec_each (source, &block->sources)
        result = result ?: visit(study, *source);
    return result ?: vec_push(&study->order, index);
}

int graph_connect(struct study *study)
{
    mark_leaders(study);
    int result = 0;
    for (uint32_t i = 0; result == 0 && i < study->steps.count; i++) {
        if (study->steps.items[i].leads)
            result = vec_push(&study->blocks, (struct flow_block){i});
        if (result == 0) {
            study->steps.items[i].block = study->blocks.count - 1;
            study->blocks.items[study->blocks.count - 1].end = i + 1;
        }
    }
    study->is_whole &= study->blocks.count <= MAX_BLOCKS;
    if (result < 0 || !study->is_whole)
        return result;
    result = add_ways(study);
    for (uint32_t i = study->blocks.count; result == 0 && i--;)
        result = visit(study, i);
    vec_each (block, &study->blocks)
        block->is_known = false;
    return result;
}
