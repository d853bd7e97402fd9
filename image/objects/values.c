/* What each register and slot holds, as a sum of an address in the frame or the module, a constant,
 * and multiples of symbols. Widths are not minded: an index that wraps round is a fault anyway. */
#include <string.h>

#include "image/elf.h"
#include "image/objects/internal.h"

enum {
    MAX_PASSES = 24,
    MAX_SCALE = 1 << 20,
};

/* A step of the calculation may give up. */
struct result {
    struct value value;
    bool is_lost;
};

static struct value symbol_value(size_t step, unsigned location, bool is_join)
{
    return (struct value){.terms = {{symbol_make(step, location, is_join), 1}}};
}

static bool is_same(const struct value *a, const struct value *b)
{
    return a->constant == b->constant && a->origin == b->origin && a->anchor == b->anchor &&
           a->has_origin == b->has_origin && a->is_difference == b->is_difference &&
           memcmp(a->terms, b->terms, sizeof a->terms) == 0;
}

static void add_term(struct result *sum, uint32_t symbol, int64_t scale)
{
    struct term *terms = sum->value.terms, *at = terms;
    while (at < terms + MAX_TERMS && at->symbol && at->symbol != symbol)
        at++;
    if (at == terms + MAX_TERMS || llabs(at->scale + scale) > MAX_SCALE)
        sum->is_lost = true;
    else
        *at = (struct term){symbol, (int32_t)(at->scale + scale)};
}

static void add(struct result *sum, struct value more, int64_t scale)
{
    struct value *value = &sum->value;
    value->is_difference |= more.is_difference || (more.anchor && scale < 0);
    if (llabs(scale) > MAX_SCALE || (more.anchor && (value->anchor || scale != 1))) {
        sum->is_lost = true;
        return;
    }
    if (more.anchor) {
        value->anchor = more.anchor;
        value->origin = more.origin;
        value->has_origin = more.has_origin;
    }
    value->constant = (int64_t)(value->constant + (uint64_t)more.constant * scale);
    for (size_t i = 0; i < MAX_TERMS && more.terms[i].symbol; i++)
        add_term(sum, more.terms[i].symbol, more.terms[i].scale * scale);
}

/* In a program with fixed addresses, a number may be one. */
static struct value number(const struct study *study, int64_t constant)
{
    const struct module *module = study->owner->module;
    uint64_t offset = constant - module->link_base;
    if (module->private->is_fixed && offset < module->extent)
        return (struct value){(int64_t)offset, (int64_t)offset, .anchor = ANCHOR_MODULE, true};
    return (struct value){constant};
}

static struct value register_value(const struct step *step, const struct state *state,
                                   unsigned number)
{
    int64_t place;
    if (frames_register_place(step, number, &place))
        return (struct value){place, .anchor = ANCHOR_FRAME};
    return state->at[number];
}

static void settle_origin(struct value *value)
{
    if (value->anchor && !value->has_origin) {
        value->origin = value->constant;
        value->has_origin = true;
    }
}

static struct result address_of(const struct study *study, const struct step *step,
                                const struct state *state, const struct operand *operand)
{
    struct result sum = {.is_lost = operand->modifier || operand->base == OPERAND_UNKNOWN ||
                                    operand->index == OPERAND_UNKNOWN};
    if (operand->base == OPERAND_PC)
        sum.value =
            (struct value){(int64_t)step->op.pc + operand->constant, .anchor = ANCHOR_MODULE};
    else
        sum.value = number(study, operand->constant);
    if (operand->base < REGISTER_COUNT)
        add(&sum, register_value(step, state, operand->base), 1);
    settle_origin(&sum.value);
    if (operand->index < REGISTER_COUNT)
        add(&sum, register_value(step, state, operand->index), 1 << operand->shift);
    settle_origin(&sum.value);
    return sum;
}

struct value values_address(const struct study *study, const struct step *step,
                            const struct state *state, const struct operand *operand)
{
    struct result sum = address_of(study, step, state, operand);
    return sum.is_lost ? symbol_value(step - study->steps.items, 0, false) : sum.value;
}

int values_slot(const struct study *study, int64_t place, unsigned size)
{
    for (size_t i = 0; i < study->slot_count; i++)
        if (study->slots[i].start == place && study->slots[i].size == size)
            return (int)(REGISTER_COUNT + i);
    return -1;
}

static int location_of(const struct study *study, const struct step *step,
                       const struct operand *operand)
{
    int64_t place;
    if (operand->kind == OPERAND_REGISTER && operand->size >= sizeof(uint32_t))
        return operand->base;
    if (frames_place(step, operand, &place) && operand->index == OPERAND_ABSENT)
        return values_slot(study, place, operand->size);
    return -1;
}

struct value values_operand(const struct study *study, const struct step *step,
                            const struct state *state, const struct operand *operand)
{
    int location = location_of(study, step, operand);
    return location < 0 ? (struct value){0} : register_value(step, state, location);
}

static void add_operand(const struct study *study, const struct step *step,
                        const struct state *state, unsigned index, int64_t scale,
                        struct result *sum)
{
    const struct operand *operand = &step->operands.items[index];
    int location = location_of(study, step, operand);
    if (operand->kind == OPERAND_CONSTANT)
        add(sum, number(study, operand->constant), scale);
    else if (location >= 0)
        add(sum, register_value(step, state, location), scale);
    else if (operand->kind == OPERAND_MEMORY && scale == 1)
        add(sum,
            symbol_value(step - study->steps.items, study->owner->convention->stack_pointer, false),
            1);
    else
        sum->is_lost = true;
    settle_origin(&sum->value);
}

static struct result calculate(const struct study *study, const struct step *step,
                               const struct state *state)
{
    const struct operand *items = step->operands.items;
    enum calculation calculation = step->operands.calculation;
    struct result sum = {0};
    switch (calculation) {
    case CALCULATION_ADDRESS:
        return address_of(study, step, state, &items[1]);
    case CALCULATION_PAGE:
        sum.value =
            (struct value){(int64_t)step->op.pc + items[1].constant, .anchor = ANCHOR_MODULE};
        break;
    case CALCULATION_DIFFERENCE:
        add_operand(study, step, state, 1, 1, &sum);
        add_operand(study, step, state, 2, -(1LL << items[2].shift), &sum);
        break;
    case CALCULATION_COPY:
    case CALCULATION_EXTEND:
        add_operand(study, step, state, calculation == CALCULATION_COPY, 1, &sum);
        /* A number in a register or a slot is an index like any other. */
        sum.is_lost |= !sum.value.anchor && !sum.value.terms[0].symbol;
        break;
    case CALCULATION_ADD:
    case CALCULATION_SUBTRACT:
        add_operand(study, step, state, 0, 1, &sum);
        add_operand(study, step, state, 1, calculation == CALCULATION_ADD ? 1 : -1, &sum);
        break;
    case CALCULATION_INCREMENT:
    case CALCULATION_DECREMENT:
        sum.value.constant = calculation == CALCULATION_INCREMENT ? 1 : -1;
        add_operand(study, step, state, 0, 1, &sum);
        break;
    case CALCULATION_SHIFT:
        sum.is_lost = items[1].kind != OPERAND_CONSTANT;
        add_operand(study, step, state, 0, 1LL << MIN(items[1].constant & 63, 32), &sum);
        break;
    case CALCULATION_MULTIPLY:
        add_operand(study, step, state, 1, items[2].constant, &sum);
        break;
    default:
        sum.is_lost = true;
    }
    return sum;
}

/* A pointer that code has stored in the frame is loaded anew wherever it may have changed. */
static void forget_slots(const struct study *study, const struct step *step,
                         const struct operand *written, struct state *state)
{
    int64_t place;
    bool is_direct =
        written && frames_place(step, written, &place) && written->index == OPERAND_ABSENT;
    for (size_t i = 0; i < study->slot_count; i++) {
        const struct slot *slot = &study->slots[i];
        if (is_direct ? place < slot->start + slot->size && slot->start < place + written->size
                      : !slot->is_private)
            state->at[REGISTER_COUNT + i] =
                symbol_value(step - study->steps.items, REGISTER_COUNT + i, false);
    }
}

void values_advance(const struct study *study, const struct step *step, struct state *state)
{
    size_t index = step - study->steps.items;
    const struct operands *operands = &step->operands;
    struct result result = calculate(study, step, state);
    uint32_t lost = operands->written;
    const struct operand *advanced = NULL;
    if (insn_may_resume(&step->op.insn)) {
        lost |= ~isa_preserved_registers(study->owner->module->isa);
        forget_slots(study, step, NULL, state);
    }
    for (const struct operand *at = operands->items; at < operands->items + operands->count; at++) {
        if (at->kind == OPERAND_MEMORY && (at->use & USE_WRITTEN))
            forget_slots(study, step, at, state);
        if (at->kind == OPERAND_MEMORY && operands->advance && at->base < REGISTER_COUNT)
            advanced = at;
    }
    if (advanced) {
        state->at[advanced->base].constant += operands->advance;
        lost &= ~(1U << advanced->base);
    }
    for (unsigned i = 0; i < study->owner->convention->register_count; i++)
        if (lost >> i & 1)
            state->at[i] = symbol_value(index, i, false);
    int location = operands->calculation ? location_of(study, step, operands->items) : -1;
    if (location < 0)
        return;
    if (result.is_lost)
        state->at[location].is_difference = result.value.is_difference;
    else
        state->at[location] = result.value;
}

void values_enter(const struct study *study, const struct flow_block *block, struct state *state)
{
    bool is_open = study->steps.items[block->first].is_entered || !study->is_whole;
    for (unsigned i = 0; i < REGISTER_COUNT + study->slot_count; i++) {
        struct value joined = symbol_value(block->first, i, true);
        const struct value *agreed = NULL;
        bool differs = is_open, is_difference = false;
        vec_each (index, &block->sources) {
            const struct flow_block *source = &study->blocks.items[*index];
            const struct value *value = &source->out->at[i];
            if (!source->is_known || is_same(value, &joined))
                continue;
            differs |= agreed && !is_same(agreed, value);
            is_difference |= value->is_difference;
            agreed = value;
        }
        joined.is_difference = is_difference;
        state->at[i] = differs || !agreed ? joined : *agreed;
    }
}

static bool has_known_source(const struct study *study, const struct flow_block *block)
{
    vec_each (source, &block->sources)
        if (study->blocks.items[*source].is_known)
            return true;
    return !block->sources.count || study->steps.items[block->first].is_entered;
}

static bool make_pass(const struct study *study)
{
    bool has_changed = false;
    vec_each (index, &study->order) {
        struct flow_block *block = &study->blocks.items[*index];
        struct state state;
        if (!has_known_source(study, block))
            continue;
        values_enter(study, block, &state);
        for (size_t i = block->first; i < block->end; i++)
            values_advance(study, &study->steps.items[i], &state);
        for (size_t i = 0; i < REGISTER_COUNT + study->slot_count; i++) {
            has_changed |= !block->is_known || !is_same(&state.at[i], &block->out->at[i]);
            block->out->at[i] = state.at[i];
        }
        block->is_known = true;
    }
    return has_changed;
}

int values_solve(struct study *study)
{
    study->states = calloc(study->blocks.count, sizeof *study->states);
    if (!study->states)
        return fail_memory();
    vec_each (block, &study->blocks)
        block->out = &study->states[block - study->blocks.items];
    for (unsigned pass = 0; pass < MAX_PASSES; pass++)
        if (!make_pass(study))
            return 1;
    return 0;
}
