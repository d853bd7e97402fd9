/* The source of labels: the input's bytes, and its size. */
#include "agent/labels/internal.h"

enum {
    PIECE = 256
};

/* By offset, so that a byte has one node however often it is read. */
static label_id *byte_labels;

void input_labels_init(struct thread *thread)
{
    byte_labels = labels_reserve(thread, LABEL_INPUT_CAPACITY * sizeof *byte_labels);
}

void input_labels_mark(uint64_t address, uint64_t offset, uint64_t size)
{
    uint64_t end = agent.in_run ? MIN(label_store->input_size, LABEL_INPUT_CAPACITY) : 0;
    uint64_t wanted = MIN(size, end - MIN(offset, end)), done = 0;
    for (size_t count; done < wanted; done += count) {
        uint8_t bytes[PIECE];
        label_cell cells[PIECE];
        count = MIN(wanted - done, PIECE);
        if (!machine_copy(bytes, (void *)(address + done), count))
            break;
        for (size_t i = 0; i < count; i++) {
            struct label_node node = {bytes[i], .detail = offset + done + i, .op = LABEL_INPUT,
                                      .width = 8};
            cells[i] = nodes_intern_at(&node, &byte_labels[node.detail]).label << CELL_LABEL_SHIFT;
        }
        cells_store(address + done, cells, count);
    }
    cells_clear(address + done, size - done);
}

struct value input_labels_size(void)
{
    static label_id known;
    struct label_node node = {label_store->input_size, .op = LABEL_INPUT_SIZE, .width = 64};
    return agent.in_run ? nodes_intern_at(&node, &known) : value_constant(node.value, 64);
}

struct value input_labels_available(uint64_t offset, struct value wanted)
{
    struct value size = input_labels_size();
    struct value rest = value_select(value_with(LABEL_BELOW, size, offset), value_constant(0, 64),
                                     value_with(LABEL_SUBTRACT, size, offset));
    return value_select(value_apply(LABEL_BELOW, rest, wanted), rest, wanted);
}

bool input_labels_find(uint64_t address, uint32_t *offset)
{
    struct value byte;
    if (!cells_read_byte(address, &byte) || !byte.label || node_at(byte.label)->op != LABEL_INPUT)
        return false;
    *offset = node_at(byte.label)->detail;
    return true;
}

void labels_receive_input(uint64_t address, uint64_t offset, uint64_t size)
{
    if (!labels_are_followed())
        return;
    input_labels_mark(address, offset, size);
    thread_of(machine_head())->labels->has_received = true;
}

void labels_pass_input(struct thread *thread, const cpu_word *data, const cpu_word *size)
{
    if (!labels_are_followed())
        return;
    uint64_t number = (const uint64_t *)size - thread->head.cpu.registers;
    input_labels_mark(*data, 0, *size);
    if (number < COUNT_OF(thread->head.cpu.registers))
        machine_label_register(&thread->head, number, input_labels_size());
    else
        cells_write((uint64_t)size, value_resize(input_labels_size(), 8 * CPU_WORD_SIZE, false));
}
