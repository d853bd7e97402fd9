/* Follows the registers, and a few slots of the frame, until their values settle. A function is
 * studied when it is first asked about. */
#include "image/tracking.h"

#include "base/error.h"
#include "base/search.h"
#include "base/table.h"
#include "image/code.h"
#include "image/elf.h"
#include "image/sweep.h"

enum {
    EAX,
    ECX,
    EDX,
    ESP = I386_STACK_POINTER,
    REGISTERS = 8,
    SLOTS = 4,
    WORD = 4,
    PAGE = 4096,
    MAX_STEPS = 1 << 16,
    MAX_STACK_ARGUMENTS = 64 * WORD,
    REALIGNED_FRAME = -(1 << 28), /* apart from all places that count from the entry */
};

/* The second part of a key in the module's table. */
enum fact {
    FACT_BASE,
    FACT_CONVENTION, /* by the function's start; it has been studied then */
};

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_MODULE,
    VALUE_FRAME, /* from the return address */
    VALUE_GIVEN, /* the register is as the caller has left it */
};

struct value {
    enum value_kind kind;
    int32_t number;
};

struct state {
    struct value at[REGISTERS + SLOTS];
};

struct step {
    struct instruction op;
    struct operands operands;
    struct state state; /* before it */
    bool is_reached, is_due;
    bool goes_on; /* to the next step */
    bool is_case; /* only a table can lead there */
};

struct study {
    const struct module *module;
    VEC(struct step) steps;
    /* Lies between all indirect jumps and all cases, of which an interpreter has thousands. */
    struct step dispatch;
    int32_t slots[SLOTS];
    size_t slot_count;
    uint32_t used_registers, pushed_registers; /* while they were VALUE_GIVEN */
    uint32_t stack_size;
};

static struct step *step_at(const struct study *study, uint64_t offset)
{
    size_t index = vec_partition(&study->steps, step, step->op.pc < offset);
    bool is_there = index < study->steps.count && study->steps.items[index].op.pc == offset;
    return is_there ? &study->steps.items[index] : NULL;
}

static struct step *branch_target(const struct study *study, const struct step *step)
{
    enum insn_class class = step->op.insn.class;
    return class == INSN_JUMP || class == INSN_CONDITIONAL ? step_at(study, step->op.insn.target)
                                                           : NULL;
}

static int decode(struct study *study, const struct sweep *sweep, struct range function)
{
    const struct module *module = study->module;
    bool is_fallen_into = true;
    for (uint64_t at = function.start; at < function.end && study->steps.count < MAX_STEPS; at++) {
        struct step step = {0};
        if (!sweep_is_instruction(sweep, at) ||
            !code_decode_plainly(module, at, 0, &step.op, &step.operands) ||
            (!is_fallen_into && (step.op.traits & TRAIT_PADDING)))
            continue;
        const struct insn *insn = &step.op.insn;
        step.is_case = !is_fallen_into;
        is_fallen_into = step.goes_on =
            insn_falls_through(insn) &&
            !(insn->class == INSN_CALL && code_callee_exits(module, insn->target));
        if (vec_push(&study->steps, step) < 0)
            return -ERROR_MEMORY;
    }
    vec_each (step, &study->steps)
        if (branch_target(study, step))
            branch_target(study, step)->is_case = false;
    return 0;
}

static struct value moved(struct value value, int64_t distance)
{
    bool is_place = value.kind == VALUE_MODULE || value.kind == VALUE_FRAME;
    return is_place ? (struct value){value.kind, (int32_t)(value.number + distance)}
                    : (struct value){0};
}

static bool find_place(const struct state *state, const struct operand *operand, int32_t *place)
{
    if (operand->kind != OPERAND_MEMORY || operand->modifier || operand->base >= REGISTERS ||
        operand->index != OPERAND_ABSENT || state->at[operand->base].kind != VALUE_FRAME)
        return false;
    *place = moved(state->at[operand->base], operand->constant).number;
    return true;
}

static struct value value_of(const struct study *study, const struct state *state,
                             const struct operand *operand)
{
    int32_t place;
    if (operand->size != WORD)
        return (struct value){0};
    if (operand->kind == OPERAND_REGISTER)
        return moved(state->at[operand->base % REGISTERS], 0);
    for (size_t i = 0; find_place(state, operand, &place) && i < study->slot_count; i++)
        if (study->slots[i] == place)
            return state->at[REGISTERS + i];
    return (struct value){0};
}

static void store(struct study *study, struct state *state, int32_t place, struct value value)
{
    size_t slot = 0;
    while (slot < study->slot_count && study->slots[slot] != place)
        slot++;
    if (slot == study->slot_count && slot < SLOTS && value.kind == VALUE_MODULE)
        study->slots[study->slot_count++] = place;
    if (slot < study->slot_count)
        state->at[REGISTERS + slot] = value;
}

/* What the first operand becomes. */
static struct value calculate(const struct study *study, const struct step *step)
{
    const struct operand *items = step->operands.items;
    const struct state *state = &step->state;
    int32_t place;
    if (step->operands.result.kind == OPERAND_SUM && step->operands.result.base == OPERAND_PC)
        return (struct value){VALUE_MODULE, (int32_t)instruction_next(&step->op)};
    if (step->operands.calculation == CALCULATION_COPY)
        return value_of(study, state, &items[1]);
    if (step->operands.calculation == CALCULATION_ADD && items[1].kind == OPERAND_CONSTANT)
        return moved(value_of(study, state, items), items[1].constant);
    if (step->operands.calculation == CALCULATION_ADDRESS && find_place(state, &items[1], &place))
        return (struct value){VALUE_FRAME, place};
    return (struct value){0};
}

static struct state advance(struct study *study, const struct step *step)
{
    const struct operands *operands = &step->operands;
    const struct operand *first = operands->items;
    struct stack_effect effect = instruction_stack_effect(&step->op, operands);
    struct state state = step->state;
    struct value result = calculate(study, step), sp = state.at[ESP];
    int32_t place;
    if (effect.pops)
        result = value_of(study, &state,
                          &(struct operand){0, OPERAND_MEMORY, ESP, OPERAND_ABSENT, .size = WORD});
    if (effect.pushes)
        store(study, &state, sp.number + effect.change,
              effect.source ? value_of(study, &state, effect.source) : result);
    else if ((first->use & USE_WRITTEN) && find_place(&state, first, &place))
        store(study, &state, place, result);
    uint32_t lost = operands->written;
    if (insn_may_resume(&step->op.insn))
        lost |= ~isa_preserved_registers(ISA_X86_32);
    for (unsigned i = 0; i < REGISTERS; i++)
        if (lost >> i & 1)
            state.at[i] = (struct value){0};
    if (first->kind == OPERAND_REGISTER && (first->use & USE_WRITTEN) && first->size == WORD)
        state.at[first->base % REGISTERS] = result;
    if (effect.is_known)
        state.at[ESP] = moved(sp, effect.change);
    else if (state.at[ESP].kind != VALUE_FRAME)
        state.at[ESP] = (struct value){
            VALUE_FRAME, REALIGNED_FRAME - (int32_t)(step - study->steps.items) * PAGE};
    return state;
}

/* A callee may pop what it is given, unseen. So ways that differ in the stack pointer keep the
 * first. */
static bool join(struct step *step, const struct state *state)
{
    bool has_changed = !step->is_reached;
    if (!step->is_reached)
        step->state = *state;
    for (unsigned i = 0; i < REGISTERS + SLOTS; i++) {
        struct value *value = &step->state.at[i];
        if (i != ESP && value->kind &&
            (value->kind != state->at[i].kind || value->number != state->at[i].number)) {
            *value = (struct value){0};
            has_changed = true;
        }
    }
    step->is_reached = true;
    step->is_due |= has_changed;
    return has_changed;
}

static bool pass_on(struct study *study, struct step *step)
{
    struct state state = advance(study, step);
    struct step *target = branch_target(study, step);
    bool has_changed = target && join(target, &state);
    if (step->goes_on && step + 1 < study->steps.items + study->steps.count)
        has_changed |= join(step + 1, &state);
    /* A jump with the frame gone is a tail call, unless the function has a base without one. */
    bool has_base = false;
    for (unsigned i = 0; i < REGISTERS; i++)
        has_base |= state.at[i].kind == VALUE_MODULE;
    if (step->op.insn.class == INSN_INDIRECT_JUMP && (has_base || state.at[ESP].number) &&
        join(&study->dispatch, &state))
        vec_each (other, &study->steps)
            has_changed |= other->is_case && join(other, &study->dispatch.state);
    return has_changed;
}

static void solve(struct study *study)
{
    struct state entry = {{[EAX] = {VALUE_GIVEN},
                           [ECX] = {VALUE_GIVEN},
                           [EDX] = {VALUE_GIVEN},
                           [ESP] = {VALUE_FRAME}}};
    for (bool has_changed = join(study->steps.items, &entry); has_changed;) {
        has_changed = false;
        vec_each (step, &study->steps) {
            bool is_due = step->is_due;
            step->is_due = false;
            has_changed |= is_due && pass_on(study, step);
        }
    }
}

static bool ignores_old_value(const struct operands *operands)
{
    const struct operand *items = operands->items;
    bool is_twice = items[1].kind == OPERAND_REGISTER && items[1].base == items[0].base;
    return (items[0].use & USE_WRITTEN) && operands->calculation != CALCULATION_ADD &&
           (is_twice || (items[1].kind == OPERAND_CONSTANT && items[1].constant == -1));
}

static void note_arguments(struct study *study, const struct step *step)
{
    const struct operands *operands = &step->operands;
    uint32_t read = ignores_old_value(operands) ? 0 : operands->read;
    for (const struct operand *at = operands->items; at < operands->items + operands->count; at++) {
        int32_t place;
        if (at->kind != OPERAND_MEMORY || step->op.form.operation == OPERATION_NOP)
            continue;
        read |= (at->base < REGISTERS ? 1U << at->base : 0) |
                (at->index < REGISTERS ? 1U << at->index : 0);
        if (at->use && find_place(&step->state, at, &place) && place >= WORD &&
            place <= MAX_STACK_ARGUMENTS)
            study->stack_size =
                MAX(study->stack_size, (uint32_t)ALIGN_UP(place + at->size - WORD, WORD));
    }
    bool pushes = instruction_stack_effect(&step->op, operands).pushes;
    for (unsigned i = 0; i < REGISTERS; i++)
        if (step->state.at[i].kind == VALUE_GIVEN)
            *(pushes ? &study->pushed_registers : &study->used_registers) |= read & 1U << i;
}

/* A push may only make room. GCC takes the registers in one order, and Clang in another. */
static struct calling_convention convention_of(const struct study *study)
{
    uint32_t used = study->used_registers | (study->stack_size ? 0 : study->pushed_registers);
    if (!study->used_registers && used == 1U << EAX)
        used = 0;
    if (!used)
        return (struct calling_convention){.stack_size = study->stack_size};
    if ((used & 1U << ECX) && !((study->used_registers ?: used) & 1U << EAX))
        return (struct calling_convention){{ECX, EDX}, 2, study->stack_size};
    return (struct calling_convention){{EAX, EDX, ECX}, 3, study->stack_size};
}

static bool find_base(const struct step *step, struct known_base *base)
{
    const struct operands *operands = &step->operands;
    for (const struct operand *at = operands->items; at < operands->items + operands->count; at++) {
        if (at->kind != OPERAND_MEMORY || at->modifier || (at->use & USE_IMPLICIT))
            continue;
        const uint8_t terms[] = {at->base, at->shift ? OPERAND_UNKNOWN : at->index};
        for (size_t i = 0; i < COUNT_OF(terms); i++) {
            if (terms[i] >= REGISTERS || step->state.at[terms[i]].kind != VALUE_MODULE)
                continue;
            *base = (struct known_base){step->state.at[terms[i]].number, terms[i],
                                        terms[!i] == OPERAND_ABSENT};
            return true;
        }
    }
    return false;
}

/* Both fit the value of a table. */
union fact_value {
    struct known_base base;
    struct calling_convention convention;
    uint64_t word;
};

static void publish(const struct study *study, uint64_t start)
{
    struct module_private *private = study->module->private;
    union fact_value fact = {0};
    pthread_mutex_lock(&private->lock);
    /* Without room, less is known. */
    vec_each (step, &study->steps)
        if (step->is_reached && find_base(step, &fact.base))
            table_set(&private->tracked, step->op.pc, FACT_BASE, fact.word);
    fact.convention = convention_of(study);
    table_set(&private->tracked, start, FACT_CONVENTION, fact.word);
    pthread_mutex_unlock(&private->lock);
}

static bool recall(const struct module *module, uint64_t offset, enum fact kind,
                   union fact_value *fact)
{
    pthread_mutex_lock(&module->private->lock);
    const uint64_t *known = table_find(&module->private->tracked, offset, kind);
    fact->word = known ? *known : 0;
    pthread_mutex_unlock(&module->private->lock);
    return known;
}

static bool find_fact(const struct module *module, uint64_t offset, enum fact kind,
                      union fact_value *fact)
{
    const struct sweep *sweep;
    const struct range *function = NULL;
    if (module->isa == ISA_X86_32 && sweep_get(module, &sweep) == 0)
        function = sweep_function_at(sweep, offset);
    if (function && !recall(module, function->start, FACT_CONVENTION, fact)) {
        struct study study = {module};
        if (decode(&study, sweep, *function) == 0 && study.steps.count)
            solve(&study);
        vec_each (step, &study.steps)
            if (step->is_reached)
                note_arguments(&study, step);
        publish(&study, function->start);
        vec_finish(&study.steps);
    }
    return function && recall(module, offset, kind, fact);
}

bool tracking_find_base(const struct module *module, uint64_t offset, struct known_base *base)
{
    union fact_value fact;
    if (!find_fact(module, offset, FACT_BASE, &fact))
        return false;
    *base = fact.base;
    return true;
}

struct calling_convention tracking_find_convention(const struct module *module, uint64_t offset)
{
    union fact_value fact;
    return find_fact(module, offset, FACT_CONVENTION, &fact) ? fact.convention
                                                             : (struct calling_convention){0};
}
