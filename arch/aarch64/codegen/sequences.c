/* The code that stands for branches, and that counts them.
 *
 * A look-up has its destination in SECOND. Calls and returns stay real pairs, to keep the CPU's
 * return predictor right, but x30 holds the original address whenever an original instruction
 * could see it, sign it or save it. A call finds that address in the landing that follows it. */
#include <string.h>

#include "arch/aarch64/codegen/emit.h"

enum {
    OFFSET_REACH = 4096, /* of a load or store of a byte */
    SLOT_BITS = 16,
    LANDING_LENGTH = 4, /* instructions, which its address follows */
    BRANCH_AUTHENTICATES = 1 << 11,
    BRANCH_HAS_MODIFIER = 1 << 24,
    BRANCH_KEY_SHIFT = 10,
};

_Static_assert(LOOKUP_SLOTS == 1 << SLOT_BITS, "a slot is put into the table's address");

const uint16_t COUNTER_FLAGS = 0, ARITHMETIC_FLAGS = 0;
/* With all tools at work, a conditional branch still reaches across so many, and their stubs. */
const size_t UNIT_CAPACITY = 2048;
/* Cortex-A53 and A55 index that cache by more bits than a page has. */
const size_t CODE_ALIAS_SPAN = 64 * KIB;

void codegen_save(UNUSED struct emitter *out, UNUSED unsigned scratch)
{
}

void codegen_restore(UNUSED struct emitter *out, UNUSED unsigned scratch)
{
}

void codegen_sync_scratch(UNUSED struct emitter *out)
{
}

/* ---- Going to the agent ---- */

static void store_site(struct emitter *out, uint32_t site)
{
    emit_constant(out, FIRST, site);
    emit_store(out, FIRST, A64_HEAD, HEAD_FIELD(site), sizeof site);
}

static void store_constant(struct emitter *out, size_t field, uint64_t value)
{
    emit_constant(out, FIRST, value);
    emit_store_head(out, FIRST, field);
}

enum {
    ENTER_SIZE = 3 * A64_SIZE
};

/* With `cpu.pc` and `next` set. */
static void enter_agent(struct emitter *out, enum exit_reason reason)
{
    emit_word(out, a64_move_part(SECOND, reason, 0, false));
    emit_load_head(out, FIRST, HEAD_FIELD(enter));
    emit_word(out, a64_jump_to(FIRST));
}

/* With the destination in SECOND. */
static void ask_agent(struct emitter *out, enum exit_reason reason)
{
    emit_store_head(out, SECOND, HEAD_FIELD(cpu.pc));
    emit_store_head(out, ZERO, HEAD_FIELD(next));
    enter_agent(out, reason);
}

void codegen_exit(struct emitter *out, enum exit_reason reason, uint64_t pc)
{
    emit_constant(out, SECOND, pc);
    ask_agent(out, reason);
}

void codegen_callout(struct emitter *out, enum exit_reason reason, uint64_t pc, uint32_t site)
{
    store_site(out, site);
    store_constant(out, HEAD_FIELD(cpu.pc), pc);
    emit_word(out, a64_address_ahead(FIRST, 2 + ENTER_SIZE / A64_SIZE));
    emit_store_head(out, FIRST, HEAD_FIELD(next));
    enter_agent(out, reason);
}

struct branch sequence_visit(struct emitter *out, enum exit_reason reason, uint64_t pc,
                             uint32_t site)
{
    codegen_callout(out, reason, pc, site);
    return codegen_jump(out);
}

void sequence_refuse(struct emitter *out, const struct instruction *op)
{
    store_site(out, word_of(op));
    codegen_exit(out, EXIT_UNSUPPORTED, op->pc);
}

void codegen_probe(struct emitter *out, uint64_t pc, uint32_t site, uint64_t gate)
{
    emit_constant(out, FIRST, gate);
    emit_load(out, FIRST, FIRST, 0, 1);
    struct branch closed = emit_near_if(out, IF_NOT_ZERO, FIRST);
    codegen_callout(out, EXIT_PROBE, pc, site);
    codegen_link(closed, out->address);
}

/* ---- Look-ups. Each table is aligned to its size. ---- */

static void emit_first_lookup(struct emitter *out, const struct lookup_stubs *stubs,
                              enum entrance kind)
{
    emit_constant(out, FIRST,
                  stubs->lookup + offsetof(struct lookup_tables, first) +
                      kind * sizeof(uint64_t) * LOOKUP_SLOTS);
    emit_insert(out, FIRST, SECOND, __builtin_ctz(sizeof(uint64_t)), SLOT_BITS);
    emit_load(out, FIRST, FIRST, 0, 8);
    emit_word(out, kind == ENTRANCE_RETURN ? a64_return_to(FIRST) : a64_jump_to(FIRST));
}

static void emit_second_lookup(struct emitter *out, uint64_t lookup, enum entrance kind,
                               uint64_t give_up)
{
    emit_load(out, FIRST, A64_HEAD, HEAD_FIELD(lookups_left), 4);
    codegen_link(emit_near_if(out, IF_ZERO, FIRST), give_up);
    emit_add(out, FIRST, FIRST, -1);
    emit_store(out, FIRST, A64_HEAD, HEAD_FIELD(lookups_left), 4);
    emit_store_head(out, SECOND, HEAD_FIELD(cpu.pc));
    /* lookup_second_slot() */
    emit_word(out, a64_reverse_bytes(FIRST, SECOND));
    emit_combine(out, COMBINE_ADD, FIRST, FIRST, SECOND, 0);
    emit_constant(out, SECOND,
                  lookup + offsetof(struct lookup_tables, second) +
                      kind * sizeof(struct lookup_pair) * LOOKUP_SLOTS);
    emit_insert(out, SECOND, FIRST, __builtin_ctz(sizeof(struct lookup_pair)), SLOT_BITS);
    emit_store_head(out, SECOND, HEAD_FIELD(spare[0]));
    emit_load(out, FIRST, SECOND, offsetof(struct lookup_pair, negated_pc), 8);
    emit_load_head(out, SECOND, HEAD_FIELD(cpu.pc));
    emit_combine(out, COMBINE_ADD, FIRST, FIRST, SECOND, 0);
    codegen_link(emit_near_if(out, IF_NOT_ZERO, FIRST), give_up);
    /* Adding that 0 orders the two loads, so the landing is no older than its address. */
    emit_combine(out, COMBINE_ADD, FIRST, A64_HEAD, FIRST, 0);
    emit_load(out, FIRST, FIRST, HEAD_FIELD(spare[0]), 8);
    emit_load(out, FIRST, FIRST, offsetof(struct lookup_pair, landing), 8);
    emit_word(out, a64_jump_to(FIRST));
}

struct lookup_stubs codegen_lookup_stubs(struct emitter *out, uint64_t lookup)
{
    struct lookup_stubs stubs = {lookup};
    for (enum entrance kind = 0; kind < LANDING_KINDS; kind++) {
        uint64_t give_up = out->address;
        ask_agent(out, kind == ENTRANCE_RETURN ? EXIT_RETURN : EXIT_INDIRECT);
        stubs.miss[kind] = out->address;
        emit_second_lookup(out, lookup, kind, give_up);
    }
    return stubs;
}

void codegen_dispatch(struct emitter *out, const struct lookup_stubs *stubs, struct route route,
                      bool looks_up)
{
    store_site(out, route.site);
    if (looks_up)
        emit_first_lookup(out, stubs, ENTRANCE_JUMP);
    else
        ask_agent(out, route.reason);
}

void codegen_landing(struct emitter *out, const struct lookup_stubs *stubs, enum entrance kind,
                     uint64_t pc)
{
    emit_word(out, a64_load_literal(FIRST, LANDING_LENGTH));
    emit_combine(out, COMBINE_XOR, FIRST, FIRST, SECOND, 0);
    struct branch has_arrived = emit_near_if(out, IF_ZERO, FIRST);
    codegen_link(codegen_jump(out), stubs->miss[kind]);
    emit_address(out, pc);
    codegen_link(has_arrived, out->address);
}

void codegen_no_landing(struct emitter *out, uint64_t pc)
{
    for (unsigned i = 0; i < LANDING_LENGTH; i++)
        codegen_invalid(out);
    emit_address(out, pc);
}

void codegen_guard(struct emitter *out, const uint8_t *bytes)
{
    unsigned refused = refused_branches(a64_word_at(bytes));
    if (!refused)
        return;
    emit_load_head(out, FIRST, PARKED_FIELD(branch_type));
    emit_extract(out, FIRST, FIRST, __builtin_ctz(refused), __builtin_popcount(refused));
    struct branch is_allowed = emit_near_if(out, IF_ZERO, FIRST);
    ask_agent(out, EXIT_INDIRECT);
    codegen_link(is_allowed, out->address);
}

/* ---- Branches ---- */

/* cb<cc>, which has a second register or a constant. It may fault, as few CPUs know it. */
static struct branch emit_compare_branch(struct emitter *out, uint64_t pc, uint32_t word)
{
    const uint32_t has_constant = 1 << 24, distance = 0x1ff << 5;
    uint32_t base = out->counter_base;
    if (!(word & has_constant))
        word = with_field(word, FIELD_M, emit_read_register(out, a64_field(word, FIELD_M), FIRST));
    codegen_point(out, pc, POINT_PARTIAL);
    emit_word(out, (word & ~distance) | 2 << 5);
    struct branch not_taken = codegen_jump(out);
    codegen_set_counter_base(out, base);
    struct branch taken = codegen_jump(out);
    codegen_link(not_taken, out->address);
    out->counter_base = 0;
    return taken;
}

struct branch codegen_conditional(struct emitter *out, const struct instruction *op)
{
    uint32_t word = word_of(op);
    if (a64_is_flag_branch(word))
        return emit_branch(out, word);
    word = with_field(word, FIELD_D, emit_read_register(out, a64_field(word, FIELD_D), SECOND));
    if (a64_is_zero_branch(word))
        return emit_branch(out, word);
    /* The others reach too little. */
    if (!a64_is_bit_branch(word))
        return emit_compare_branch(out, op->pc, word);
    emit_word(out, a64_retarget(word ^ A64_OPPOSITE_TEST, 2));
    return codegen_jump(out);
}

struct branch codegen_call(struct emitter *out, UNUSED const struct instruction *op)
{
    return emit_branch(out, A64_BL);
}

bool codegen_call_in_place(UNUSED struct emitter *out, UNUSED const struct instruction *op)
{
    return false;
}

void codegen_prologue(struct emitter *out)
{
    emit_load(out, A64_LR, A64_LR, LANDING_LENGTH * A64_SIZE, 8);
}

void codegen_load_constant(struct emitter *out, uint64_t target)
{
    emit_store_head(out, ZERO, PARKED_FIELD(branch_type));
    emit_constant(out, SECOND, target);
}

/* A wrong signature faults here, or leaves an address that nothing is at, as the CPU has it. */
static void authenticate(struct emitter *out, const struct instruction *op)
{
    const uint32_t autia = 0xdac11000, autiza = 0xdac133e0;
    uint32_t word = word_of(op), key = word & 1 << BRANCH_KEY_SHIFT;
    bool has_modifier = (word & BRANCH_HAS_MODIFIER) || op->insn.class == INSN_RETURN;
    unsigned modifier = has_modifier ? emit_read_register(out, a64_field(word, FIELD_D), FIRST) : 0;
    codegen_point(out, op->pc, POINT_PARTIAL);
    emit_word(out, (has_modifier ? autia | modifier << 5 : autiza) | key | SECOND);
}

static void load_destination(struct emitter *out, const struct instruction *op)
{
    uint32_t word = word_of(op);
    bool authenticates = word & BRANCH_AUTHENTICATES;
    unsigned source =
        authenticates && op->insn.class == INSN_RETURN ? A64_LR : a64_field(word, FIELD_N);
    if (is_taken(source))
        emit_load_head(out, SECOND, head_slot(source));
    else
        emit_word(out, a64_move(SECOND, source));
    if (authenticates)
        authenticate(out, op);
}

void codegen_load_target(struct emitter *out, const struct instruction *op)
{
    unsigned source = a64_field(word_of(op), FIELD_N);
    enum branch_type jump =
        out->is_guarded && source != A64_IP0 && source != A64_IP1 ? BRANCH_JUMP : BRANCH_VENEER;
    store_constant(out, PARKED_FIELD(branch_type),
                   op->insn.class == INSN_INDIRECT_CALL ? BRANCH_CALL : jump);
    load_destination(out, op);
}

struct branch codegen_call_loaded(struct emitter *out, UNUSED const struct instruction *op)
{
    return emit_branch(out, A64_BL);
}

void codegen_store_return(struct emitter *out, UNUSED const struct instruction *op)
{
    codegen_prologue(out);
}

/* Those of FEAT_PAuth_LR are the ones that are not ret, retaa or retab. */
static bool is_signed_by_address(uint32_t word)
{
    return (word & 0xfffffc1f) != 0xd65f0000 && (word & 0xfffffbff) != 0xd65f0bff;
}

void codegen_return(struct emitter *out, const struct lookup_stubs *stubs,
                    const struct instruction *op, bool looks_up)
{
    if (is_signed_by_address(word_of(op))) {
        /* A CPU that lacks the one raises the same signal for the other, which does not branch. */
        emit_word(out, A64_PACIASPPC);
        sequence_refuse(out, op);
        return;
    }
    load_destination(out, op);
    if (looks_up)
        emit_first_lookup(out, stubs, ENTRANCE_RETURN);
    else
        ask_agent(out, EXIT_RETURN);
}

void codegen_check(struct emitter *out, struct emitter *cold, uint64_t pc, const uint8_t *bytes,
                   size_t size)
{
    uint64_t stale = cold->address;
    store_constant(cold, HEAD_FIELD(cpu.pc), pc);
    store_constant(cold, HEAD_FIELD(next), out->address);
    enter_agent(cold, EXIT_STALE);
    for (size_t offset = 0, piece; offset + A64_SIZE <= size; offset += piece) {
        uint64_t expected = 0;
        piece = (pc + offset) % 8 || size - offset < 8 ? A64_SIZE : 8;
        memcpy(&expected, bytes + offset, piece);
        emit_constant(out, SECOND, ALIGN_DOWN(pc + offset, OFFSET_REACH));
        codegen_point(out, pc, POINT_PARTIAL);
        emit_load(out, SECOND, SECOND, (pc + offset) % OFFSET_REACH, piece);
        emit_constant(out, FIRST, expected);
        emit_combine(out, COMBINE_XOR, FIRST, FIRST, SECOND, 0);
        codegen_link(emit_far_if(out, IF_NOT_ZERO, FIRST), stale);
    }
}

/* ---- Counting ---- */

/* From the head. FIRST holds their sum. */
uint32_t codegen_counter_base(uint32_t offset)
{
    return ALIGN_DOWN(THREAD_LANE_OFFSET + offset, OFFSET_REACH);
}

void codegen_set_counter_base(struct emitter *out, uint32_t base)
{
    if (base && out->counter_base != base) {
        emit_add(out, FIRST, A64_HEAD, base);
        out->counter_base = base;
    }
}

/* With its base in FIRST. */
static void emit_increment(struct emitter *out, uint32_t offset, unsigned size)
{
    emit_load(out, SECOND, FIRST, offset % OFFSET_REACH, size);
    emit_add(out, SECOND, SECOND, 1);
    emit_store(out, SECOND, FIRST, offset % OFFSET_REACH, size);
}

void codegen_count(struct emitter *out, uint32_t offset, unsigned size, UNUSED bool keep_flags)
{
    codegen_set_counter_base(out, codegen_counter_base(offset));
    emit_increment(out, offset, size);
}

void codegen_count_by_site(struct emitter *out, uint32_t offset, UNUSED bool keep_flags)
{
    emit_load(out, FIRST, A64_HEAD, HEAD_FIELD(site), 4);
    emit_combine(out, COMBINE_ADD, FIRST, A64_HEAD, FIRST, 0);
    emit_add(out, FIRST, FIRST, codegen_counter_base(offset));
    emit_increment(out, offset, 1);
}

void codegen_outcome(struct emitter *out, struct emitter *cold, bool taken, uint64_t pc)
{
    emit_add(out, FIRST, A64_HEAD, THREAD_LANE_OFFSET);
    emit_load(out, SECOND, FIRST, offsetof(struct lane, bits), 8);
    emit_combine(out, COMBINE_ADD, SECOND, SECOND, SECOND, 0);
    emit_add(out, SECOND, SECOND, taken);
    emit_store(out, SECOND, FIRST, offsetof(struct lane, bits), 8);
    /* Full once the stop bit reaches the top byte. */
    emit_extract(out, SECOND, SECOND, 56, 8);
    codegen_link(emit_far_if(out, IF_NOT_ZERO, SECOND), cold->address);
    codegen_link(sequence_visit(cold, EXIT_FLUSH, pc, 0), out->address);
}
