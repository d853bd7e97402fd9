/* The labels of registers and operands, byte by byte. */
#include <sys/syscall.h>

#include "arch/x86_64/agent/labels.h"
#include "arch/x86_64/labels/frame.h"

enum {
    WORD = sizeof(uint64_t),
    PRESERVED =
        1 << X86_RBX | 1 << X86_RBP | (AGENT_I386 ? 1 << X86_RSI | 1 << X86_RDI : 0xf << X86_R12),
};

static struct registers *registers_of(const struct thread_head *head)
{
    return head->labels.state;
}

static bool is_labelled(const struct thread_head *head, unsigned bit)
{
    return head->labels.registers >> bit & 1;
}

/* The compiler would make these loops memcpy() and memset(), whose string instructions take longer
 * to start than the loops to finish. */
static void copy_cells(label_cell *into, const label_cell *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((volatile label_cell *)into)[i] = from[i];
}

static void clear_cells(label_cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((volatile label_cell *)cells)[i] = 0;
}

static label_cell *open_cells(const struct thread_head *head, unsigned bit, label_cell *cells,
                              size_t size)
{
    if (!is_labelled(head, bit))
        clear_cells(cells, size);
    return cells;
}

static void settle_cells(struct thread_head *head, unsigned bit, const label_cell *cells,
                         size_t size)
{
    label_cell any = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < size; i++)
        any |= cells[i];
    head->labels.registers = (head->labels.registers & ~(1U << bit)) | (uint32_t)(any != 0) << bit;
}

label_cell *vector_cells(struct thread_head *head, unsigned number)
{
    return open_cells(head, STEP_FIRST_VECTOR + number, registers_of(head)->vectors[number],
                      VECTOR_SIZE);
}

void vector_settle(struct thread_head *head, unsigned number)
{
    settle_cells(head, STEP_FIRST_VECTOR + number, registers_of(head)->vectors[number],
                 VECTOR_SIZE);
}

static struct value read_general(const struct thread_head *head, unsigned number, unsigned at,
                                 unsigned size)
{
    uint64_t bits = head->cpu.registers[number] >> 8 * at;
    if (number == X86_RSP || !is_labelled(head, number))
        return value_constant(bits, 8 * size);
    return value_from_cells(registers_of(head)->general[number] + at, bits, size);
}

/* A write of 32 bits clears the upper half. */
static void write_general(struct thread_head *head, unsigned number, unsigned at,
                          const label_cell *cells, unsigned size)
{
    if (number == X86_RSP)
        return;
    label_cell *own = registers_of(head)->general[number];
    if (size < WORD && (size == sizeof(uint32_t) || !is_labelled(head, number)))
        __builtin_memset(own, 0, WORD * sizeof *own);
    if (size == WORD)
        __builtin_memcpy(own, cells, WORD * sizeof *own);
    else if (size == sizeof(uint32_t))
        __builtin_memcpy(own, cells, sizeof(uint32_t) * sizeof *own);
    else
        copy_cells(own + at, cells, size);
    settle_cells(head, number, own, WORD);
}

struct value machine_register_value(struct thread_head *head, unsigned number)
{
    return read_general(head, number, 0, WORD);
}

void machine_label_register(struct thread_head *head, unsigned number, struct value value)
{
    label_cell cells[WORD] = {0};
    value_to_cells(value, cells);
    write_general(head, number, 0, cells, CPU_WORD_SIZE);
}

struct value operand_get(struct frame *frame, unsigned index)
{
    const struct operand *operand = &frame->step->operands[index];
    if (operand->kind == OPERAND_CONSTANT)
        return value_constant(operand->constant, operand_width(frame, 0));
    if (operand->kind == OPERAND_REGISTER)
        return read_general(frame->head, operand->base, operand->shift / 8, operand->size);
    uint64_t bits = 0;
    machine_load(frame->addresses[index], operand->size, &bits);
    return value_from_cells(frame->loaded, bits, operand->size);
}

void operand_put(struct frame *frame, unsigned index, struct value value)
{
    label_cell cells[WORD] = {0};
    value_to_cells(value, cells);
    if (frame->step->operands[index].use & USE_WRITTEN)
        operand_put_cells(frame, index, cells);
}

/* NULL if it has none. */
static const label_cell *find_cells(const struct frame *frame, const struct operand *operand)
{
    if (operand->kind == OPERAND_MEMORY)
        return frame->loaded;
    if (operand->kind == OPERAND_VECTOR &&
        is_labelled(frame->head, STEP_FIRST_VECTOR + operand->base))
        return frame->labels->vectors[operand->base];
    if (operand->kind == OPERAND_REGISTER && operand->base != X86_RSP &&
        is_labelled(frame->head, operand->base))
        return frame->labels->general[operand->base] + operand->shift / 8;
    return NULL;
}

void operand_get_cells(struct frame *frame, unsigned index, label_cell *cells, size_t size)
{
    const struct operand *operand = &frame->step->operands[index];
    const label_cell *found = find_cells(frame, operand);
    size_t count = found ? MIN(operand->size, size) : 0;
    if (count == WORD && size == WORD) {
        __builtin_memcpy(cells, found, WORD * sizeof *cells);
        return;
    }
    copy_cells(cells, found, count);
    clear_cells(cells + count, size - count);
}

static void write_vector(struct frame *frame, const struct operand *operand,
                         const label_cell *cells)
{
    unsigned bit = STEP_FIRST_VECTOR + operand->base;
    label_cell *own = frame->labels->vectors[operand->base];
    copy_cells(own, cells, operand->size);
    if ((frame->step->traits & STEP_CLEARS_UPPER) || !is_labelled(frame->head, bit))
        clear_cells(own + operand->size, VECTOR_SIZE - operand->size);
    settle_cells(frame->head, bit, own, VECTOR_SIZE);
}

void operand_put_cells(struct frame *frame, unsigned index, const label_cell *cells)
{
    const struct operand *operand = &frame->step->operands[index];
    if (operand->kind == OPERAND_REGISTER) {
        write_general(frame->head, operand->base, operand->shift / 8, cells, operand->size);
    } else if (operand->kind == OPERAND_MEMORY) {
        cells_store(frame->addresses[index], cells, operand->size);
    } else if (operand->kind == OPERAND_VECTOR && !operand->modifier) {
        write_vector(frame, operand, cells);
    }
}

/* lea with a narrow result needs only so much of its terms. */
struct value operand_address(struct frame *frame, unsigned index)
{
    const struct operand *operand = &frame->step->operands[index];
    unsigned size = operand->modifier & MODIFIER_SHORT_ADDRESS ? CPU_WORD_SIZE / 2 : CPU_WORD_SIZE;
    if (operand->kind == OPERAND_SUM)
        size = MIN(size, frame->step->operands[0].size);
    uint64_t constant = operand->constant + (operand->base == OPERAND_PC ? frame->head->cpu.pc : 0);
    struct value sum = value_constant(constant, 8 * size);
    if (operand->base == operand->index && operand->base < X86_REGISTER_COUNT) {
        struct value term = read_general(frame->head, operand->base, 0, size);
        sum = value_apply(LABEL_ADD, value_with(LABEL_MULTIPLY, term, 1 + (1 << operand->shift)),
                          sum);
    } else {
        if (operand->base < X86_REGISTER_COUNT)
            sum = value_apply(LABEL_ADD, read_general(frame->head, operand->base, 0, size), sum);
        if (operand->index < X86_REGISTER_COUNT) {
            struct value term = read_general(frame->head, operand->index, 0, size);
            sum =
                value_apply(LABEL_ADD, sum, value_with(LABEL_MULTIPLY, term, 1 << operand->shift));
        }
    }
    if (operand->kind == OPERAND_SUM)
        return sum;
    sum = value_with(LABEL_ADD, value_resize(sum, 8 * CPU_WORD_SIZE, false),
                     operand->modifier & MODIFIER_TLS ? frame->head->labels.tls : 0);
    return value_resize(sum, 64, false);
}

void machine_labels_start(struct thread_head *head)
{
    head->labels.enter = (uint64_t)machine_follow_enter;
    head->labels.tls = machine_tls();
}

void machine_labels_clear(struct thread_head *head)
{
    registers_of(head)->x87_labelled = 0;
    registers_of(head)->x87_outcome.label = 0;
    flags_clear(head);
    head->labels.registers = 0;
}

void machine_forget_arguments(struct thread_head *head)
{
    uint32_t kept = head->labels.registers & PRESERVED;
    machine_labels_clear(head);
    head->labels.registers = kept;
}

uint64_t machine_real_result(struct thread_head *head, unsigned size)
{
    uint64_t bits = 0;
    if (size > WORD || AGENT_I386)
        return x87_top(head);
    machine_read_operand(&head->cpu, &(struct operand){.kind = OPERAND_VECTOR}, &bits, size);
    return value_convert(LABEL_FLOAT_CONVERT, value_constant(bits, 8 * size), 64).bits;
}

void machine_label_real_result(struct thread_head *head, unsigned size, struct value real)
{
    if (size > WORD || AGENT_I386) {
        if (size == sizeof(float))
            real = value_convert(LABEL_FLOAT_CONVERT, value_convert(LABEL_FLOAT_CONVERT, real, 32),
                                 64);
        x87_label_top(head, real);
        return;
    }
    value_to_cells(value_convert(LABEL_FLOAT_CONVERT, real, 8 * size), vector_cells(head, 0));
    vector_settle(head, 0);
}

struct value machine_syscall_value(struct thread_head *head, unsigned index)
{
    return machine_register_value(head, cpu_syscall_register(index));
}

void machine_label_syscall_result(struct thread_head *head, long number, struct value result)
{
    if (!AGENT_I386)
        head->labels.registers &= ~(1U << X86_RCX | 1U << X86_R11);
    machine_label_register(head, X86_RAX, result);
    if (number == SYS_arch_prctl || number == SYS_set_thread_area)
        head->labels.tls = machine_tls();
}
