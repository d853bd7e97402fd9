/* Vector instructions that only move bytes, in an order that the instruction fixes. */
#include "arch/x86_64/labels/frame.h"

/* Where a byte of the result comes from: an index into both sources, one after the other. */
enum {
    SECOND_SOURCE = VECTOR_SIZE,
    ZERO = 2 * VECTOR_SIZE,
    SAVED_VECTORS = 160, /* the offset of xmm0 in each kind of save area */
};

static unsigned from_one(const struct step *step, unsigned at)
{
    unsigned size = step->lane, constant = step->constant;
    unsigned half = at / HALF * HALF, lane = at % HALF / size, byte = at % size;
    switch (step->variant) {
    case SHUFFLE_EXTRACT:
        return at < size ? constant * size % step->operands[1].size + at : ZERO;
    case SHUFFLE_BROADCAST:
        return byte;
    case SHUFFLE_WIDEN:
        return byte < constant ? at / size * constant + byte : ZERO;
    case SHUFFLE_LANES:
        return lane < 4 ? half + (constant >> 2 * lane & 3) * size + byte : at;
    case SHUFFLE_HIGH_WORDS:
        return lane >= 4 ? half + (4 + (constant >> 2 * (lane - 4) & 3)) * size + byte : at;
    case SHUFFLE_ACROSS:
        return (constant >> 2 * (at / size) & 3) * size + byte;
    case SHUFFLE_EVEN:
        return at & ~size;
    case SHUFFLE_ODD:
        return at | size;
    case SHUFFLE_LEFT:
        return lane >= constant ? at - constant : ZERO;
    case SHUFFLE_RIGHT:
        return lane + constant < HALF ? at + constant : ZERO;
    default:
        return half + (constant >> at / size & 1) * size + byte;
    }
}

static unsigned insert_float(const struct step *step, unsigned at)
{
    unsigned lane = at / 4, constant = step->constant;
    unsigned taken = step->operands[2].kind == OPERAND_MEMORY ? 0 : constant >> 6;
    if (constant >> lane & 1)
        return ZERO;
    return lane == (constant >> 4 & 3) ? SECOND_SOURCE + 4 * taken + at % 4 : at;
}

static unsigned from_two(const struct step *step, unsigned at)
{
    unsigned size = step->lane, constant = step->constant;
    unsigned half = at / HALF * HALF, lane = at % HALF / size, byte = at % size;
    switch (step->variant) {
    case SHUFFLE_UNPACK_LOW:
        return lane % 2 * SECOND_SOURCE + half + lane / 2 * size + byte;
    case SHUFFLE_UNPACK_HIGH:
        return lane % 2 * SECOND_SOURCE + half + HALF / 2 + lane / 2 * size + byte;
    case SHUFFLE_INSERT:
        return at - byte == constant * size % step->operands[0].size ? SECOND_SOURCE + byte : at;
    case SHUFFLE_INSERT_FLOAT:
        return insert_float(step, at);
    case SHUFFLE_HIGH_TO_LOW:
        return lane ? at : SECOND_SOURCE + size + byte;
    case SHUFFLE_PICK: {
        unsigned taken = size == 4 ? constant >> 2 * lane & 3 : constant >> at / size & 1;
        return at % HALF / (HALF / 2) * SECOND_SOURCE + half + taken * size + byte;
    }
    case SHUFFLE_ALIGN:
        if (lane + constant < HALF)
            return SECOND_SOURCE + at + constant;
        return lane + constant < 2 * HALF ? at + constant - HALF : ZERO;
    case SHUFFLE_BLEND:
        return (constant >> at / size % 8 & 1) * SECOND_SOURCE + at;
    default: {
        unsigned control = constant >> 4 * (at / HALF);
        return control & 8 ? ZERO : (control & 3) * HALF + byte;
    }
    }
}

unsigned shuffle_source(const struct step *step, unsigned at)
{
    return step->variant >= SHUFFLE_UNPACK_LOW ? from_two(step, at) : from_one(step, at);
}

void follow_shuffle(struct frame *frame)
{
    const struct step *step = frame->step;
    label_cell sources[ZERO + 1], result[VECTOR_SIZE];
    bool has_two = step->variant >= SHUFFLE_UNPACK_LOW;
    operand_get_cells(frame, 1, sources, VECTOR_SIZE);
    if (has_two)
        operand_get_cells(frame, 2, sources + SECOND_SOURCE, VECTOR_SIZE);
    sources[ZERO] = 0;
    for (unsigned at = 0; at < step->operands[0].size; at++)
        result[at] = sources[shuffle_source(step, at)];
    operand_put_cells(frame, 0, result);
}

void follow_zero_upper(struct frame *frame)
{
    uint32_t labelled = frame->head->labels.registers >> STEP_FIRST_VECTOR;
    for (; labelled; labelled &= labelled - 1) {
        unsigned number = __builtin_ctz(labelled);
        label_cell *cells = vector_cells(frame->head, number);
        for (unsigned at = HALF; at < VECTOR_SIZE; at++)
            cells[at] = 0;
        vector_settle(frame->head, number);
    }
}

/* The loader keeps a function's arguments so, while it looks the function up. */
void follow_save_vectors(struct frame *frame)
{
    for (size_t number = 0; number < STEP_VECTOR_COUNT; number++)
        cells_store(frame->addresses[0] + SAVED_VECTORS + number * HALF,
                    vector_cells(frame->head, number), HALF);
}

void follow_restore_vectors(struct frame *frame)
{
    for (size_t number = 0; number < STEP_VECTOR_COUNT; number++) {
        cells_load(frame->addresses[0] + SAVED_VECTORS + number * HALF,
                   vector_cells(frame->head, number), HALF);
        vector_settle(frame->head, number);
    }
}
