/* What all instructions have in common: their addresses, moves, and results without a label. */
#include "arch/x86_64/labels/frame.h"

static void follow_move(struct frame *frame)
{
    const struct step *step = frame->step;
    label_cell cells[VECTOR_SIZE];
    operand_get_cells(frame, 1, cells, step->operands[0].size);
    if (step->lane)
        memset(cells + step->lane, 0, sizeof cells - step->lane * sizeof *cells);
    operand_put_cells(frame, 0, cells);
}

static void follow_move_signed(struct frame *frame)
{
    operand_put(frame, 0, value_resize(operand_get(frame, 1), operand_width(frame, 0), true));
}

static void follow_move_reversed(struct frame *frame)
{
    label_cell cells[sizeof(uint64_t)], reversed[sizeof(uint64_t)];
    size_t size = frame->step->operands[0].size;
    operand_get_cells(frame, 1, cells, size);
    for (size_t i = 0; i < size; i++)
        reversed[i] = cells[size - 1 - i];
    operand_put_cells(frame, 0, reversed);
}

static void follow_exchange(struct frame *frame)
{
    label_cell first[sizeof(uint64_t)], second[sizeof(uint64_t)];
    operand_get_cells(frame, 0, first, COUNT_OF(first));
    operand_get_cells(frame, 1, second, COUNT_OF(second));
    operand_put_cells(frame, 0, second);
    operand_put_cells(frame, 1, first);
}

void step_forget(struct frame *frame)
{
    static const label_cell none[VECTOR_SIZE];
    const struct step *step = frame->step;
    for (unsigned i = 0; i < step->count; i++) {
        if (!(step->operands[i].use & USE_WRITTEN))
            continue;
        if (step->operands[i].kind == OPERAND_MEMORY)
            cells_clear(frame->addresses[i], step->operands[i].size);
        else if (step->operands[i].kind == OPERAND_REGISTER &&
                 step->operands[i].size >= sizeof(uint32_t))
            frame->head->labels.registers &= ~(1U << step->operands[i].base) | STEP_STATUS_BIT;
        else
            operand_put_cells(frame, i, none);
    }
    frame->head->labels.registers &= ~(step->clobbered & ~STEP_STATUS_BIT);
    flags_forget(frame);
}

void step_give_up(struct frame *frame)
{
    events_note_gap(frame->step->mnemonic);
    step_forget(frame);
}

static const step_follower followers[SEMANTIC_LIMIT] = {
    [SEMANTIC_UNKNOWN] = step_give_up,
    [SEMANTIC_CONSTANT] = step_forget,
    [SEMANTIC_MOVE] = follow_move,
    [SEMANTIC_MOVE_SIGNED] = follow_move_signed,
    [SEMANTIC_MOVE_REVERSED] = follow_move_reversed,
    [SEMANTIC_EXCHANGE] = follow_exchange,
    [SEMANTIC_STRING] = follow_string,
    [SEMANTIC_SHUFFLE] = follow_shuffle,
    [SEMANTIC_ZERO_UPPER] = follow_zero_upper,
    [SEMANTIC_SAVE_VECTORS] = follow_save_vectors,
    [SEMANTIC_RESTORE_VECTORS] = follow_restore_vectors,
    [SEMANTIC_X87] = follow_x87,
    [SEMANTIC_ADDRESS] = follow_address,
    [SEMANTIC_SPREAD_SIGN] = follow_spread_sign,
    [SEMANTIC_ARITHMETIC] = follow_arithmetic,
    [SEMANTIC_WITH_CARRY] = follow_with_carry,
    [SEMANTIC_COUNT] = follow_count,
    [SEMANTIC_NEGATE] = follow_negate,
    [SEMANTIC_INVERT] = follow_invert,
    [SEMANTIC_SHIFT] = follow_shift,
    [SEMANTIC_ROTATE] = follow_rotate,
    [SEMANTIC_SHIFT_DOUBLE] = follow_shift_double,
    [SEMANTIC_MULTIPLY] = follow_multiply,
    [SEMANTIC_MULTIPLY_WIDE] = follow_multiply_wide,
    [SEMANTIC_MULTIPLY_FLAGLESS] = follow_multiply_flagless,
    [SEMANTIC_DIVIDE] = follow_divide,
    [SEMANTIC_EXCHANGE_ADD] = follow_exchange_add,
    [SEMANTIC_COMPARE_EXCHANGE] = follow_compare_exchange,
    [SEMANTIC_BIT_TEST] = follow_bit_test,
    [SEMANTIC_BITS] = follow_bits,
    [SEMANTIC_SET] = follow_set,
    [SEMANTIC_MOVE_IF] = follow_move_if,
    [SEMANTIC_BRANCH] = follow_branch,
    [SEMANTIC_JUMP] = follow_jump,
    [SEMANTIC_SET_FLAGS] = follow_set_flags,
    [SEMANTIC_LANES] = follow_lanes,
    [SEMANTIC_SCALAR] = follow_scalar,
    [SEMANTIC_PAIRS] = follow_pairs,
    [SEMANTIC_CARRYLESS] = follow_carryless,
    [SEMANTIC_FUSED] = follow_fused,
    [SEMANTIC_PACK] = follow_pack,
    [SEMANTIC_WIDEN_SIGNED] = follow_widen_signed,
    [SEMANTIC_CONVERT] = follow_convert,
    [SEMANTIC_PERMUTE] = follow_permute,
    [SEMANTIC_BLEND] = follow_blend,
    [SEMANTIC_SIGNS] = follow_signs,
    [SEMANTIC_TEST_VECTORS] = follow_test_vectors,
    [SEMANTIC_SEARCH_TEXT] = follow_search_text,
    [SEMANTIC_COMPARE_REALS] = follow_compare_reals,
};

static uint64_t plain_address(const struct thread_head *head, const struct operand *operand)
{
    return cpu_address(cpu_operand_sum(&head->cpu, operand),
                       operand->modifier & MODIFIER_SHORT_ADDRESS,
                       operand->modifier & MODIFIER_TLS ? head->labels.tls : 0);
}

static bool has_labelled_address(const struct thread_head *head, const struct operand *operand)
{
    uint32_t labelled = head->labels.registers & ~STEP_STATUS_BIT;
    return (operand->base < X86_REGISTER_COUNT && (labelled >> operand->base & 1)) ||
           (operand->index < X86_REGISTER_COUNT && (labelled >> operand->index & 1));
}

/* Bytes that have labels keep them, as if the address had none. */
static bool take_labelled_address(struct frame *frame, unsigned index, bool has_labels)
{
    const struct operand *operand = &frame->step->operands[index];
    struct value address = operand_address(frame, index);
    events_note(operand->use & USE_WRITTEN ? LABEL_EVENT_STORE : LABEL_EVENT_LOAD,
                frame->head->cpu.pc, address, operand->size);
    if (has_labels || !address.label || operand->use != USE_READ || !operand->size ||
        operand->size > sizeof(uint64_t))
        return has_labels;
    struct value entry = tables_look_up(address, operand->size);
    value_to_cells(entry, frame->loaded);
    return entry.label;
}

/* A place that is too busy only moves labels. This counts the visit once. */
static bool may_compute(struct frame *frame, bool *is_counted)
{
    if (!frame->only_moves && !*is_counted)
        frame->only_moves = !events_allow_work(frame->head->cpu.pc);
    *is_counted = true;
    return !frame->only_moves;
}

/* Gives whether it reads a label from memory. */
static bool prepare_access(struct frame *frame, unsigned index, bool *is_counted)
{
    const struct operand *operand = &frame->step->operands[index];
    uint64_t address = frame->addresses[index] = plain_address(frame->head, operand);
    bool has_labels = (operand->use & USE_READ) &&
                      cells_load(address, frame->loaded, MIN(operand->size, VECTOR_SIZE));
    if (has_labelled_address(frame->head, operand) && may_compute(frame, is_counted))
        return take_labelled_address(frame, index, has_labels);
    return has_labels;
}

void machine_follow(struct thread_head *head, const struct label_site *site, bool only_moves)
{
    const struct step *step = (const struct step *)site;
    struct frame frame;
    frame.head = head;
    frame.labels = head->labels.state;
    frame.step = step;
    frame.only_moves = only_moves;
    bool reads_label = head->labels.registers & step->read, is_counted = false;
    for (unsigned i = 0; i < step->count; i++)
        if (step->operands[i].kind == OPERAND_MEMORY)
            reads_label |= prepare_access(&frame, i, &is_counted);
    bool is_move = step->semantic > SEMANTIC_CONSTANT && step->semantic <= SEMANTIC_LAST_MOVE &&
                   (reads_label || step->semantic > SEMANTIC_MOVE_REVERSED);
    if (is_move || (reads_label && may_compute(&frame, &is_counted)))
        followers[step->semantic](&frame);
    else
        step_forget(&frame);
    /* The next instruction that sets them then need not come here. */
    if (head->labels.has_flags && !(step->traits & STEP_FLAGS_LIVE))
        flags_clear(head);
}
