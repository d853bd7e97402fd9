/* Calls of library routines that have a model. The routine runs as ever, and its model only says
 * how the result follows from the arguments. That spares the solver the routine's own branches. */
#include "agent/labels/internal.h"

static struct value argument(struct thread *thread, unsigned index)
{
    struct cpu_state *cpu = &thread->head.cpu;
    uint64_t *place = (uint64_t *)cpu_argument(cpu, index), bits = 0;
    if (index + 1 <= CPU_ARGUMENT_REGISTERS)
        return machine_register_value(&thread->head, place - cpu->registers);
    label_cell cells[CPU_WORD_SIZE];
    if (!machine_load((uint64_t)place, CPU_WORD_SIZE, &bits) ||
        !cells_load((uint64_t)place, cells, CPU_WORD_SIZE))
        return value_constant(bits, 64);
    return value_resize(value_from_cells(cells, bits, CPU_WORD_SIZE), 64, false);
}

static uint32_t extent_of(struct value size)
{
    return MIN(size.bits, UINT32_MAX);
}

static void note_arguments(const struct routine_call *call)
{
    const struct value *given = call->arguments;
    uint64_t pc = call->return_pc;
    switch (call->model) {
    case MODEL_ALLOCATE:
        events_note(LABEL_EVENT_ALLOCATION, pc, given[call->variant], 0);
        break;
    case MODEL_ALLOCATE_ARRAY:
        events_note(LABEL_EVENT_ALLOCATION, pc,
                    value_apply(LABEL_MULTIPLY, given[call->variant], given[call->variant + 1]), 0);
        break;
    case MODEL_COPY:
    case MODEL_FILL:
        if (call->model == MODEL_COPY)
            events_note(LABEL_EVENT_LOAD, pc, given[1], extent_of(given[2]));
        events_note(LABEL_EVENT_STORE, pc, given[0], extent_of(given[2]));
        events_note(LABEL_EVENT_COPY, pc, given[2], 0);
        break;
    case MODEL_COPY_TEXT:
        events_note(LABEL_EVENT_COPY, pc, given[2], 0);
        break;
    case MODEL_READ_ITEMS:
        events_note(LABEL_EVENT_COPY, pc,
                    value_apply(LABEL_MULTIPLY, given[call->variant], given[call->variant + 1]), 0);
        break;
    default:
        break;
    }
}

static void end_call(struct thread *thread)
{
    struct routine_call *call = &thread->labels->call;
    thread->head.labels.watched[call->depth] = false;
    call->model = MODEL_NONE;
}

/* As by longjmp or an exception. Later calls then take the place of its return address. */
static bool has_been_left(struct thread *thread, const struct routine_call *call)
{
    struct cpu_state at_entry;
    uint64_t pc, sp;
    if (*cpu_sp(&thread->head.cpu) >= call->return_sp)
        return true;
    *cpu_sp(&at_entry) = call->entry_sp;
    cpu_return_point(&at_entry, &pc, &sp);
    return pc != call->return_pc;
}

bool routines_are_active(struct thread *thread)
{
    const struct routine_call *call = &thread->labels->call;
    if (call->model && has_been_left(thread, call))
        end_call(thread);
    return call->model;
}

void routines_enter(struct thread *thread, const struct label_site *site)
{
    bool has_labels = label_store->node_count > 1;
    if ((!has_labels && site->model != MODEL_READ_ITEMS) || routines_are_active(thread))
        return;
    struct label_head *head = &thread->head.labels;
    struct routine_call *call = &thread->labels->call;
    cpu_return_point(&thread->head.cpu, &call->return_pc, &call->return_sp);
    if (site->model == MODEL_READ) {
        events_note(LABEL_EVENT_COPY, call->return_pc, argument(thread, 2), 0);
        return;
    }
    call->model = site->model;
    call->variant = site->variant;
    call->depth = head->depth;
    call->entry_sp = *cpu_sp(&thread->head.cpu);
    call->met_end = false;
    for (unsigned i = 0; i < MODEL_ARGUMENTS; i++)
        call->arguments[i] = argument(thread, i);
    note_arguments(call);
    machine_forget_arguments(&thread->head);
    head->watched[call->depth] = true;
}

/* A read that is cut short by the input's end would give more of a longer input. */
static struct value count_items(const struct routine_call *call, uint64_t result)
{
    struct value item = call->arguments[call->variant], count = call->arguments[call->variant + 1];
    if (!call->met_end || result == count.bits || !item.bits)
        return count;
    uint32_t offset;
    if (!result || !input_labels_find(call->arguments[0].bits, &offset))
        offset = label_store->input_size - result * item.bits;
    struct value bytes = input_labels_available(offset, value_apply(LABEL_MULTIPLY, item, count));
    return value_apply(LABEL_DIVIDE, bytes, item);
}

/* memset may spread its byte by a multiplication, which is not followed. */
static void label_filling(const struct routine_call *call)
{
    struct value byte = value_extract(call->arguments[1], 0, 8);
    for (uint64_t i = 0; byte.label && i < MIN(call->arguments[2].bits, LABEL_INPUT_CAPACITY); i++)
        cells_write(call->arguments[0].bits + i, byte);
}

static struct value model_result(const struct routine_call *call, uint64_t result)
{
    switch (call->model) {
    case MODEL_READ_ITEMS:
        return count_items(call, result);
    case MODEL_COMPARE:
        return texts_compare(call, (int)result);
    case MODEL_LENGTH:
        return texts_measure(call, result);
    case MODEL_FIND_BYTE:
        return texts_find_byte(call, result);
    case MODEL_FIND_PART:
        return texts_find_part(call, result);
    default:
        return texts_span(call, result);
    }
}

/* A 32-bit program gets a long long in two registers. */
static void label_integer(struct thread_head *head, const struct routine_call *call)
{
    const unsigned word = 8 * CPU_WORD_SIZE, high_register = 2;
    bool is_pair = word < 64 && (call->variant & MODEL_LONG_LONG);
    uint64_t result =
        cpu_result(&head->cpu) | (is_pair ? head->cpu.registers[high_register] << 32 : 0);
    struct value value = numbers_parse_integer(call, value_constant(result, is_pair ? 64 : word));
    machine_label_register(head, 0, value_extract(value, 0, word));
    if (is_pair)
        machine_label_register(head, high_register, value_extract(value, 32, 32));
}

void routines_leave(struct thread *thread)
{
    struct thread_head *head = &thread->head;
    const struct routine_call *call = &thread->labels->call;
    head->labels.watched[head->labels.depth] = false;
    if (!call->model || call->depth != head->labels.depth)
        return;
    machine_forget_arguments(head);
    if (call->model == MODEL_FILL) {
        label_filling(call);
    } else if (call->model == MODEL_PARSE_REAL) {
        machine_label_real_result(
            head, call->variant,
            numbers_parse_real(call, machine_real_result(head, call->variant)));
    } else if (call->model == MODEL_PARSE_INTEGER) {
        label_integer(head, call);
    } else if (call->model >= MODEL_READ_ITEMS) {
        uint64_t result = cpu_result(&head->cpu);
        struct value value = model_result(call, result);
        if (value.bits == (result & label_mask(value.width)))
            machine_label_register(head, 0, value);
    }
    end_call(thread);
}
