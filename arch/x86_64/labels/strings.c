/* The string instructions. How often they repeat is taken as it is, and so are the registers that
 * they advance. */
#include "arch/x86_64/labels/frame.h"

enum {
    DIRECTION_FLAG = 1 << 10,
    LONGEST_FILLING = 1 << 20, /* items that get a label */
    LONGEST_COMPARISON = 256,
};

struct string {
    uint64_t source, destination, count;
    int64_t stride;
    unsigned size;
};

/* False if it faults. */
static bool read_item(uint64_t address, unsigned size, struct value *item)
{
    label_cell cells[sizeof(uint64_t)];
    uint64_t bits;
    if (!machine_load(address, size, &bits))
        return false;
    cells_load(address, cells, size);
    *item = value_from_cells(cells, bits, size);
    return true;
}

static struct value accumulator(const struct frame *frame, unsigned size)
{
    return value_extract(machine_register_value(frame->head, X86_RAX), 0, 8 * size);
}

static uint64_t lowest(const struct string *string, uint64_t first)
{
    return string->stride < 0 ? first + (string->count - 1) * string->stride : first;
}

static void fill(struct frame *frame, const struct string *string)
{
    label_cell cells[sizeof(uint64_t)];
    struct value item = accumulator(frame, string->size);
    value_to_cells(item, cells);
    cells_clear(lowest(string, string->destination), string->count * string->size);
    for (uint64_t i = 0; item.label && i < MIN(string->count, LONGEST_FILLING); i++)
        cells_store(string->destination + i * string->stride, cells, string->size);
}

static bool read_pair(const struct frame *frame, const struct string *string, uint64_t index,
                      struct value *a, struct value *b)
{
    *a = accumulator(frame, string->size);
    return (frame->step->variant == STRING_SCAN ||
            read_item(string->source + index * string->stride, string->size, a)) &&
           read_item(string->destination + index * string->stride, string->size, b);
}

/* The flags are those of the first pair that ends it, or else of the last. */
static void compare(struct frame *frame, const struct string *string)
{
    struct value a, b, equal = {0}, below = {0};
    uint64_t count = 0;
    bool until_equal = frame->step->traits & STEP_UNTIL_EQUAL;
    while (count < MIN(string->count, LONGEST_COMPARISON) &&
           read_pair(frame, string, count, &a, &b)) {
        count++;
        if (!a.label && !b.label && (a.bits == b.bits) == until_equal)
            break;
    }
    flags_forget(frame);
    while (count-- && read_pair(frame, string, count, &a, &b)) {
        struct value is_equal = value_apply(LABEL_EQUAL, a, b);
        struct value is_below = value_apply(LABEL_BELOW, a, b);
        struct value goes_on = until_equal ? value_not(is_equal) : is_equal;
        below = below.width ? value_select(goes_on, below, is_below) : is_below;
        equal = equal.width ? value_apply(until_equal ? LABEL_OR : LABEL_AND, is_equal, equal)
                            : is_equal;
    }
    flags_give(frame, FLAG_ZERO, equal);
    flags_give(frame, FLAG_CARRY, below);
}

void follow_string(struct frame *frame)
{
    const struct step *step = frame->step;
    struct thread_head *head = frame->head;
    const uint64_t *registers = head->cpu.registers;
    bool repeats = step->traits & STEP_REPEATS;
    struct string string = {
        registers[X86_RSI], registers[X86_RDI], repeats ? registers[X86_RCX] : 1,
        head->cpu.flags & DIRECTION_FLAG ? -step->lane : step->lane, step->lane};
    if (repeats && !frame->only_moves && step->variant <= STRING_STORE)
        events_note(LABEL_EVENT_COPY, head->cpu.pc,
                    value_with(LABEL_MULTIPLY, machine_register_value(head, X86_RCX), step->lane),
                    0);
    if (!string.count)
        return;
    if (step->variant == STRING_MOVE) {
        cells_move(lowest(&string, string.destination), lowest(&string, string.source),
                   string.count * string.size);
    } else if (step->variant == STRING_STORE) {
        fill(frame, &string);
    } else if (step->variant == STRING_LOAD) {
        operand_put(frame, 0, operand_get(frame, 1));
    } else if (frame->only_moves) {
        flags_forget(frame);
    } else {
        compare(frame, &string);
    }
    bool has_source = step->variant != STRING_STORE && step->variant != STRING_SCAN;
    head->labels.registers &= ~((unsigned)repeats << X86_RCX | (unsigned)has_source << X86_RSI |
                                (unsigned)(step->variant != STRING_LOAD) << X86_RDI);
}
