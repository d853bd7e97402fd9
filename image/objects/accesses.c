/* Says of each access how its address comes about, and so how it can be checked.
 *
 * - `array[i]`, made from the very start of a known variable, has to stay in it. Optimized code may
 *   have folded a constant into that start, so there it may land in any neighbour that could be
 *   meant.
 * - One access through a passed pointer is not judged, as the pointer may be biased; nor is a read
 *   of 8 bytes or more that starts inside its object, or a vector load by which strings are
 *   scanned.
 * - A whole word of a guard may be read through a plain pointer, as by a walker of frame pointers.
 *   In a module that may have an unwinder linked in, so may any that is reached with no index and
 *   no loop.
 * - In optimized C++, an unnamed temporary may share a variable's place, so padding is not guarded.
 *
 * A function of over 32,768 instructions or 4,096 blocks goes unchecked, and a variable's
 * members are told apart for 256 structs. */
#include <string.h>

#include "image/code.h"
#include "image/elf.h"
#include "image/objects/internal.h"

enum {
    LONGEST_STEP = 256,
    LONGEST_PADDING = 31,
    FURTHEST = 4096, /* from its variable, that an access is still taken for a fault */
};

/* The struct that a value points to. */
struct typed_value {
    struct value value;
    Dwarf_Die target;
};

struct classifier {
    struct study *study;
    VEC(struct typed_value) typed;
    struct state state;
    struct value stacked[LAYOUT_ARGUMENTS]; /* from the top, where 32-bit x86 code has arguments */
};

static int add_event(struct study *study, size_t step, enum event_kind kind, unsigned run)
{
    return vec_push(&study->facts->events,
                    (struct code_event){study->steps.items[step].op.pc, kind, run});
}

/* ---- Runs ---- */

/* By how much a source of the symbol's block has moved it on; INT64_MAX if it has replaced it. */
static int64_t step_from(const struct flow_block *source, uint32_t symbol)
{
    const struct value *value = &source->out->at[symbol_location(symbol)];
    bool is_step = !value->anchor && value->terms[0].symbol == symbol &&
                   value->terms[0].scale == 1 && !value->terms[1].symbol &&
                   value->constant >= -LONGEST_STEP && value->constant <= LONGEST_STEP;
    return is_step ? value->constant : INT64_MAX;
}

static const struct flow_block *block_of(const struct study *study, uint32_t symbol)
{
    return &study->blocks.items[study->steps.items[symbol_step(symbol)].block];
}

/* Whether the symbol is moved on round a loop, whose steps `loop` then grows to hold. */
static bool is_induction(const struct study *study, uint32_t symbol, struct range *loop)
{
    const struct flow_block *head = block_of(study, symbol);
    if (!symbol_is_join(symbol) || study->steps.items[head->first].is_entered)
        return false;
    bool moves = false;
    vec_each (index, &head->sources) {
        const struct flow_block *source = &study->blocks.items[*index];
        int64_t step = step_from(source, symbol);
        if (step && step != INT64_MAX) {
            moves = true;
            loop->start = MIN(loop->start, MIN(source->first, head->first));
            loop->end = MAX(loop->end, MAX(source->end, head->end));
        }
    }
    return moves;
}

/* The innermost loop is the one that counts, and no other part of the address may change in it. */
static uint32_t find_induction(const struct study *study, size_t step, const struct value *address,
                               struct range *loop)
{
    uint32_t best = 0;
    for (const struct term *at = address->terms; at < address->terms + MAX_TERMS; at++) {
        struct range own = {step, step + 1};
        if (at->symbol && at->scale && is_induction(study, at->symbol, &own) &&
            (!best || own.end - own.start < loop->end - loop->start)) {
            best = at->symbol;
            *loop = own;
        }
    }
    return best;
}

static bool is_steady(const struct study *study, const struct value *address, uint32_t induction,
                      struct range loop)
{
    for (const struct term *at = address->terms; at < address->terms + MAX_TERMS; at++) {
        bool moves_too = at->symbol && symbol_step(at->symbol) == symbol_step(induction) &&
                         is_induction(study, at->symbol, &(struct range){0});
        if (at->symbol && !moves_too && range_holds(loop, symbol_step(at->symbol)))
            return false;
    }
    return true;
}

/* A run begins wherever a part of its address gets a value that is not the next step. */
static int begin_runs(struct study *study, uint32_t symbol, uint32_t induction, unsigned run)
{
    if (!symbol_is_join(symbol) || symbol_step(symbol) != symbol_step(induction))
        return add_event(study, symbol_step(symbol), EVENT_NEW_RUN, run);
    int result = 0;
    vec_each (index, &block_of(study, symbol)->sources) {
        const struct flow_block *source = &study->blocks.items[*index];
        if (step_from(source, symbol) == INT64_MAX)
            result = result ?: add_event(study, source->end - 1, EVENT_NEW_RUN, run);
    }
    return result;
}

/* ---- Anchors ---- */

struct indexing {
    const variable_list *variables;
    unsigned size; /* of the access */
    /* A constant of the index may be a part of the origin, which is then another variable's. */
    bool may_be_folded;
    bool has_unknown_gaps;
};

static bool suits_access(const struct indexing *indexing, const struct variable *variable)
{
    return !variable->is_scalar && variable->element_size <= indexing->size;
}

/* An optimizer narrows a load to the bytes that are used, and programs take words apart. So where
 * the origin proves nothing, neither does a neighbour's type. */
static bool may_be_meant(const struct indexing *indexing, const struct variable *variable)
{
    return variable->is_vague || suits_access(indexing, variable) ||
           (indexing->may_be_folded &&
            variable->extent.end - variable->extent.start > indexing->size);
}

static bool is_unknown_gap(const struct indexing *indexing, const struct variable *before)
{
    return indexing->has_unknown_gaps &&
           before[1].extent.start - before->extent.end > LONGEST_PADDING;
}

static struct extent find_forbidden(const struct indexing *indexing, const struct variable *own)
{
    const struct variable *first = indexing->variables->items, *at;
    const struct variable *end = first + indexing->variables->count;
    struct extent forbidden = {own->extent.start - FURTHEST, own->extent.end + FURTHEST};
    for (at = own; indexing->may_be_folded && at < end; at++) {
        if (at > own && may_be_meant(indexing, at)) {
            forbidden.end = MIN(forbidden.end, at->extent.start);
            break;
        }
        if (at + 1 < end ? is_unknown_gap(indexing, at) : indexing->has_unknown_gaps) {
            forbidden.end = MIN(forbidden.end, at->extent.end);
            break;
        }
    }
    /* The start of one variable may be meant as the end of the one before. */
    for (at = own; at > first; at--) {
        bool is_adjacent = at == own && at[-1].extent.end == own->extent.start;
        if (is_unknown_gap(indexing, at - 1))
            break;
        if ((indexing->may_be_folded || is_adjacent) && may_be_meant(indexing, at - 1)) {
            forbidden.start = MAX(forbidden.start, at[-1].extent.end);
            return forbidden;
        }
    }
    if (indexing->has_unknown_gaps)
        forbidden.start = MAX(forbidden.start, at->extent.start);
    return forbidden;
}

/* The origin has to be the very start of a variable. Anywhere else it may be biased. */
static bool anchor_site(const struct study *study, const struct step *step,
                        const struct value *address, struct access_site *site)
{
    const struct module *module = study->owner->module;
    bool is_local = address->anchor == ANCHOR_FRAME;
    struct indexing indexing = {
        is_local ? &study->variables : &study->owner->globals,
        step->operands.items[site->operand].size,
        study->is_optimized && (is_local || module->private->is_fixed || module->isa == ISA_X86_32),
    };
    int64_t origin = address->origin;
    /* Where an address is made in steps, the first may be any variable's, or none. */
    if (study->owner->convention->longest_addend) {
        bool has_steps = study->is_optimized || (is_local && study->is_large);
        indexing.may_be_folded |= has_steps || address->constant != origin;
        origin = has_steps ? address->constant : origin;
    }
    /* Constants have no symbols. */
    indexing.has_unknown_gaps =
        !is_local && (indexing.may_be_folded || !module_is_writable(module, origin));
    size_t index = vec_partition(indexing.variables, at, at->extent.start < origin);
    if (index == indexing.variables->count || (is_local && !step->rule.base))
        return false;
    const struct variable *own = &indexing.variables->items[index];
    int64_t size = own->extent.end - own->extent.start;
    if (own->extent.start != origin || own->is_vague || !suits_access(&indexing, own) ||
        size <= indexing.size || size > INT32_MAX / 2)
        return false;
    int64_t shift = is_local ? step->rule.cfa_offset : 0;
    struct extent forbidden = find_forbidden(&indexing, own);
    site->base = is_local ? step->bases[0].number : OPERAND_ABSENT;
    site->variable = (struct extent){own->extent.start + shift, own->extent.end + shift};
    site->forbidden = (struct extent){forbidden.start + shift, forbidden.end + shift};
    return true;
}

/* ---- Sites ---- */

static enum address_kind plain_kind(const struct value *address)
{
    for (const struct term *at = address->terms; at < address->terms + MAX_TERMS; at++)
        if (at->symbol && abs(at->scale) > 1)
            return ADDRESS_INDEXED;
    return address->anchor || address->terms[1].symbol ? ADDRESS_SUM : ADDRESS_POINTER;
}

static int add_site(struct classifier *classifier, const struct step *step, unsigned number)
{
    struct study *study = classifier->study;
    const struct operand *operand = &step->operands.items[number];
    struct value address = values_address(study, step, &classifier->state, operand);
    bool is_repeated = operand->use & USE_REPEATED;
    if ((address.anchor && !address.terms[0].symbol && !is_repeated) ||
        (operand->base == study->owner->convention->stack_pointer &&
         operand->index == OPERAND_ABSENT))
        return 0;
    struct access_site site = {step->op.pc, number, plain_kind(&address)};
    struct range loop = {0};
    uint32_t induction = find_induction(study, step - study->steps.items, &address, &loop);
    int result = 0;
    /* A compiler may count a loop's index from anywhere. */
    if (!is_repeated && study->is_whole && address.anchor && !address.is_difference &&
        !(induction && study->is_optimized) && anchor_site(study, step, &address, &site)) {
        site.kind = ADDRESS_ANCHORED;
    } else if (!is_repeated && induction && is_steady(study, &address, induction, loop)) {
        site.kind = ADDRESS_RUNNING;
        site.run = study->owner->next_run++ % RUN_SLOTS;
        for (size_t i = 0; i < MAX_TERMS && address.terms[i].symbol; i++)
            result = result ?: begin_runs(study, address.terms[i].symbol, induction, site.run);
    }
    return result ?: vec_push(&study->facts->sites, site);
}

/* ---- Members that are passed to string functions ---- */

static int note_pointers(struct classifier *classifier, const struct step *step)
{
    int result = 0;
    bool is_call = step->op.insn.class == INSN_CALL;
    vec_each (pointer, &classifier->study->pointers) {
        int location = pointer->reg >= 0
                           ? pointer->reg
                           : values_slot(classifier->study, pointer->slot,
                                         classifier->study->owner->convention->word_size);
        if (location >= 0 && (pointer->offset ? pointer->offset == step->op.pc : is_call))
            result = result
                         ?: vec_push(&classifier->typed,
                                     (struct typed_value){classifier->state.at[location],
                                                          pointer->target});
    }
    return result;
}

static bool takes_strings(const char *name)
{
    static const char *const parts[] = {"strcpy",  "stpcpy",  "strncpy", "stpncpy", "strcat",
                                        "strncat", "strlcpy", "strlen",  "sprintf", "snprintf",
                                        "wcscpy",  "wcsncpy", "wcscat",  "wcsncat", "wcslen"};
    name += name ? strspn(name, "_") : 0;
    for (size_t i = 0; name && i < COUNT_OF(parts); i++) {
        size_t length = strlen(parts[i]);
        if (strncmp(name, parts[i], length) == 0 &&
            (!name[length] || strcmp(name + length, "_chk") == 0))
            return true;
    }
    return false;
}

/* Pointers of several types may have one value, and then have to agree. */
static int add_passed(struct classifier *classifier, const struct step *call, unsigned argument)
{
    enum isa isa = classifier->study->owner->module->isa;
    uint8_t holder = isa_argument_register(isa, argument);
    const struct value *value =
        holder == OPERAND_UNKNOWN ? &classifier->stacked[argument] : &classifier->state.at[holder];
    struct passed_member passed = {instruction_next(&call->op), argument};
    object_list members = {0};
    int result = 0;
    vec_each (typed, &classifier->typed) {
        if (result < 0 || value->anchor || typed->value.anchor || !value->terms[0].symbol ||
            memcmp(value->terms, typed->value.terms, sizeof value->terms) != 0)
            continue;
        members.count = 0;
        result = variables_list_members(&typed->target, typed->value.constant, &members);
        vec_each (member, &members)
            if (member->start == value->constant && member->size > passed.member.size)
                passed.member = *member;
    }
    vec_finish(&members);
    return result || !passed.member.kind ? result
                                         : vec_push(&classifier->study->facts->passed, passed);
}

static void follow_stack(struct classifier *classifier, const struct step *step)
{
    const int32_t word = sizeof(uint32_t);
    struct stack_effect effect = instruction_stack_effect(&step->op, &step->operands);
    struct value before[LAYOUT_ARGUMENTS], unknown = {0};
    memcpy(before, classifier->stacked, sizeof before);
    bool is_kept = effect.is_known && step->op.insn.class == INSN_OTHER;
    for (int32_t i = 0; i < LAYOUT_ARGUMENTS; i++) {
        uint32_t from = i + effect.change / word;
        struct value *value = &classifier->stacked[i];
        *value = is_kept && from < LAYOUT_ARGUMENTS ? before[from] : unknown;
        if (effect.stores && effect.place == i * word)
            *value = effect.source ? values_operand(classifier->study, step, &classifier->state,
                                                    effect.source)
                                   : unknown;
    }
}

static int classify_step(struct classifier *classifier, const struct step *step)
{
    struct study *study = classifier->study;
    int result = note_pointers(classifier, step);
    for (unsigned i = 0; result == 0 && i < step->operands.count; i++) {
        const struct operand *operand = &step->operands.items[i];
        if (operand->kind == OPERAND_MEMORY && (operand->use & (USE_READ | USE_WRITTEN)))
            result = add_site(classifier, step, i);
    }
    if (step->op.insn.class == INSN_CALL && classifier->typed.count &&
        takes_strings(code_callee_name(study->owner->module, step->op.insn.target)))
        for (unsigned i = 0; i < LAYOUT_ARGUMENTS; i++)
            result = result ?: add_passed(classifier, step, i);
    if (study->owner->module->isa == ISA_X86_32)
        follow_stack(classifier, step);
    return result;
}

/* Only a frame whose addresses get about can be overflowed, so only its guards are marked. But a
 * guard that lies below its frame's variables is the first that an overflow in a callee meets. */
static int add_frame_events(struct study *study)
{
    const struct function_facts *facts = study->facts;
    bool has_guards = facts->guard.start || facts->canary;
    bool is_at_risk = study->exposed.count || (study->owner->convention->has_link_register &&
                                               facts->guard.start == -study->frame_size);
    if (!has_guards || !is_at_risk || study->is_realigned ||
        !frames_is_unmade(study, study->steps.items))
        return 0;
    int result = add_event(study, 0, EVENT_ENTER, 0);
    vec_each (step, &study->steps) {
        const struct insn *insn = &step->op.insn;
        bool leaves = insn->class == INSN_RETURN ||
                      (insn->class == INSN_JUMP && !graph_step_at(study, insn->target));
        if (leaves && frames_is_unmade(study, step))
            result = result ?: add_event(study, step - study->steps.items, EVENT_LEAVE, 0);
    }
    return result;
}

static int compare_events(const void *left, const void *right)
{
    const struct code_event *a = left, *b = right;
    return COMPARE(a->offset, b->offset) ?: COMPARE(a->kind, b->kind);
}

int accesses_classify(struct study *study)
{
    int result = study->is_whole ? values_solve(study) : 0;
    if (result < 0)
        return result;
    /* Each block then stands alone. */
    if (result == 0) {
        study->is_whole = false;
        study->pointers.count = 0;
        vec_each (block, &study->blocks)
            block->sources.count = 0;
    }
    struct classifier classifier = {study};
    result = add_frame_events(study);
    vec_each (block, &study->blocks) {
        values_enter(study, block, &classifier.state);
        memset(classifier.stacked, 0, sizeof classifier.stacked);
        for (size_t i = block->first; result == 0 && i < block->end; i++) {
            result = classify_step(&classifier, &study->steps.items[i]);
            values_advance(study, &study->steps.items[i], &classifier.state);
        }
    }
    vec_finish(&classifier.typed);
    vec_sort(&study->facts->events, compare_events);
    return result;
}
