/* The inline checks: has a register of this instruction a label, or a byte that it accesses? Only
 * then does it cost a visit to the agent. */
#include <string.h>

#include "arch/labelling.h"
#include "arch/x86_64/codegen/emit.h"
#include "arch/x86_64/labels/describe.h"

enum {
    WORD = sizeof(uint64_t),
};

_Static_assert((int)ZYDIS_MNEMONIC_MAX_VALUE < (int)LABEL_GAP_CAPACITY, "each has its count");

/* A site in the cold code, and the way from there to the agent. */
struct visit {
    uint8_t *site;
    uint64_t code;
};

/* `saved` is what the check has borrowed. The agent gives the registers back. */
static struct visit emit_visit(struct emitter *cold, const void *site, size_t size, unsigned saved)
{
    uint64_t address = ALIGN_UP(cold->address, WORD);
    codegen_align(cold, WORD);
    struct visit visit = {cold->cursor, address + size};
    emit_bytes(cold, site, size);
    codegen_restore(cold, saved & SCRATCH_FLAGS);
    codegen_save(cold, SCRATCH_BOTH & ~saved);
    codegen_link(emit_lea_later(cold, SECOND), address);
    emit_jmp_memory(cold, THREAD_FIELD(labels.enter));
    if (cold->overflowed)
        visit.site = NULL;
    return visit;
}

static void resume_here(const struct emitter *out, struct visit visit)
{
    if (visit.site)
        memcpy(visit.site + offsetof(struct label_site, resume), &out->address, WORD);
}

static void emit_always(struct emitter *out, struct emitter *cold, const void *site, size_t size)
{
    struct visit visit = emit_visit(cold, site, size, 0);
    codegen_link(codegen_jump(out), visit.code);
    resume_here(out, visit);
}

/* A conditional branch is too common to save the flags for. */
static void emit_flags_check(struct emitter *out, struct emitter *cold, const struct step *step,
                             size_t size)
{
    struct visit visit = emit_visit(cold, step, size, SCRATCH_FIRST);
    codegen_save(out, SCRATCH_FIRST);
    emit_load(out, FIRST, THREAD_FIELD(labels.has_flags), 1);
    emit_jmp_unless_rcx_zero(out, visit.code);
    codegen_restore(out, SCRATCH_FIRST);
    resume_here(out, visit);
}

/* With the address in SECOND, less that of the thread's data. */
static void emit_marks_check(struct emitter *out, const struct operand *access, uint64_t found)
{
    if (step_is_thread_data(access)) {
        emit_arithmetic_memory(out, ARITHMETIC_ADD, SECOND, THREAD_FIELD(labels.tls));
        emit_lea(out, SECOND, memory_at(SECOND, 0), 4);
    }
    emit_arithmetic_memory(out, ARITHMETIC_ADD, SECOND, THREAD_FIELD(labels.marks));
    unsigned piece = access->size <= 2 || access->size == 4 ? access->size : WORD;
    for (int at = 0; at < access->size; at += WORD) {
        emit_compare_zero(out, memory_at(SECOND, at), piece);
        codegen_link(emit_jcc(out, CONDITION_NOT_EQUAL), found);
    }
}

static void emit_low_address(struct emitter *out, uint64_t pc, const struct operand *access)
{
    if (access->base == OPERAND_PC || !fits_32_bits(access->constant))
        emit_constant(out, SECOND, (uint32_t)(access->constant + (access->base == OPERAND_PC ? pc : 0)));
    else
        emit_lea(out, SECOND, memory_of_operand(access), 4);
}

static void emit_check(struct emitter *out, struct emitter *cold, const struct step *step,
                       size_t size, uint32_t registers, const struct operand *access,
                       bool keeps_flags)
{
    unsigned saved = (access ? SCRATCH_SECOND : 0) | (keeps_flags ? SCRATCH_FLAGS : 0);
    struct visit visit = emit_visit(cold, step, size, saved);
    codegen_save(out, saved & SCRATCH_SECOND);
    if (access)
        emit_low_address(out, step->site.pc, access);
    codegen_save(out, saved & SCRATCH_FLAGS);
    if (registers) {
        emit_test_memory(out, THREAD_FIELD(labels.registers), registers);
        codegen_link(emit_jcc(out, CONDITION_NOT_EQUAL), visit.code);
    }
    if (access)
        emit_marks_check(out, access, visit.code);
    codegen_restore(out, saved);
    resume_here(out, visit);
}

void labelling_emit_instruction(struct emitter *out, struct emitter *cold,
                                const struct instruction *op, struct flag_liveness flags)
{
    struct step step;
    uint32_t registers = step_describe(op, flags.after, &step);
    size_t size = offsetof(struct step, operands) + step.count * sizeof *step.operands;
    const struct operand *access = NULL;
    bool is_checkable = step.semantic != SEMANTIC_STRING;
    for (const struct operand *at = step.operands; at < step.operands + step.count; at++) {
        if (at->kind != OPERAND_MEMORY)
            continue;
        is_checkable &= !access && at->size && at->size <= OPERAND_MAX_SIZE;
        access = at;
    }
    if (!is_checkable)
        emit_always(out, cold, &step, size);
    else if (step.semantic == SEMANTIC_BRANCH && registers == STEP_STATUS_BIT)
        emit_flags_check(out, cold, &step, size);
    else if (registers || access)
        emit_check(out, cold, &step, size, registers, access, flags.before);
}

void labelling_emit_routine(struct emitter *out, struct emitter *cold, struct label_site site)
{
    emit_always(out, cold, &site, sizeof site);
}

/* The element of an array in the head that FIRST indexes. */
static struct memory by_depth(size_t offset, unsigned size)
{
    return (struct memory){NO_REGISTER, FIRST, size, (int32_t)offset, true};
}

void labelling_emit_call(struct emitter *out, uint32_t hash)
{
    struct memory context = by_depth(offsetof(struct thread_head, labels.contexts), 4);
    codegen_save(out, SCRATCH_BOTH);
    emit_load(out, FIRST, THREAD_FIELD(labels.depth), 1);
    emit_load(out, SECOND, context, 4);
    emit_lea(out, SECOND, memory_indexed(SECOND, SECOND, 8, (int32_t)hash), 4);
    emit_lea(out, FIRST, memory_at(FIRST, 1), 4);
    emit_movzx(out, FIRST, FIRST, 1);
    emit_store(out, THREAD_FIELD(labels.depth), FIRST, 1);
    emit_store(out, context, SECOND, 4);
    codegen_restore(out, SCRATCH_BOTH);
}

void labelling_emit_return(struct emitter *out, struct emitter *cold, uint64_t pc)
{
    struct label_site site = {pc, .kind = LABEL_SITE_RETURN};
    struct visit visit = emit_visit(cold, &site, sizeof site, SCRATCH_FIRST);
    codegen_save(out, SCRATCH_FIRST);
    emit_load(out, FIRST, THREAD_FIELD(labels.depth), 1);
    emit_load(out, FIRST, by_depth(offsetof(struct thread_head, labels.watched), 1), 1);
    emit_jmp_unless_rcx_zero(out, visit.code);
    resume_here(out, visit);
    emit_load(out, FIRST, THREAD_FIELD(labels.depth), 1);
    emit_lea(out, FIRST, memory_at(FIRST, -1), 4);
    emit_store(out, THREAD_FIELD(labels.depth), FIRST, 1);
    codegen_restore(out, SCRATCH_FIRST);
}

const char *labelling_mnemonic(unsigned number)
{
    return number <= ZYDIS_MNEMONIC_MAX_VALUE ? ZydisMnemonicGetString(number) : NULL;
}

const char *labelling_tunable(void)
{
    return __builtin_cpu_supports("avx512f")
               ? "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD"
               : NULL;
}
