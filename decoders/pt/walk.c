#include "decoders/pt/walk.h"

#include <string.h>

#include "arch/x86_64/insn_traced.h"
#include "base/error.h"
#include "decoders/pt/packet.h"

enum {
    MAX_EDGES = 8 * PT_STEP_OUTCOMES,
    STATE_MASK = (1 << PT_INPUT_SHIFT) - 1,
};

struct walk {
    struct flow *flow;
    enum pt_input input;
    enum isa isa;
    uint64_t token;
    bool observed;
    bool has_jumped; /* by a direct branch */
    uint32_t state, note, effects;
    uint32_t edges[MAX_EDGES];
    size_t edge_count;
    uint32_t calls[PT_RETURN_STACK_SIZE]; /* a ring, as older ones fall off the stack */
    size_t call_count;
};

/* Why a walk along direct branches ended. */
enum arrival {
    AT_BRANCH, /* one that only the trace can decide */
    AT_TOKEN,
    AT_NO_CODE,
    AT_NOTHING, /* an invalid instruction, or an endless loop */
};

static const struct block *current(const struct walk *walk)
{
    return blocks_at(&walk->flow->blocks, walk->state);
}

static int move(struct walk *walk, int block)
{
    if (block < 0)
        return block;
    walk->state = block;
    return 0;
}

static int go_to_token(struct walk *walk, uint32_t flags)
{
    int block = blocks_find(&walk->flow->blocks, walk->token, walk->isa);
    return move(walk, block < 0 ? block : block | (int)flags);
}

static int stop(struct walk *walk, uint32_t note)
{
    walk->note = note;
    return 0;
}

static void push_call(struct walk *walk)
{
    walk->calls[walk->call_count++ % PT_RETURN_STACK_SIZE] = walk->state;
}

static void observe(const struct walk *walk, uint64_t to, enum edge_kind kind)
{
    if (walk->observed)
        flow_observe(walk->flow, current(walk)->last, to, kind);
}

static int add_edge(struct walk *walk, uint64_t to, enum edge_kind kind)
{
    observe(walk, to, kind);
    int id = tally_find(&walk->flow->tally, current(walk)->last, to, kind, current(walk)->isa);
    if (id > TALLY_NO_EDGE)
        walk->edges[walk->edge_count++] = id;
    return MIN(id, 0);
}

static bool reaches_token(const struct walk *walk, const struct block *block)
{
    if (walk->input == PT_INPUT_FUP || walk->input == PT_INPUT_POSITION ||
        walk->input == PT_INPUT_STATUS)
        return walk->token >= block->start && walk->token <= block->last;
    if (block->class == X86_INSN_WRITES_CR3)
        return walk->input == PT_INPUT_PAGING || (walk->input == PT_INPUT_DISABLE && !walk->token);
    return walk->input == PT_INPUT_DISABLE && walk->token == block->target &&
           (block->class == INSN_JUMP || block->class == INSN_CALL);
}

/* Gives an enum arrival, or an error. Loops are found by Brent's method. */
static int follow_direct_branches(struct walk *walk)
{
    uint32_t landmark = 0;
    for (size_t hops = 1; walk->state != landmark; hops++) {
        const struct block *block = current(walk);
        if (reaches_token(walk, block))
            return AT_TOKEN;
        if (block->class == BLOCK_NO_CODE || block->class == BLOCK_INVALID)
            return block->class == BLOCK_NO_CODE ? AT_NO_CODE : AT_NOTHING;
        /* hlt goes on once the CPU wakes. */
        bool falls_through = block->class == INSN_STOP || block->class == X86_INSN_WRITES_CR3;
        if (block->class != INSN_JUMP && block->class != INSN_CALL && !falls_through)
            return AT_BRANCH;
        /* Hardware does not stack a call to the next instruction, which only reads the IP. */
        if (block->class == INSN_CALL && block->target != block->last + block->size)
            push_call(walk);
        walk->has_jumped |= !falls_through;
        if (!(hops & (hops - 1)))
            landmark = walk->state;
        int result = move(walk, blocks_follow(&walk->flow->blocks, walk->state, !falls_through));
        if (result < 0)
            return result;
    }
    return AT_NOTHING;
}

static int take_conditional(struct walk *walk, bool taken)
{
    const struct block *block = current(walk);
    uint64_t next = block->last + block->size, to = taken ? block->target : next;
    return add_edge(walk, to, to == next ? EDGE_NOT_TAKEN : EDGE_TAKEN)
               ?: move(walk, blocks_follow(&walk->flow->blocks, walk->state, taken));
}

static int take_outcomes(struct walk *walk, uint32_t outcomes)
{
    for (unsigned left = pt_outcome_count(outcomes); left; left--) {
        uint32_t rest = 1U << left | (outcomes & ((1U << left) - 1));
        int result = follow_direct_branches(walk);
        if (result < 0)
            return result;
        if (result != AT_BRANCH)
            return stop(walk, (result == AT_NO_CODE ? PT_STOP_NO_CODE : PT_STOP_MISMATCH) | rest);
        uint8_t class = current(walk)->class;
        if (class != INSN_CONDITIONAL)
            return stop(walk, (class == INSN_RETURN ? PT_STOP_RETURN : PT_STOP_DEFERRED) | rest);
        result = take_conditional(walk, outcomes >> (left - 1) & 1);
        if (result < 0)
            return result;
    }
    return 0;
}

static int take_eight_tnts(struct walk *walk)
{
    int result = 0;
    walk->effects = PT_EFFECT_EIGHT;
    for (unsigned i = 0; i < 8 && !result && !walk->note; i++) {
        size_t before = walk->edge_count;
        result = take_outcomes(walk, (uint8_t)(walk->token >> 8 * i) >> 1);
        walk->effects |= (walk->edge_count - before) << pt_effect_shift(i);
    }
    return result;
}

static int take_tip(struct walk *walk)
{
    uint8_t class = current(walk)->class;
    if (class == INSN_CONDITIONAL)
        return stop(walk, PT_STOP_MISMATCH);
    if (class == INSN_INDIRECT_CALL)
        push_call(walk);
    walk->effects = PT_EFFECT_FITS | (class == INSN_RETURN ? PT_EFFECT_RETURN : 0);
    if (class == INSN_RETURN)
        observe(walk, walk->token, EDGE_RETURN);
    if (class == INSN_RETURN || class == INSN_FAR)
        return go_to_token(walk, 0);
    return add_edge(walk, walk->token, EDGE_INDIRECT) ?: go_to_token(walk, 0);
}

static int take_disable(struct walk *walk, enum arrival arrival)
{
    /* Without an IP, any direct branch on the way may be the cause (erratum SKL014). */
    bool may_have_left = !walk->token && walk->has_jumped;
    if (arrival == AT_NO_CODE && !may_have_left)
        return stop(walk, PT_STOP_NO_CODE);
    if (walk->token && arrival == AT_NOTHING)
        return stop(walk, PT_STOP_MISMATCH);
    uint8_t class = current(walk)->class;
    if (class == INSN_RETURN && walk->token)
        observe(walk, walk->token, EDGE_RETURN);
    if ((class == INSN_INDIRECT_CALL || class == INSN_INDIRECT_JUMP) && walk->token)
        observe(walk, walk->token, EDGE_INDIRECT);
    if (class != INSN_CONDITIONAL)
        walk->effects = PT_EFFECT_FITS;
    walk->state = PT_OFF;
    return 0;
}

/* A status or a PIP shows that the flow got somewhere, so missing code on the way has run. If the
 * code does not lead there, the next packet of the flow decides. */
static int take_side_packet(struct walk *walk, enum arrival arrival, uint32_t origin)
{
    bool is_paging = walk->input == PT_INPUT_PAGING;
    /* CR3 is also traced while the flow is not. */
    if (arrival == AT_NO_CODE && !(is_paging && origin & PT_UNCONFIRMED))
        return stop(walk, PT_STOP_NO_CODE);
    if (arrival == AT_TOKEN && is_paging)
        return move(walk, blocks_follow(&walk->flow->blocks, walk->state, false));
    walk->call_count = 0;
    walk->state = origin;
    return 0;
}

/* For a packet with an IP, with tracing off or lost. */
static int arrive_from_nowhere(struct walk *walk)
{
    switch (walk->input) {
    case PT_INPUT_DISABLE:
        return move(walk, PT_OFF);
    case PT_INPUT_FUP:
        if (walk->state != PT_OVERFLOWED)
            return move(walk, PT_INTERRUPTED);
        return go_to_token(walk, PT_UNCONFIRMED);
    default:
        return go_to_token(walk, walk->input == PT_INPUT_POSITION ? PT_UNCONFIRMED : 0);
    }
}

/* In a run, a system call may have been patched to jump to code that the space lacks. */
static bool is_in_stub(const struct walk *walk)
{
    return walk->flow->tally.scoped && current(walk)->class == INSN_FAR &&
           !space_find(walk->flow->space, walk->token);
}

static int walk_from_block(struct walk *walk)
{
    uint32_t origin = walk->state;
    bool unconfirmed = origin & PT_UNCONFIRMED;
    walk->state &= PT_BLOCK_MASK;
    if (walk->input == PT_INPUT_OUTCOMES)
        return take_outcomes(walk, walk->token);
    if (walk->input == PT_INPUT_EIGHT_TNTS)
        return take_eight_tnts(walk);
    if (walk->input == PT_INPUT_RETURNED) {
        observe(walk, walk->token, EDGE_RETURN);
        return go_to_token(walk, 0);
    }
    if (walk->input == PT_INPUT_ENABLE)
        return unconfirmed ? go_to_token(walk, 0) : stop(walk, PT_STOP_MISMATCH);

    int arrival = follow_direct_branches(walk);
    if (arrival < 0)
        return arrival;
    if (walk->input == PT_INPUT_POSITION && unconfirmed)
        return arrive_from_nowhere(walk);
    if (walk->input == PT_INPUT_STATUS || walk->input == PT_INPUT_PAGING)
        return take_side_packet(walk, arrival, origin);
    if (walk->input == PT_INPUT_DISABLE)
        return take_disable(walk, arrival);
    if (arrival == AT_NO_CODE)
        return stop(walk, PT_STOP_NO_CODE);
    if (walk->input == PT_INPUT_TIP)
        return arrival == AT_BRANCH ? take_tip(walk) : stop(walk, PT_STOP_MISMATCH);
    if (arrival != AT_TOKEN && !is_in_stub(walk))
        return stop(walk, PT_STOP_MISMATCH);
    walk->effects = PT_EFFECT_FITS;
    return arrive_from_nowhere(walk);
}

static bool is_expected(uint32_t state, enum pt_input input)
{
    switch (state) {
    case PT_OFF:
        return input == PT_INPUT_ENABLE || input == PT_INPUT_POSITION;
    case PT_INTERRUPTED:
        return input == PT_INPUT_TIP || input == PT_INPUT_DISABLE;
    default:
        /* The FUP after OVF may be missing (erratum SKD010), or be a TIP.PGD (APL11). */
        return true;
    }
}

static int walk_without_block(struct walk *walk)
{
    bool fits = walk->input != PT_INPUT_EIGHT_TNTS && is_expected(walk->state, walk->input);
    if (walk->input != PT_INPUT_OUTCOMES)
        return fits ? arrive_from_nowhere(walk) : stop(walk, PT_STOP_MISMATCH);
    if (walk->state == PT_OVERFLOWED)
        return 0;
    return stop(walk, (fits ? PT_STOP_BLIND : PT_STOP_MISMATCH) | walk->token);
}

static struct step *remember(const struct walk *walk, uint32_t key)
{
    uint32_t words[MAX_EDGES + 1 + PT_RETURN_STACK_SIZE];
    size_t count = walk->edge_count;
    memcpy(words, walk->edges, count * sizeof *words);
    words[count++] = walk->effects;
    size_t kept = MIN(walk->call_count, (size_t)PT_RETURN_STACK_SIZE);
    for (size_t i = walk->call_count - kept; i < walk->call_count; i++)
        words[count++] = walk->calls[i % PT_RETURN_STACK_SIZE];
    struct step step = {.token = walk->token,
                        .state = key | (walk->note ? PT_KEY_STOPS : 0),
                        .next = walk->state,
                        .note = walk->note ?: pt_state_hash(walk->flow, walk->state)};
    uint32_t hash =
        pt_step_hash(pt_state_hash(walk->flow, key & STATE_MASK), walk->input, walk->token);
    return steps_add(&walk->flow->steps, &step, hash, words, walk->edge_count, 1 + kept);
}

static int walk_from(struct walk *walk, uint32_t key)
{
    walk->input = key >> PT_INPUT_SHIFT & 15;
    walk->isa = key >> PT_ISA_SHIFT;
    walk->state = key & STATE_MASK;
    return walk->state < PT_OFF ? walk_from_block(walk) : walk_without_block(walk);
}

int pt_walk(struct flow *flow, uint32_t key, uint64_t token, struct step **step)
{
    struct walk walk = {.flow = flow, .token = token};
    int result = walk_from(&walk, key);
    if (result < 0)
        return result;
    *step = remember(&walk, key);
    return *step ? 0 : -ERROR_MEMORY;
}

int pt_observe(struct flow *flow, uint32_t key, uint64_t token)
{
    return walk_from(&(struct walk){.flow = flow, .token = token, .observed = true}, key);
}
