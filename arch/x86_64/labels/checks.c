/* The inline checks: has a register of this instruction a label, or a byte that it accesses? Only
 * then does it cost a visit to the agent. */
#include "arch/labelling.h"
#include "arch/x86_64/codegen/emit.h"
#include "arch/x86_64/labels/describe.h"
#include "arch/x86_64/labels/visit.h"

enum {
    WORD = sizeof(uint64_t),
};

_Static_assert((int)ZYDIS_MNEMONIC_MAX_VALUE < (int)LABEL_GAP_CAPACITY, "each has its count");

enum check_kind {
    CHECK_NONE,
    CHECK_PLAIN,
    CHECK_FLAGS,  /* a conditional branch is too common to save the flags for */
    CHECK_ALWAYS, /* its memory is too much to check inline */
};

static unsigned borrowed_by(const struct inline_check *check)
{
    if (check->kind != CHECK_PLAIN)
        return check->kind == CHECK_FLAGS ? SCRATCH_FIRST : 0;
    return (check->access.kind ? SCRATCH_SECOND : 0) | (check->keeps_flags ? SCRATCH_FLAGS : 0);
}

struct inline_check labelling_prepare(struct emitter *cold, const struct instruction *op,
                                      struct flag_liveness flags)
{
    struct step step;
    struct step_effects effects = step_describe(op, flags.after, &step);
    struct inline_check check = {op->pc, effects.involved, .keeps_flags = flags.before,
                                 .written = effects.written, .stack_change = effects.stack_change};
    bool is_checkable = step.semantic != SEMANTIC_STRING;
    for (const struct operand *at = step.operands; at < step.operands + step.count; at++) {
        if (at->kind != OPERAND_MEMORY)
            continue;
        is_checkable &= !check.access.kind && at->size && at->size <= OPERAND_MAX_SIZE;
        check.access = *at;
    }
    if (!is_checkable)
        check.kind = CHECK_ALWAYS;
    else if (step.semantic == SEMANTIC_BRANCH && check.registers == STEP_STATUS_BIT)
        check.kind = CHECK_FLAGS;
    else if (check.registers || check.access.kind)
        check.kind = CHECK_PLAIN;
    if (check.kind)
        check.visit =
            visit_emit(cold, borrowed_by(&check), &step,
                       offsetof(struct step, operands) + step.count * sizeof *step.operands);
    return check;
}

/* Puts the low 32 bits of the address into SECOND, less those of the thread's data. */
static void emit_low_address(struct emitter *out, uint64_t pc, const struct operand *access)
{
    if (access->base == OPERAND_PC || (!fits_32_bits(access->constant) && !emit_widens(out)))
        emit_constant(out, SECOND,
                      (uint32_t)(access->constant + (access->base == OPERAND_PC ? pc : 0)));
    else
        emit_lea(out, SECOND, memory_of_operand(access), 4);
}

/* From that to the address of its mark. This changes the flags. */
static void emit_mark_address(struct emitter *out, const struct operand *access)
{
    if (step_is_thread_data(access)) {
        emit_arithmetic_memory(out, ARITHMETIC_ADD, SECOND, THREAD_FIELD(labels.tls));
        emit_lea(out, SECOND, memory_at(SECOND, 0), 4);
    }
    if (emit_widens(out))
        emit_arithmetic(out, ARITHMETIC_AND, SECOND, (1 << label_mark_bits(sizeof(uint32_t))) - 1);
    emit_arithmetic_memory(out, ARITHMETIC_ADD, SECOND, THREAD_FIELD(labels.marks));
}

/* Of the word at `at` in an access of `size` bytes. Gives the branch for a label. */
static struct branch emit_marks_test(struct emitter *out, int32_t at, unsigned size)
{
    emit_compare_zero(out, memory_at(SECOND, at), size <= 2 || size == 4 ? size : WORD);
    return emit_jcc(out, CONDITION_NOT_EQUAL);
}

static struct branch emit_registers_test(struct emitter *out, uint32_t registers)
{
    emit_test_memory(out, THREAD_FIELD(labels.registers), registers);
    return emit_jcc(out, CONDITION_NOT_EQUAL);
}

static void emit_plain(struct emitter *out, const struct inline_check *check, uint32_t registers)
{
    const struct operand *access = &check->access;
    unsigned saved = borrowed_by(check);
    codegen_save(out, saved & SCRATCH_SECOND);
    if (access->kind)
        emit_low_address(out, check->pc, access);
    codegen_save(out, saved & SCRATCH_FLAGS);
    if (registers)
        codegen_link(emit_registers_test(out, registers), check->visit.code);
    if (access->kind)
        emit_mark_address(out, access);
    for (int at = 0; at < access->size; at += WORD)
        codegen_link(emit_marks_test(out, at, access->size), check->visit.code);
    codegen_restore(out, saved);
}

void labelling_emit_check(struct emitter *out, const struct inline_check *check)
{
    if (check->kind == CHECK_PLAIN) {
        emit_plain(out, check, check->registers);
    } else if (check->kind == CHECK_FLAGS) {
        codegen_save(out, SCRATCH_FIRST);
        emit_load(out, FIRST, THREAD_FIELD(labels.has_flags), 1);
        emit_jmp_unless_rcx_zero(out, check->visit.code);
        codegen_restore(out, SCRATCH_FIRST);
    } else if (check->kind == CHECK_ALWAYS) {
        codegen_link(codegen_jump(out), check->visit.code);
    }
    visit_resume_here(out, check->visit);
}

void labelling_emit_rest(struct emitter *out, const struct inline_check *check)
{
    if (check->kind == CHECK_ALWAYS)
        codegen_link(codegen_jump(out), check->visit.code);
    else
        emit_plain(out, check, 0);
}

/* ---- Guards ---- */

/* The accesses that a guard checks, by the registers as they are there. */
struct early_accesses {
    size_t count, tests;
    struct operand items[GUARD_BRANCHES];
};

static bool is_near(const struct operand *a, const struct operand *b)
{
    const uint64_t reach = LABEL_MARKS_SLACK / 2;
    return a->base == b->base && a->index == b->index && a->shift == b->shift &&
           a->modifier == b->modifier && (uint64_t)a->constant - b->constant + reach < 2 * reach;
}

static bool uses_any(const struct operand *access, uint32_t registers)
{
    return (access->base < X86_REGISTER_COUNT && (registers >> access->base & 1)) ||
           (access->index < X86_REGISTER_COUNT && (registers >> access->index & 1));
}

/* False if there is no room. One branch is left for the registers. */
static bool add_early(struct early_accesses *early, struct operand access)
{
    for (const struct operand *known = early->items; known < early->items + early->count; known++)
        if (is_near(known, &access) && access.constant >= known->constant &&
            access.constant + access.size <= known->constant + known->size)
            return true;
    size_t tests = ALIGN_UP(access.size, WORD) / WORD;
    if (early->tests + tests >= GUARD_BRANCHES)
        return false;
    early->tests += tests;
    early->items[early->count++] = access;
    return true;
}

/* Gives a bit for each check that cannot be made early. */
static uint64_t find_early(const struct inline_check *checks, size_t count,
                           struct early_accesses *early)
{
    /* The guard itself changes these. */
    uint32_t changed = 1U << SECOND | (checks->keeps_flags ? 1U << X86_RAX : 0);
    int64_t stack_change = 0;
    uint64_t rest = 0;
    for (size_t i = 0; i < count; i++) {
        struct operand access = checks[i].access;
        if (access.base == X86_RSP)
            access.constant += stack_change;
        if (access.base == OPERAND_PC)
            access.constant += (int64_t)(checks[i].pc - checks->pc);
        bool is_known = !uses_any(&access, changed) &&
                        (access.base == OPERAND_PC || fits_32_bits(access.constant));
        if (checks[i].kind == CHECK_ALWAYS ||
            (access.kind && !(is_known && add_early(early, access))))
            rest |= UINT64_C(1) << i;
        changed |= checks[i].written;
        stack_change += checks[i].stack_change;
    }
    return rest;
}

void labelling_emit_guard(struct emitter *out, const struct inline_check *checks, size_t count,
                          struct label_guard *guard, uint64_t *rest)
{
    struct early_accesses early = {0};
    uint32_t registers = 0, done = 0;
    *rest = find_early(checks, count, &early);
    for (size_t i = 0; i < count; i++)
        registers |= checks[i].registers;
    guard->count = 0;
    guard->saved = (early.count ? SCRATCH_SECOND : 0) |
                   (checks->keeps_flags && (registers || early.count) ? SCRATCH_FLAGS : 0);
    codegen_save(out, guard->saved);
    if (registers)
        guard->branches[guard->count++] = emit_registers_test(out, registers);
    for (size_t i = 0; i < early.count; i++) {
        const struct operand *first = &early.items[i];
        if (done >> i & 1)
            continue;
        emit_low_address(out, checks->pc, first);
        emit_mark_address(out, first);
        for (size_t k = i; k < early.count; k++) {
            const struct operand *access = &early.items[k];
            if ((done >> k & 1) || !is_near(first, access))
                continue;
            done |= 1U << k;
            for (int at = 0; at < access->size; at += WORD)
                guard->branches[guard->count++] = emit_marks_test(
                    out, (int32_t)(access->constant - first->constant) + at, access->size);
        }
    }
    codegen_restore(out, guard->saved);
}

void labelling_emit_detour(struct emitter *out, const struct label_guard *guard)
{
    for (unsigned i = 0; i < guard->count; i++)
        codegen_link(guard->branches[i], out->address);
    codegen_restore(out, guard->saved);
}

/* ---- Calls ---- */

void labelling_emit_routine(struct emitter *out, struct emitter *cold, struct label_site site)
{
    struct inline_check check = {.kind = CHECK_ALWAYS};
    check.visit = visit_emit(cold, borrowed_by(&check), &site, sizeof site);
    labelling_emit_check(out, &check);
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
    struct label_visit visit = visit_emit(cold, SCRATCH_FIRST, &site, sizeof site);
    codegen_save(out, SCRATCH_FIRST);
    emit_load(out, FIRST, THREAD_FIELD(labels.depth), 1);
    emit_load(out, FIRST, by_depth(offsetof(struct thread_head, labels.watched), 1), 1);
    emit_jmp_unless_rcx_zero(out, visit.code);
    visit_resume_here(out, visit);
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
