/* What all instructions have in common: where their marks come from and go, and what is a use. */
#include "arch/x86_64/uninit/run.h"

enum {
    WORD = sizeof(uint64_t),
    DIRECTION_FLAG = 1 << 10,
    SAVE_AREA_SIZE = 576,
    LONGEST_COMPARISON = 1 << 16,
};

static struct marked_registers *registers_of(const struct thread_head *head)
{
    return head->labels.state;
}

static uint64_t general_marks(const struct thread_head *head, unsigned number)
{
    bool is_marked =
        number < X86_REGISTER_COUNT && number != X86_RSP && (head->labels.registers >> number & 1);
    return is_marked ? registers_of(head)->general[number] : 0;
}

static void settle(struct thread_head *head, unsigned bit, bool is_marked, uint64_t origin)
{
    head->labels.registers = (head->labels.registers & ~(1U << bit)) | (uint32_t)is_marked << bit;
    if (origin)
        registers_of(head)->origins[bit] = origin;
}

static bool has_any(const union marks *marks)
{
    return marks->words[0] | marks->words[1] | marks->words[2] | marks->words[3];
}

uint64_t machine_marks_origin(const struct thread_head *head, unsigned number, unsigned size)
{
    return general_marks(head, number) & label_mask(8 * size) ? registers_of(head)->origins[number]
                                                              : 0;
}

static uint64_t load_vector(const struct thread_head *head, const struct operand *operand,
                            union marks *marks)
{
    unsigned bit = STEP_FIRST_VECTOR + operand->base;
    if (operand->modifier || !(head->labels.registers >> bit & 1))
        return 0;
    *marks = *(union marks *)registers_of(head)->vectors[operand->base];
    if (operand->size <= HALF)
        marks->words[2] = marks->words[3] = 0;
    return has_any(marks) ? registers_of(head)->origins[bit] : 0;
}

/* Gives the origin, if there is a mark. The terms of a sum are in two words. */
static uint64_t load(struct run *run, unsigned index)
{
    const struct operand *operand = &run->step->operands[index];
    const struct thread_head *head = run->head;
    union marks *marks = &run->sources[index];
    if (operand->kind == OPERAND_SUM) {
        marks->words[0] = general_marks(head, operand->base);
        marks->words[1] = general_marks(head, operand->index);
        return machine_marks_origin(head, operand->base, WORD)
                   ?: machine_marks_origin(head, operand->index, WORD);
    }
    if (!(operand->use & USE_READ))
        return 0;
    if (operand->kind == OPERAND_MEMORY)
        return marks_load(run->addresses[index], marks->bytes, MIN(operand->size, VECTOR_SIZE));
    if (operand->kind == OPERAND_VECTOR)
        return load_vector(head, operand, marks);
    if (operand->kind != OPERAND_REGISTER)
        return 0;
    marks->words[0] =
        general_marks(head, operand->base) >> operand->shift & label_mask(8 * operand->size);
    return marks->words[0] ? registers_of(head)->origins[operand->base] : 0;
}

/* A write of 32 bits clears the upper half. */
static void store_general(struct run *run, const struct operand *operand, uint64_t marks)
{
    uint64_t written = label_mask(8 * operand->size) << operand->shift;
    uint64_t kept = operand->size < sizeof(uint32_t) ? general_marks(run->head, operand->base) : 0;
    marks = marks << operand->shift & written;
    uint64_t all = registers_of(run->head)->general[operand->base] = (kept & ~written) | marks;
    settle(run->head, operand->base, all, marks ? run->origin : 0);
}

static void store_vector(struct run *run, const struct operand *operand, union marks marks)
{
    unsigned bit = STEP_FIRST_VECTOR + operand->base;
    union marks *own = (union marks *)registers_of(run->head)->vectors[operand->base];
    bool keeps =
        !(run->step->traits & STEP_CLEARS_UPPER) && (run->head->labels.registers >> bit & 1);
    for (unsigned i = HALF / WORD; operand->size <= HALF && i < COUNT_OF(marks.words); i++)
        marks.words[i] = keeps ? own->words[i] : 0;
    *own = marks;
    settle(run->head, bit, has_any(own), run->origin);
}

static void store(struct run *run, unsigned index)
{
    const struct operand *operand = &run->step->operands[index];
    const union marks *marks = &run->results[index];
    if (operand->kind == OPERAND_REGISTER && operand->base < X86_REGISTER_COUNT &&
        operand->base != X86_RSP)
        store_general(run, operand, marks->words[0]);
    else if (operand->kind == OPERAND_VECTOR && !operand->modifier)
        store_vector(run, operand, *marks);
    else if (operand->kind == OPERAND_MEMORY && operand->size && operand->size <= VECTOR_SIZE)
        marks_store(run->addresses[index], marks->bytes, operand->size, run->origin);
    else if (operand->kind == OPERAND_MEMORY)
        marks_clear(run->addresses[index], operand->size ?: SAVE_AREA_SIZE);
}

void run_read(const struct run *run, unsigned index, union marks *value)
{
    const struct operand *operand = &run->step->operands[index];
    *value = (union marks){0};
    if (operand->kind == OPERAND_CONSTANT)
        value->words[0] = operand->constant;
    else if (operand->kind == OPERAND_REGISTER)
        value->words[0] = run->head->cpu.registers[operand->base] >> operand->shift;
    else if (operand->kind == OPERAND_VECTOR)
        machine_read_operand(&run->head->cpu, operand, value, operand->size);
    for (unsigned at = 0; operand->kind == OPERAND_MEMORY && at < operand->size; at += WORD)
        machine_load(run->addresses[index] + at, MIN(operand->size, WORD),
                     value->words + at / WORD);
}

static void use(struct run *run, enum heap_use how, uint64_t origin)
{
    if (origin && !run->step->site.model)
        marks_report(run->head, how, origin);
}

static uint64_t find_address(struct run *run, const struct operand *operand)
{
    const struct thread_head *head = run->head;
    unsigned size = operand->modifier & MODIFIER_SHORT_ADDRESS ? sizeof(uint32_t) : WORD;
    use(run, HEAP_USE_ADDRESS,
        machine_marks_origin(head, operand->base, size)
            ?: machine_marks_origin(head, operand->index, size));
    uint64_t address = cpu_operand_sum(&head->cpu, operand) & label_mask(8 * size);
    return operand->modifier & MODIFIER_TLS ? address + head->labels.tls : address;
}

/* Each pair decides whether the next is read. */
static void compare_strings(struct run *run, uint64_t count, int64_t stride)
{
    const struct step *step = run->step;
    const uint64_t *registers = run->head->cpu.registers;
    for (uint64_t i = 0; i < MIN(count, LONGEST_COMPARISON); i++) {
        uint64_t from = registers[X86_RSI] + i * stride, to = registers[X86_RDI] + i * stride;
        uint64_t a = registers[X86_RAX] & label_mask(8 * step->lane), b = 0, origin = 0;
        union marks first = {0}, second = {0};
        if (step->variant == STRING_COMPARE && machine_load(from, step->lane, &a))
            origin = marks_load(from, first.bytes, step->lane);
        if (!machine_load(to, step->lane, &b))
            return;
        origin = marks_load(to, second.bytes, step->lane) ?: origin;
        if (!((a ^ b) & ~first.words[0] & ~second.words[0]))
            use(run, HEAP_USE_BRANCH, origin);
        if ((a == b) == !!(step->traits & STEP_UNTIL_EQUAL))
            return;
    }
}

static void run_string(struct run *run)
{
    const struct step *step = run->step;
    const uint64_t *registers = run->head->cpu.registers;
    bool repeats = step->traits & STEP_REPEATS, goes_down = run->head->cpu.flags & DIRECTION_FLAG;
    if (repeats)
        use(run, HEAP_USE_BRANCH, machine_marks_origin(run->head, X86_RCX, WORD));
    uint64_t count = repeats ? registers[X86_RCX] : 1, size = count * step->lane;
    uint64_t below = goes_down ? size - step->lane : 0;
    if (step->variant == STRING_MOVE && !goes_down)
        marks_copy(registers[X86_RDI], registers[X86_RSI], size);
    else if (step->variant <= STRING_STORE)
        marks_clear(registers[X86_RDI] - below, size);
    else if (step->variant == STRING_LOAD)
        store(run, 0);
    else
        compare_strings(run, count, goes_down ? -step->lane : step->lane);
}

static void clear_upper_halves(struct thread_head *head)
{
    for (uint32_t marked = head->labels.registers >> STEP_FIRST_VECTOR; marked;
         marked &= marked - 1) {
        unsigned number = __builtin_ctz(marked);
        union marks *own = (union marks *)registers_of(head)->vectors[number];
        own->words[2] = own->words[3] = 0;
        settle(head, STEP_FIRST_VECTOR + number, has_any(own), 0);
    }
}

static void run_plain(struct run *run)
{
    const struct step *step = run->step;
    for (unsigned i = 0; i < step->count; i++) {
        uint64_t origin = load(run, i);
        run->origin = run->origin ?: origin;
    }
    if ((step->read & STEP_STATUS_BIT) && run->conditions)
        run->origin = run->origin ?: registers_of(run->head)->origins[X86_RSP];
    if (step->semantic == SEMANTIC_JUMP)
        use(run, HEAP_USE_ADDRESS, run->origin);
    else if (step->semantic == SEMANTIC_ZERO_UPPER)
        clear_upper_halves(run->head);
    else if (step->semantic == SEMANTIC_RESTORE_VECTORS)
        run->head->labels.registers &= (1U << STEP_FIRST_VECTOR) - 1;
    if (run->origin) {
        run_integers(run);
        run_vectors(run);
    }
    for (unsigned i = 0; i < step->count; i++)
        if (step->operands[i].use & USE_WRITTEN)
            store(run, i);
    run->head->labels.registers &= ~(step->clobbered & ~STEP_STATUS_BIT);
}

static void check_branch(struct run *run, unsigned condition)
{
    const struct marked_registers *registers = registers_of(run->head);
    if (condition > CONDITION_BITS)
        use(run, HEAP_USE_BRANCH, machine_marks_origin(run->head, X86_RCX, sizeof(uint32_t)));
    else if (registers->conditions & CONDITION_BIT(condition))
        use(run, HEAP_USE_BRANCH, registers->origins[X86_RSP]);
}

void machine_marks_step(struct thread_head *head, const struct label_site *site)
{
    const struct step *step = (const struct step *)site;
    struct run run;
    run.head = head;
    run.step = step;
    run.origin = run.doubts = 0;
    run.conditions = registers_of(head)->conditions;
    for (unsigned i = 0; i < step->count; i++) {
        run.sources[i] = run.results[i] = (union marks){0};
        if (step->operands[i].kind == OPERAND_MEMORY &&
            (!(step->traits & STEP_REPEATS) || head->cpu.registers[X86_RCX]))
            run.addresses[i] = find_address(&run, &step->operands[i]);
    }
    if (step->semantic == SEMANTIC_BRANCH)
        check_branch(&run, step->variant);
    else if (step->semantic == SEMANTIC_STRING)
        run_string(&run);
    else
        run_plain(&run);
    if (step->flags_written) {
        head->labels.has_flags = registers_of(head)->conditions = run.doubts;
        settle(head, X86_RSP, run.doubts, run.origin);
    }
    if (site->variant)
        check_branch(&run, site->variant - 1);
}

void machine_marks_clear(struct thread_head *head)
{
    head->labels.registers = head->labels.has_flags = registers_of(head)->conditions = 0;
    head->labels.has_new_red_zone = false;
}

unsigned machine_syscall_register(unsigned index)
{
    return cpu_syscall_register(index);
}

void machine_marks_enter_kernel(struct thread_head *head)
{
    head->labels.registers &= ~(1U << X86_RAX | 1U << X86_RCX | 1U << X86_R11);
}

void machine_abandon_visit(struct thread_head *head)
{
    head->next = 0;
    __asm__ volatile("jmp machine_reenter" : : "S"(EXIT_RESUME) : "memory");
    __builtin_unreachable();
}
