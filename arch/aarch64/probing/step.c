/* Code that stands in for one instruction of native code. A thread cannot be stepped here, so
 * nearly every emitted instruction is a whole original state: before the instruction, or after.
 *
 * A probe is a `brk`, or in the CmpLog server a branch to a trampoline within 128 MiB. For a
 * program that is not position-independent those lie near its brk heap; if the heap reaches
 * them, malloc goes on with mmap. */
#include "arch/aarch64/agent/offsets.h"
#include "arch/aarch64/codegen/emit.h"
#include "arch/aarch64/probing/window.h"
#include "arch/patching.h"

enum {
    BRANCH_LINKS = 1 << 21,
};

/* An instruction before which the state is the original one at `pc`. */
static void emit_at(struct emitter *out, uint64_t pc, uint32_t word)
{
    out->overflowed |= out->point_count == out->point_capacity;
    if (!out->overflowed)
        out->points[out->point_count++] =
            (struct code_point){out->address - out->points_base, 0, pc};
    emit_word(out, word);
}

/* The register must be one that the code at `pc` overwrites. */
static void emit_constant_at(struct emitter *out, uint64_t pc, unsigned into, uint64_t value)
{
    for (unsigned part = 0; part < 4; part++)
        if (part == 0 || (uint16_t)(value >> 16 * part))
            emit_at(out, pc, a64_move_part(into, value, part, part != 0));
}

/* One instruction. With no register to spare, only a trap goes far, or shows a trace unit where. */
static void emit_leave(struct emitter *out, uint64_t pc, bool is_traced)
{
    int64_t distance = (int64_t)(pc - out->address);
    emit_at(out, pc, !is_traced && a64_jump_reaches(distance) ? a64_jump(distance) : A64_TRAP_JUMP);
}

/* Any call may pass through a linker's veneer, and so lose x16. */
static void step_call(struct emitter *out, uint64_t pc, uint64_t target)
{
    emit_constant_at(out, pc, A64_LR, pc + A64_SIZE);
    emit_constant_at(out, target, A64_IP0, target);
    emit_at(out, target, a64_return_to(A64_IP0));
}

static void step_indirect_call(struct emitter *out, uint64_t pc, uint32_t word)
{
    uint32_t jump = word & ~BRANCH_LINKS;
    if (bit_field(word, 5, 5) != A64_LR) {
        emit_constant_at(out, pc, A64_LR, pc + A64_SIZE);
        emit_at(out, pc, jump);
        return;
    }
    emit_at(out, pc, a64_move(A64_IP0, A64_LR));
    for (unsigned part = 0; part < 4; part++)
        emit_word(out, a64_move_part(A64_LR, pc + A64_SIZE, part, part != 0));
    emit_word(out, (jump & ~(31U << 5)) | A64_IP0 << 5);
}

static void step_literal_load(struct emitter *out, uint64_t pc, uint32_t word)
{
    struct operand access;
    unsigned into = a64_field(word, FIELD_D);
    bool is_vector = word & A64_OF_VECTOR;
    if (!a64_find_access(word, &access) || (!is_vector && into == ZERO))
        return; /* a prefetch */
    if (!is_vector) {
        emit_constant_at(out, pc, into, pc + access.constant);
        emit_at(out, pc, a64_literal_load_through(word, into, into));
        return;
    }
    emit_at(out, pc, a64_push(A64_IP0));
    for (unsigned part = 0; part < 4; part++)
        emit_word(out, a64_move_part(A64_IP0, pc + access.constant, part, part != 0));
    emit_word(out, a64_literal_load_through(word, into, A64_IP0));
    emit_word(out, a64_pop(A64_IP0));
}

bool probing_emit_step(struct emitter *out, const struct code_window *code, uint64_t pc,
                       bool is_traced)
{
    struct insn insn;
    if (!window_classify(code, pc, &insn))
        return false;
    uint32_t word = window_word(code, pc);
    if (insn.class == INSN_CONDITIONAL) {
        emit_at(out, pc, a64_retarget(word, 2));
        emit_leave(out, pc + A64_SIZE, is_traced);
        emit_leave(out, insn.target, is_traced);
    } else if (insn.class == INSN_JUMP) {
        emit_leave(out, insn.target, is_traced);
    } else if (insn.class == INSN_CALL) {
        step_call(out, pc, insn.target);
    } else if (insn.class == INSN_INDIRECT_CALL) {
        step_indirect_call(out, pc, word);
    } else {
        if (a64_is_address(word))
            emit_constant_at(out, pc, a64_field(word, FIELD_D), a64_address(word, pc));
        else if (a64_is_literal_load(word))
            step_literal_load(out, pc, word);
        else
            emit_at(out, pc, word);
        emit_leave(out, pc + A64_SIZE, is_traced);
    }
    return true;
}

/* No register leads to the thread's head, so an open gate leads to a trap. The agent knows the
 * site by its address. */
void probing_emit_callout(struct emitter *out, uint64_t pc, UNUSED uint32_t site, uint64_t gate)
{
    const uint32_t words[VISIT_SLOTS] = {
        [VISIT_SAVE] = a64_push(A64_IP0),
        [VISIT_LOAD_GATE] = a64_load_literal(A64_IP0, VISIT_GATE - VISIT_LOAD_GATE),
        [VISIT_READ_GATE] = a64_load_byte(A64_IP0, A64_IP0),
        [VISIT_TEST_GATE] = a64_branch_unless_zero(A64_IP0, VISIT_RESTORE_CLOSED - VISIT_TEST_GATE),
        [VISIT_RESTORE_OPEN] = a64_pop(A64_IP0),
        [VISIT_TRAP] = A64_TRAP_VISIT,
        [VISIT_GATE] = (uint32_t)gate,
        [VISIT_GATE_HIGH] = gate >> 32,
        [VISIT_RESTORE_CLOSED] = a64_pop(A64_IP0),
    };
    for (enum visit_slot slot = 0; slot < VISIT_SLOTS; slot++) {
        if (slot == VISIT_SAVE || slot == VISIT_TRAP)
            emit_at(out, pc, words[slot]);
        else
            emit_word(out, words[slot]);
    }
}

bool probing_make_jump(UNUSED enum isa isa, uint64_t pc, size_t room, uint64_t destination,
                       struct host_code *jump)
{
    int64_t distance = (int64_t)(destination - pc);
    if (room < A64_SIZE || !a64_jump_reaches(distance))
        return false;
    uint32_t word = a64_jump(distance);
    memcpy(jump->bytes, &word, sizeof word);
    jump->size = sizeof word;
    return true;
}

bool probing_find_decision(const struct code_window *code, uint64_t pc, struct decision *found)
{
    struct insn insn;
    if (!window_classify(code, pc, &insn))
        return false;
    uint32_t word = window_word(code, pc);
    *found = (struct decision){operand_constant((int64_t)(insn.target - pc)), word, A64_SIZE};
    if (insn.class == INSN_CONDITIONAL)
        return true;
    found->destination = operand_register(bit_field(word, 5, 5));
    found->destination.modifier = MODIFIER_ADDRESS;
    return insn.class == INSN_INDIRECT_JUMP || insn.class == INSN_INDIRECT_CALL;
}

bool probing_make_entry_jump(const struct code_window *code, uint64_t pc, uint64_t destination,
                             struct host_code *jump)
{
    if (!a64_is_landing(window_word(code, pc)))
        return probing_make_jump(ISA_A64, pc, A64_SIZE, destination, jump);
    int64_t distance = (int64_t)(destination - pc - A64_SIZE);
    const uint32_t words[] = {A64_BTI_C, a64_jump(distance)};
    memcpy(jump->bytes, words, sizeof words);
    jump->size = sizeof words;
    return a64_jump_reaches(distance);
}

bool probing_emit_original(struct emitter *out, const struct code_window *code, uint64_t pc,
                           uint64_t end, bool is_traced)
{
    const struct range covered = {pc, end};
    size_t first = out->point_count;
    for (; pc + A64_SIZE < end; pc += A64_SIZE)
        emit_at(out, pc, window_word(code, pc));
    bool is_valid = probing_emit_step(out, code, pc, is_traced);
    for (size_t i = first; i < out->point_count; i++)
        if (range_holds(covered, out->points[i].pc))
            out->points[i].flags |= POINT_IN_PLACE;
    return is_valid;
}

/* An instruction that stands for itself. */
static void emit_own(struct emitter *out, uint32_t word)
{
    emit_at(out, out->address, word);
}

static void emit_own_constant(struct emitter *out, unsigned into, uint64_t value)
{
    for (unsigned part = 0; part < 4; part++)
        emit_own(out, a64_move_part(into, value, part, part != 0));
}

void probing_emit_far_jump(struct emitter *out, uint64_t destination)
{
    emit_own_constant(out, A64_IP0, destination);
    emit_own(out, a64_jump_to(A64_IP0));
}

void probing_emit_slot_jump(struct emitter *out, uint64_t slot)
{
    emit_own_constant(out, A64_IP0, slot);
    emit_own(out, a64_load(A64_IP0, A64_IP0));
    emit_own(out, a64_jump_to(A64_IP0));
}

void probing_emit_return(struct emitter *out, uint64_t value)
{
    emit_own_constant(out, A64_X0, value);
    emit_own(out, A64_RET);
}

void probing_emit_resolver(struct emitter *out, uint64_t original, uint64_t slot, uint64_t value)
{
    emit_own(out, a64_push(A64_LR));
    emit_own_constant(out, A64_IP0, original);
    emit_own(out, a64_call_to(A64_IP0));
    emit_own(out, a64_pop(A64_LR));
    emit_own_constant(out, A64_IP0, slot);
    emit_own(out, a64_store(A64_X0, A64_IP0));
    probing_emit_return(out, value);
}

bool patching_needs_room(void)
{
    return false;
}

/* The stub frees two registers on the stack, and the agent's entrance does the rest. A thread may
 * have no stack, as when it has unmapped its own. */
bool patching_emit(struct emitter *out, const struct call_site *site, struct patch *patch)
{
    struct insn insn;
    *patch = (struct patch){site->pc};
    if (!window_classify(&site->code, site->pc, &insn) ||
        window_word(&site->code, site->pc) != A64_SVC ||
        !probing_make_jump(ISA_A64, site->pc, A64_SIZE, out->address, &patch->jump))
        return false;
    emit_at(out, site->pc, a64_push_pair(A64_IP0, A64_IP1, PATCH_FRAME));
    if (!out->overflowed)
        out->points[out->point_count - 1].flags = POINT_BEFORE_CALL;
    for (unsigned part = 0; part < 4; part++) {
        emit_word(out, a64_move_part(A64_IP0, site->enter, part, part != 0));
        emit_word(out, a64_move_part(A64_IP1, site->pc, part, part != 0));
    }
    emit_word(out, a64_jump_to(A64_IP0));
    return true;
}

enum {
    GENERAL_AREA = 8 * PROBING_STACK_ARGUMENTS,
    VECTOR_AREA = GENERAL_AREA + 8 * REGISTER_COUNT,
    GUARDED_FRAME = VECTOR_AREA + 16 * REGISTER_COUNT,
    INDEX_SHIFT = 10, /* of a load's or store's offset, in units of its size */
};

static void move_registers(struct emitter *out, uint32_t general, uint32_t vectors, bool saves)
{
    const uint32_t store_vector = 0x3d800000, load_vector = 0x3dc00000;
    for (unsigned reg = 0; reg < REGISTER_COUNT; reg++) {
        if (general >> reg & 1)
            emit_own(out, (saves ? a64_store(reg, A64_SP) : a64_load(reg, A64_SP)) |
                              (GENERAL_AREA / 8 + reg) << INDEX_SHIFT);
        if (vectors >> reg & 1)
            emit_own(out, (saves ? store_vector : load_vector) |
                              (VECTOR_AREA / 16 + reg) << INDEX_SHIFT | A64_SP << 5 | reg);
    }
}

/* x0 may be a result that the function has only passed on. Any call may lose x16 and x17. */
void probing_emit_guarded_call(struct emitter *out, uint64_t destination, struct clobbers clobbers)
{
    const uint32_t push_frame = 0xa9bf7bfd, set_frame = 0x910003fd, grow_stack = 0xd10003ff,
                   leave_frame = 0x910003bf, pop_frame = 0xa8c17bfd;
    const uint32_t x1_to_x15_and_x18 = 0x4fffe, result_vectors = 0xf;
    uint32_t general = x1_to_x15_and_x18 & ~clobbers.general, vectors = ~0U;
    if (clobbers.has_unknown_result)
        general &= ~2U;
    if (clobbers.has_unknown_result || clobbers.writes_others)
        vectors &= ~result_vectors;
    emit_own(out, push_frame);
    emit_own(out, set_frame);
    emit_own(out, grow_stack | GUARDED_FRAME << INDEX_SHIFT);
    move_registers(out, general, vectors, true);
    for (unsigned word = 0; word < PROBING_STACK_ARGUMENTS; word++) {
        emit_own(out, a64_load(A64_IP0, A64_FP) | (2 + word) << INDEX_SHIFT);
        emit_own(out, a64_store(A64_IP0, A64_SP) | word << INDEX_SHIFT);
    }
    emit_own_constant(out, A64_IP0, destination);
    emit_own(out, a64_call_to(A64_IP0));
    move_registers(out, general, vectors, false);
    emit_own(out, leave_frame);
    emit_own(out, pop_frame);
    emit_own(out, A64_RET);
}
