/* The inline part of --uninit. Loads test their marks, and stores and new frames write them, so
 * only an instruction that reads a marked bit, or names a marked register, costs a visit to the
 * agent. */
#include "arch/marking.h"
#include "arch/x86_64/codegen/emit.h"
#include "arch/x86_64/labels/describe.h"
#include "arch/x86_64/labels/visit.h"

enum {
    WORD = sizeof(uint64_t),
    LARGEST_INLINE_FRAME = 256,
    LARGEST_FRAME = 1 << 30,
};

static void visit_always(struct emitter *out, struct emitter *cold, const void *site, size_t size)
{
    struct label_visit visit = visit_emit(cold, 0, site, size);
    codegen_link(codegen_jump(out), visit.code);
    visit_resume_here(out, visit);
}

/* If a byte of the head is set. This leaves the flags alone. */
static void visit_if(struct emitter *out, struct emitter *cold, struct memory byte,
                     const void *site, size_t size)
{
    struct label_visit visit = visit_emit(cold, SCRATCH_FIRST, site, size);
    codegen_save(out, SCRATCH_FIRST);
    emit_load(out, FIRST, byte, 1);
    emit_jmp_unless_rcx_zero(out, visit.code);
    codegen_restore(out, SCRATCH_FIRST);
    visit_resume_here(out, visit);
}

/* Saves what is `wanted`, and puts the address into SECOND. */
static void emit_address(struct emitter *out, uint64_t pc, const struct operand *access,
                         unsigned wanted)
{
    codegen_save(out, wanted & SCRATCH_BOTH);
    if (access->base == OPERAND_PC || !fits_32_bits(access->constant))
        emit_constant(out, SECOND, access->constant + (access->base == OPERAND_PC ? pc : 0));
    else
        emit_lea(out, SECOND, memory_of_operand(access), WORD);
    codegen_save(out, wanted & SCRATCH_FLAGS);
    if (step_is_thread_data(access))
        emit_arithmetic_memory(out, ARITHMETIC_ADD, SECOND, THREAD_FIELD(labels.tls));
}

/* Splits that address: FIRST gets its offset in the plane. Gives where the plane's address is. */
static struct memory emit_split(struct emitter *out)
{
    emit_lea(out, FIRST, memory_at(SECOND, 0), sizeof(uint32_t));
    emit_shift(out, SHIFT_RIGHT, SECOND, UNINIT_PLANE_SHIFT - __builtin_ctz(WORD));
    emit_arithmetic(out, ARITHMETIC_AND, SECOND, UNINIT_TABLE_SIZE - WORD);
    emit_arithmetic_memory(out, ARITHMETIC_ADD, SECOND, THREAD_FIELD(labels.marks));
    return memory_at(SECOND, -UNINIT_TABLE_SIZE);
}

static void emit_access(struct emitter *out, const struct operand *access, uint64_t visit)
{
    unsigned piece = MIN(access->size, WORD);
    emit_arithmetic_memory(out, ARITHMETIC_ADD, FIRST, emit_split(out));
    for (int at = 0; at < access->size; at += WORD) {
        if (access->use & USE_READ) {
            emit_compare_zero(out, memory_at(FIRST, at), piece);
            codegen_link(emit_jcc(out, CONDITION_NOT_EQUAL), visit);
        } else {
            emit_store_immediate(out, memory_at(FIRST, at), 0, piece);
        }
    }
}

/* False if its memory is too much to check inline. */
static bool find_access(const struct step *step, const struct operand **access)
{
    *access = NULL;
    for (const struct operand *at = step->operands; at < step->operands + step->count; at++) {
        if (at->kind != OPERAND_MEMORY)
            continue;
        if (*access || __builtin_popcount(at->size) != 1 || at->size > OPERAND_MAX_SIZE ||
            (at->modifier && !step_is_thread_data(at)))
            return false;
        *access = at;
    }
    return step->semantic != SEMANTIC_STRING;
}

/* The site's `model` tells whether it is trusted, and its `variant` the next branch's condition
 * plus 1. */
static bool take_branch(struct step *step, const struct instruction *branch)
{
    struct step next;
    if (!branch || !step->flags_written)
        return false;
    step_describe(branch, false, &next);
    if (next.semantic == SEMANTIC_BRANCH && next.read == STEP_STATUS_BIT)
        step->site.variant = next.variant + 1;
    return step->site.variant;
}

bool marking_emit_check(struct emitter *out, struct emitter *cold,
                        const struct marking_request *request)
{
    struct step step;
    const struct operand *access;
    uint32_t registers = step_describe(request->op, request->flags.after, &step).involved;
    size_t size = offsetof(struct step, operands) + step.count * sizeof *step.operands;
    bool has_branch = take_branch(&step, request->branch);
    step.site.kind = UNINIT_SITE_INSTRUCTION;
    step.site.model = request->is_trusted;
    if (!find_access(&step, &access)) {
        visit_always(out, cold, &step, size);
    } else if (registers == STEP_STATUS_BIT && !access) {
        visit_if(out, cold, THREAD_FIELD(labels.has_flags), &step, size);
    } else if (registers || access) {
        unsigned saved = (access ? SCRATCH_BOTH : 0) | (request->flags.before ? SCRATCH_FLAGS : 0);
        struct label_visit visit = visit_emit(cold, saved, &step, size);
        if (access)
            emit_address(out, request->op->pc, access, saved);
        else
            codegen_save(out, saved);
        if (registers) {
            emit_test_memory(out, THREAD_FIELD(labels.registers), registers);
            codegen_link(emit_jcc(out, CONDITION_NOT_EQUAL), visit.code);
        }
        if (access)
            emit_access(out, access, visit.code);
        codegen_restore(out, saved);
        visit_resume_here(out, visit);
    }
    return has_branch;
}

static void emit_filling(struct emitter *out, uint64_t word, uint32_t size)
{
    emit_constant(out, SECOND, word);
    for (uint32_t at = 0; at < size; at += WORD)
        emit_store(out, memory_at(FIRST, (int32_t)at), SECOND, WORD);
}

void marking_emit_frame(struct emitter *out, struct emitter *cold, struct uninit_frame frame,
                        bool keeps_flags)
{
    if (frame.is_red_zone) {
        visit_if(out, cold, THREAD_FIELD(labels.has_new_red_zone), &frame, sizeof frame);
        return;
    }
    if (!frame.size || frame.size > LARGEST_INLINE_FRAME || frame.size % WORD) {
        visit_always(out, cold, &frame, sizeof frame);
        return;
    }
    unsigned saved = SCRATCH_BOTH | (keeps_flags ? SCRATCH_FLAGS : 0);
    struct label_visit visit = visit_emit(cold, saved, &frame, sizeof frame);
    struct operand lowest = operand_memory(X86_RSP, -(int64_t)(frame.size + frame.skipped));
    emit_address(out, 0, &lowest, saved);
    emit_load(out, SECOND, emit_split(out), WORD);
    /* This stack has no plane yet. */
    emit_arithmetic_memory(out, ARITHMETIC_CMP, SECOND, THREAD_FIELD(labels.marks));
    codegen_link(emit_jcc(out, CONDITION_NOT_EQUAL ^ 1), visit.code);
    emit_lea(out, FIRST, memory_indexed(FIRST, SECOND, 1, 0), WORD);
    emit_filling(out, UINT64_MAX, frame.size);
    emit_constant(out, SECOND, UNINIT_ORIGINS);
    emit_lea(out, FIRST, memory_indexed(FIRST, SECOND, 1, 0), WORD);
    emit_filling(out, frame.site.pc, frame.size);
    codegen_restore(out, saved);
    visit_resume_here(out, visit);
}

void marking_emit_routine(struct emitter *out, struct emitter *cold, struct label_site site)
{
    visit_always(out, cold, &site, sizeof site);
}

void marking_emit_call(struct emitter *out, bool keeps_flags)
{
    unsigned saved = SCRATCH_BOTH | (keeps_flags ? SCRATCH_FLAGS : 0);
    struct operand return_address = operand_memory(X86_RSP, -WORD);
    return_address.size = WORD;
    emit_address(out, 0, &return_address, saved);
    emit_access(out, &return_address, 0);
    codegen_restore(out, saved);
    emit_store_immediate(out, THREAD_FIELD(labels.has_new_red_zone), true, 1);
}

void marking_emit_return(struct emitter *out)
{
    emit_store_immediate(out, THREAD_FIELD(labels.has_new_red_zone), false, 1);
}

/* ---- The stack ---- */

static bool is_register(const struct operand *operand, unsigned number)
{
    return operand->kind == OPERAND_REGISTER && operand->base == number && operand->size == WORD;
}

/* Whether `number` has been copied from rsp just now, as clang does for alloca. Any other new stack
 * pointer may be that of another stack. */
static bool is_from_stack_pointer(unsigned number, const struct instruction *const *before,
                                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct step step;
        if (!(step_describe(before[i], false, &step).written >> number & 1))
            continue;
        if (step.semantic == SEMANTIC_ARITHMETIC)
            continue;
        number = step.operands[1].base;
        if (step.semantic != SEMANTIC_MOVE || !is_register(step.operands + 1, number))
            return false;
        if (number == X86_RSP)
            return true;
    }
    return false;
}

struct stack_use marking_stack_use(const struct instruction *op,
                                   const struct instruction *const *before, size_t count)
{
    struct step step;
    struct stack_use use = {.size_register = OPERAND_ABSENT};
    struct step_effects effects = step_describe(op, false, &step);
    const struct operand *to = step.operands, *from = to + 1;
    if (!is_register(to, X86_RSP)) {
        for (const struct operand *at = to; at < to + step.count && !effects.stack_change; at++)
            use.needs_red_zone |= (at->kind == OPERAND_SUM ||
                                   (at->kind == OPERAND_MEMORY && at->use == USE_WRITTEN)) &&
                                  at->base == X86_RSP && at->constant < 0 &&
                                  at->constant >= -CPU_RED_ZONE;
        use.sets_frame_pointer = step.semantic == SEMANTIC_MOVE && is_register(to, X86_RBP) &&
                                 is_register(from, X86_RSP);
        return use;
    }
    bool subtracts = step.mnemonic == ZYDIS_MNEMONIC_SUB;
    if ((subtracts || step.mnemonic == ZYDIS_MNEMONIC_ADD) && from->kind == OPERAND_CONSTANT) {
        int64_t growth = subtracts ? from->constant : -from->constant;
        use.growth = growth > 0 && growth <= LARGEST_FRAME ? growth : 0;
    } else if (from->kind == OPERAND_REGISTER && subtracts) {
        use.size_register = from->base;
    } else if (from->kind == OPERAND_REGISTER && step.semantic == SEMANTIC_MOVE &&
               is_from_stack_pointer(from->base, before, count)) {
        use.size_register = from->base;
        use.has_end = true;
    }
    return use;
}
