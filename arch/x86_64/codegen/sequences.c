/* The code that stands for branches, and that counts them.
 *
 * A look-up borrows rcx and r11, with the destination in r11. It tests with jrcxz, so the flags
 * are never touched. Calls and returns stay real pairs, to keep the CPU's return predictor right,
 * but the stack holds original addresses whenever an original instruction could see it.
 * i386/widen.c has what differs for 32-bit programs.
 *
 * This is `if (*p == 'A') f();` with the map tool, as emitted on an AMD CPU, less its padding. A
 * `ret` may pass flags to its caller, so both counters have the form that leaves the flags alone;
 * elsewhere a counter is one `inc`.
 *
 *     cmp byte [rdi], 0x41    entry: mov   [rsp], r11               ; the original return address
 *                                    cmp   byte [rdi], 0x41
 *     jnz 0x40100a                   jnz   taken
 *                                    movzx r11d, byte gs:[0x120e4]  ; the fall-through edge
 *                                    lea   r11, [r11+1]
 *                                    mov   gs:[0x120e4], r11b
 *     call f                         mov   r11d, 0x40100a           ; for f's entry to store
 *                                    call  translated_f
 *                                    lea   rcx, [r11-0x401009]      ; f's return lands here:
 *                                    loop  $+5                      ; was it for 0x40100a?
 *                                    nop   [rcx+rbp*8-0x140]        ; if not, a jmp within this
 *                                    mov   [rsp-8], r11
 *                                    mov   rcx, gs:[0x8]
 *     0x40100a: ret           done:  mov   gs:[0x8], rcx            ; borrow rcx
 *                                    pop   r11
 *                                    movzx ecx, r11w
 *                                    push  [rcx*8+0x40000000]       ; its landing
 *                                    ret
 *                             taken: movzx r11d, byte gs:[0x120e5]  ; the taken edge
 *                                    lea   r11, [r11+1]
 *                                    mov   gs:[0x120e5], r11b
 *                                    jmp   done
 *
 * rcx and r11 are saved behind gs, never below rsp. In a function that never uses r11, its value
 * stays there throughout. Calls and returns cost more than counters do: with no counters at all,
 * call-heavy programs gain a tenth to a sixth, so counters are not derived from their
 * neighbours. */
#include <Zydis/Zydis.h>
#include <string.h>

#include "arch/x86_64/codegen/emit.h"
#include "arch/x86_64/i386/widen.h"

enum {
    BOTH_SAVED = POINT_PARTIAL | POINT_FIRST_SAVED | POINT_SECOND_SAVED,
    CONDITION_MASK = 0x0f,
    OPCODE_LOOPNE = 0xe0,
    OPCODE_JRCXZ = 0xe3,
    OPCODE_RET_IMMEDIATE = 0xc2,
};

/* `inc` leaves the carry alone. */
#define INC_FLAGS \
    (ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)
const uint16_t COUNTER_FLAGS = INC_FLAGS, ARITHMETIC_FLAGS = INC_FLAGS | ZYDIS_CPUFLAG_CF;
const size_t UNIT_CAPACITY = 8192;
const size_t CODE_ALIAS_SPAN = 4 * KIB;

void codegen_save(struct emitter *out, unsigned scratch)
{
    if (scratch & SCRATCH_FIRST)
        emit_store(out, THREAD_FIELD(cpu.registers[FIRST]), FIRST, 8);
    if ((scratch & SCRATCH_SECOND) && !out->scratch_stays_saved)
        emit_store(out, THREAD_FIELD(cpu.registers[SECOND]), SECOND, 8);
    if (scratch & SCRATCH_FLAGS) {
        emit_store(out, THREAD_FIELD(spare[0]), X86_RAX, 8);
        emit_flags_to_ax(out);
    }
}

void codegen_restore(struct emitter *out, unsigned scratch)
{
    if (scratch & SCRATCH_FLAGS) {
        emit_flags_from_ax(out);
        emit_load(out, X86_RAX, THREAD_FIELD(spare[0]), 8);
    }
    if (scratch & SCRATCH_FIRST)
        emit_load(out, FIRST, THREAD_FIELD(cpu.registers[FIRST]), 8);
    if ((scratch & SCRATCH_SECOND) && !out->scratch_stays_saved)
        emit_load(out, SECOND, THREAD_FIELD(cpu.registers[SECOND]), 8);
}

uint64_t codegen_literal(struct emitter *cold, uint64_t value)
{
    codegen_align(cold, sizeof value);
    uint64_t address = cold->address;
    emit_bytes(cold, &value, sizeof value);
    return address;
}

static struct memory in_lane(uint32_t offset)
{
    return memory_in_thread(THREAD_LANE_OFFSET + offset);
}

static struct memory first_table(const struct lookup_stubs *stubs, enum entrance kind)
{
    uint64_t table = stubs->lookup + offsetof(struct lookup_tables, first) +
                     kind * sizeof(uint64_t) * LOOKUP_SLOTS;
    return memory_indexed(NO_REGISTER, FIRST, 8, (int32_t)table);
}

/* With both registers saved, the original pc in SECOND and `next` set. */
static void enter_agent(struct emitter *out, enum exit_reason reason)
{
    emit_constant(out, FIRST, reason);
    emit_jmp_memory(out, THREAD_FIELD(enter));
}

static void ask_agent(struct emitter *out, enum exit_reason reason)
{
    emit_store_immediate(out, THREAD_FIELD(next), 0, 8);
    enter_agent(out, reason);
}

static void emit_second_lookup(struct emitter *out, uint64_t lookup, enum entrance kind,
                               uint64_t give_up)
{
    int32_t table = (int32_t)(lookup + offsetof(struct lookup_tables, second) +
                              kind * sizeof(struct lookup_pair) * LOOKUP_SLOTS);
    /* lookup_second_slot(), doubled for the size of a pair. */
    emit_move(out, FIRST, SECOND);
    emit_bswap(out, FIRST, 4);
    emit_lea(out, FIRST, memory_indexed(FIRST, SECOND, 1, 0), 4);
    emit_movzx(out, FIRST, FIRST, 2);
    emit_lea(out, FIRST, memory_indexed(FIRST, FIRST, 1, 0), 4);
    emit_store(out, THREAD_FIELD(spare[0]), FIRST, 8);
    emit_load(out, FIRST, memory_indexed(NO_REGISTER, FIRST, 8, table), 8);
    emit_lea(out, FIRST, memory_indexed(FIRST, SECOND, 1, 0), 8);
    emit_jmp_unless_rcx_zero(out, give_up);
    emit_load(out, FIRST, THREAD_FIELD(lookups_left), 4);
    struct branch has_budget = emit_jmp_later_unless_rcx_zero(out);
    codegen_link(codegen_jump(out), give_up);
    codegen_link(has_budget, out->address);
    emit_lea(out, FIRST, memory_at(FIRST, -1), 4);
    emit_store(out, THREAD_FIELD(lookups_left), FIRST, 4);
    emit_load(out, FIRST, THREAD_FIELD(spare[0]), 8);
    emit_jmp_memory(out, memory_indexed(NO_REGISTER, FIRST, 8,
                                        table + (int32_t)offsetof(struct lookup_pair, landing)));
}

struct lookup_stubs codegen_lookup_stubs(struct emitter *out, uint64_t lookup)
{
    struct lookup_stubs stubs = {lookup};
    for (enum entrance kind = 0; kind < LANDING_KINDS; kind++) {
        uint64_t give_up = out->address;
        ask_agent(out, kind == ENTRANCE_RETURN ? EXIT_RETURN : EXIT_INDIRECT);
        codegen_align(out, 16);
        stubs.miss[kind] = out->address;
        if (kind == ENTRANCE_RETURN && emit_widens(out))
            widen_take_stack_back(out);
        emit_second_lookup(out, lookup, kind, give_up);
    }
    return stubs;
}

void codegen_sync_scratch(struct emitter *out)
{
    if (emit_widens(out))
        return;
    if (out->scratch_stays_saved)
        emit_load(out, SECOND, THREAD_FIELD(cpu.registers[SECOND]), 8);
    else
        codegen_save(out, SCRATCH_SECOND);
}

struct branch codegen_conditional(struct emitter *out, const struct instruction *op)
{
    uint8_t opcode = op->bytes[op->form.opcode_offset];
    if (opcode >= OPCODE_LOOPNE && opcode <= OPCODE_JRCXZ)
        return emit_widens(out) ? widen_loop(out, op)
                                : emit_short_branch(out, op->bytes, op->form.opcode_offset + 1);
    return emit_jcc(out, opcode & CONDITION_MASK);
}

/* The call may overflow the stack. Padding may come before it, hence the point afterwards. */
static struct branch emit_faulting_call(struct emitter *out, const struct instruction *op,
                                        uint32_t saved)
{
    enum {
        CALL_SIZE = 5
    };
    struct branch branch = emit_call(out);
    out->address -= CALL_SIZE;
    codegen_point(out, op->pc, saved);
    out->address += CALL_SIZE;
    return branch;
}

struct branch codegen_call(struct emitter *out, const struct instruction *op)
{
    if (emit_widens(out))
        return widen_call(out, op);
    codegen_save(out, SCRATCH_SECOND);
    emit_constant(out, SECOND, instruction_next(op));
    return emit_faulting_call(out, op, POINT_PARTIAL | POINT_SECOND_SAVED);
}

bool codegen_call_in_place(struct emitter *out, const struct instruction *op)
{
    if (emit_widens(out))
        widen_push_return(out, op);
    return emit_widens(out);
}

void codegen_prologue(struct emitter *out)
{
    if (emit_widens(out)) {
        widen_take_stack_back(out);
        return;
    }
    emit_store(out, memory_at(X86_RSP, 0), SECOND, 8);
    codegen_restore(out, SCRATCH_SECOND);
}

void codegen_no_landing(UNUSED struct emitter *out, UNUSED uint64_t pc)
{
}

void codegen_load_constant(struct emitter *out, uint64_t target)
{
    codegen_save(out, SCRATCH_BOTH);
    emit_constant(out, SECOND, target);
}

struct branch codegen_call_loaded(struct emitter *out, const struct instruction *op)
{
    if (!emit_widens(out))
        return emit_faulting_call(out, op, BOTH_SAVED);
    codegen_point(out, op->pc, BOTH_SAVED);
    return widen_call(out, op);
}

void codegen_store_return(struct emitter *out, const struct instruction *op)
{
    if (emit_widens(out)) {
        widen_take_stack_back(out);
        return;
    }
    emit_constant(out, FIRST, instruction_next(op));
    emit_store(out, memory_at(X86_RSP, 0), FIRST, 8);
}

void codegen_dispatch(struct emitter *out, const struct lookup_stubs *stubs, struct route route,
                      bool looks_up)
{
    emit_store_immediate(out, THREAD_FIELD(site), (int32_t)route.site, 4);
    if (!looks_up) {
        ask_agent(out, route.reason);
        return;
    }
    emit_movzx(out, FIRST, SECOND, 2);
    emit_jmp_memory(out, first_table(stubs, ENTRANCE_JUMP));
}

void codegen_return(struct emitter *out, const struct lookup_stubs *stubs,
                    const struct instruction *op, bool looks_up)
{
    uint16_t extra_bytes = 0;
    if (op->insn.size >= 3 && op->bytes[op->insn.size - 3] == OPCODE_RET_IMMEDIATE)
        memcpy(&extra_bytes, op->bytes + op->insn.size - 2, sizeof extra_bytes);
    codegen_save(out, SCRATCH_BOTH);
    codegen_point(out, op->pc, POINT_PARTIAL);
    if (emit_widens(out)) {
        widen_pop_return(out, op, extra_bytes);
        if (looks_up) {
            widen_return_by(out, first_table(stubs, ENTRANCE_RETURN));
        } else {
            widen_take_stack_back(out);
            ask_agent(out, EXIT_RETURN);
        }
        return;
    }
    emit_pop(out, SECOND);
    if (looks_up) {
        emit_movzx(out, FIRST, SECOND, 2);
        emit_push_memory(out, first_table(stubs, ENTRANCE_RETURN));
        emit_ret(out, extra_bytes);
        return;
    }
    if (extra_bytes)
        emit_lea(out, X86_RSP, memory_at(X86_RSP, extra_bytes), 8);
    ask_agent(out, EXIT_RETURN);
}

/* Elsewhere `loop` is microcoded, and costs more than the taken branch that it saves. */
static bool has_fast_loop(void)
{
    return __builtin_cpu_is("amd");
}

static void emit_jmp_unless_arrived(struct emitter *out, uint64_t pc, uint64_t miss)
{
    uint64_t addend = has_fast_loop() - pc;
    if (fits_32_bits((int64_t)addend) || emit_widens(out)) {
        emit_lea(out, FIRST, memory_at(SECOND, (int32_t)addend), isa_word_size(out->isa));
    } else {
        emit_constant(out, FIRST, addend);
        emit_lea(out, FIRST, memory_indexed(FIRST, SECOND, 1, 0), 8);
    }
    if (has_fast_loop())
        emit_jmp_unless_rcx_one(out, miss);
    else
        emit_jmp_unless_rcx_zero(out, miss);
}

static void emit_increment(struct emitter *out, struct memory counter, unsigned size, int through)
{
    emit_load(out, through, counter, size);
    emit_lea(out, through, memory_at(through, 1), 8);
    emit_store(out, counter, through, size);
}

void codegen_landing(struct emitter *out, const struct lookup_stubs *stubs, enum entrance kind,
                     uint64_t pc)
{
    if (kind == ENTRANCE_RETURN && emit_widens(out))
        widen_take_stack_back(out);
    emit_jmp_unless_arrived(out, pc, stubs->miss[kind]);
    /* Even the dead stack is left as a native return leaves it. */
    if (kind == ENTRANCE_RETURN && !emit_widens(out))
        emit_store(out, memory_at(X86_RSP, -8), SECOND, 8);
}

/* No code is guarded here. */
void codegen_guard(UNUSED struct emitter *out, UNUSED const uint8_t *bytes)
{
}

void codegen_count_by_site(struct emitter *out, uint32_t offset, bool keep_flags)
{
    struct memory counter = in_lane(offset);
    counter.base = SECOND;
    emit_load(out, SECOND, THREAD_FIELD(site), 4);
    if (keep_flags)
        emit_increment(out, counter, 1, FIRST);
    else
        emit_inc(out, counter, 1);
}

struct branch sequence_exit(struct emitter *out, enum exit_reason reason, uint64_t pc)
{
    struct branch resume = emit_lea_later(out, SECOND);
    emit_store(out, THREAD_FIELD(next), SECOND, 8);
    emit_constant(out, SECOND, pc);
    enter_agent(out, reason);
    return resume;
}

/* The agent is 64-bit code, and changes back by itself. Gives `is_native`, to be put back. */
static bool leave_32_bits(struct emitter *out)
{
    bool is_native = out->is_native;
    if (emit_is_32_bit(out))
        widen_change_to_64_bits(out);
    out->is_native = false;
    return is_native;
}

void codegen_exit(struct emitter *out, enum exit_reason reason, uint64_t pc)
{
    bool is_native = leave_32_bits(out);
    codegen_save(out, SCRATCH_BOTH);
    emit_constant(out, SECOND, pc);
    ask_agent(out, reason);
    out->is_native = is_native;
}

void codegen_callout(struct emitter *out, enum exit_reason reason, uint64_t pc, uint32_t site)
{
    bool is_native = leave_32_bits(out);
    codegen_save(out, SCRATCH_BOTH);
    emit_store_immediate(out, THREAD_FIELD(site), (int32_t)site, 4);
    struct branch resume = sequence_exit(out, reason, pc);
    codegen_link(resume, out->address);
    out->is_native = is_native;
}

void codegen_check(struct emitter *out, struct emitter *cold, uint64_t pc, const uint8_t *bytes,
                   size_t size)
{
    uint64_t stale = cold->address;
    codegen_link(sequence_exit(cold, EXIT_STALE, pc), out->address);
    codegen_save(out, SCRATCH_BOTH);
    emit_constant(out, SECOND, pc);
    /* Aligned pieces, as the program may have asked that other accesses fault. */
    for (size_t offset = 0, piece; offset < size; offset += piece) {
        for (piece = 4; (pc + offset) % piece || piece > size - offset;)
            piece /= 2;
        uint32_t expected = 0;
        memcpy(&expected, bytes + offset, piece);
        codegen_point(out, pc, BOTH_SAVED);
        emit_load(out, FIRST, memory_at(SECOND, (int32_t)offset), piece);
        emit_lea(out, FIRST, memory_at(FIRST, (int32_t)-expected), 4);
        emit_jmp_unless_rcx_zero(out, stale);
    }
    codegen_restore(out, SCRATCH_BOTH);
}

void codegen_count(struct emitter *out, uint32_t offset, unsigned size, bool keep_flags)
{
    if (!keep_flags) {
        emit_inc(out, in_lane(offset), size);
        return;
    }
    codegen_save(out, SCRATCH_SECOND);
    emit_increment(out, in_lane(offset), size, SECOND);
    codegen_restore(out, SCRATCH_SECOND);
}

uint32_t codegen_counter_base(UNUSED uint32_t offset)
{
    return 0;
}

void codegen_set_counter_base(UNUSED struct emitter *out, UNUSED uint32_t base)
{
}

void codegen_outcome(struct emitter *out, struct emitter *cold, bool taken, uint64_t pc)
{
    struct memory bits = in_lane(offsetof(struct lane, bits));
    uint64_t full = cold->address;
    codegen_save(cold, SCRATCH_SECOND);
    struct branch resume = sequence_exit(cold, EXIT_FLUSH, pc);
    codegen_save(out, SCRATCH_FIRST);
    emit_load(out, FIRST, bits, 8);
    emit_lea(out, FIRST, memory_indexed(FIRST, FIRST, 1, taken), 8);
    emit_store(out, bits, FIRST, 8);
    /* Full once the stop bit reaches the top byte. */
    emit_bswap(out, FIRST, 8);
    emit_movzx(out, FIRST, FIRST, 1);
    emit_jmp_unless_rcx_zero(out, full);
    codegen_restore(out, SCRATCH_FIRST);
    codegen_link(resume, out->address);
}
