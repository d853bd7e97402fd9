/* What counts as an edge:
 *
 * - Each conditional branch, and each br or blr with its authenticated forms. Returns do not.
 * - The target of br or blr is the address after its atom, even outside the traced range, where Arm
 *   calls it unreliable. If a Trace On, an overflow or the end comes first, there is no edge. An
 *   exception's address is a target only if its packet says so.
 * - Branches that an ETE passed without atoms, before a Source Address or an exception, count as
 *   not taken. Branches in a transaction count even if it fails.
 * - The edge into missing code counts; atoms are then dropped until the next address.
 * - After an Overflow, a Discard or a bad packet, decoding resumes at the next sync point. A Q
 *   element is counted as an overflow.
 * - In AArch32: each conditional direct branch, in an IT block too, and each indirect branch that
 *   OpenCSD does not take for a return. One that fails its condition leads to the next instruction.
 *
 * With the return stack on, a call is stacked only if its first atom was E, and a return just
 * before a Q element or a Trace Info still takes its target from the stack. */
#include "decoders/etm/follower.h"

#include <string.h>

#include "arch/aarch64/waypoint.h"

enum {
    CLASS_PLAIN_WAYPOINT = BLOCK_DECODER_CLASS,
    CLASS_WAIT,
    CLASS_SYSCALL, /* takes an atom only if it has been patched to jump to the agent */
};

bool etm_classify(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                  struct insn *insn)
{
    static const uint8_t classes[] = {
        [A64_WAYPOINT_NONE] = INSN_OTHER,
        [A64_WAYPOINT_PLAIN] = CLASS_PLAIN_WAYPOINT,
        [A64_WAYPOINT_WAIT] = CLASS_WAIT,
        [A64_WAYPOINT_EXCEPTION_RETURN] = INSN_RETURN,
    };
    if (!insn_classify(isa, bytes, available, address, insn))
        return false;
    /* System calls and traps take no atom: the trace reports them as exceptions. */
    if (insn->class == INSN_OTHER || insn->class == INSN_FAR || insn->class == INSN_STOP) {
        uint32_t word;
        memcpy(&word, bytes, sizeof(word));
        insn->class = word == A64_SYSCALL_WORD ? CLASS_SYSCALL : classes[a64_waypoint_of(word)];
    }
    return true;
}

int etm_follower_stop(struct etm_follower *follower)
{
    follower->position = ETM_NOWHERE;
    follower->state = ETM_STATE_UNKNOWN;
    return etm_aarch32_close(&follower->aarch32, follower->decoder);
}

void etm_follower_finish(struct etm_follower *follower)
{
    etm_aarch32_finish(&follower->aarch32);
}

static enum etm_position_tag tag_of(const struct etm_follower *follower)
{
    return follower->position & ETM_TAG_MASK;
}

static bool awaits_target(const struct etm_follower *follower)
{
    return tag_of(follower) == ETM_AFTER_INDIRECT || tag_of(follower) == ETM_AFTER_RETURN;
}

static int arrive(struct etm_follower *follower, uint64_t address)
{
    struct flow *flow = follower->decoder->context.flow;
    enum etm_position_tag tag = tag_of(follower);
    uint64_t from = follower->position - tag;
    /* A Thumb address in A64 code can only be damage. */
    follower->position = address & ETM_TAG_MASK ? ETM_NOWHERE : address;
    if (tag_of(follower) == ETM_NOWHERE)
        return 0;
    if (tag == ETM_AFTER_RETURN)
        flow_observe(flow, from, address, EDGE_RETURN);
    return tag == ETM_AFTER_INDIRECT ? flow_count(flow, from, address, EDGE_INDIRECT, ISA_A64) : 0;
}

static void push_return(struct etm_follower *follower, uint64_t address)
{
    if (!follower->config->has_return_stack || follower->return_stack_rests)
        return;
    follower->return_top = (follower->return_top + 1) % ETM_RETURN_STACK_SIZE;
    follower->returns[follower->return_top] = address;
    follower->return_count = MIN(follower->return_count + 1, ETM_RETURN_STACK_SIZE);
}

/* The flow goes on, so a branch that still has no target went to the top of the return stack. */
static int settle_target(struct etm_follower *follower)
{
    if (!awaits_target(follower))
        return 0;
    if (!follower->config->has_return_stack ||
        (follower->return_stack_rests && !follower->return_count)) {
        follower->decoder->context.losses->damage++;
        follower->position = ETM_NOWHERE;
        return 0;
    }
    if (!follower->return_count)
        return ETM_OUT_OF_STEP;
    uint64_t address = follower->returns[follower->return_top];
    follower->return_top =
        (follower->return_top + ETM_RETURN_STACK_SIZE - 1) % ETM_RETURN_STACK_SIZE;
    follower->return_count--;
    return arrive(follower, address);
}

/* If the block's end has none, the position is lost. */
static bool has_code(struct etm_follower *follower, const struct block *block)
{
    if (block->class != BLOCK_NO_CODE && block->class != BLOCK_INVALID)
        return true;
    if (block->class == BLOCK_INVALID || decoder_needs_all_code(follower->decoder))
        decoder_report_missing_code(follower->decoder, block->last);
    follower->position = ETM_NOWHERE;
    return false;
}

static bool takes_no_atom(const struct etm_follower *follower, uint8_t class)
{
    return (class == CLASS_WAIT && !follower->config->waits_take_atoms) ||
           (class == CLASS_SYSCALL && decoder_needs_all_code(follower->decoder));
}

/* Finds the block that ends with the next instruction to take an atom. Without code, `*block` is
 * NULL and the position is lost. */
static int find_waypoint(struct etm_follower *follower, const struct block **block)
{
    struct blocks *blocks = &follower->decoder->context.flow->blocks;
    int id = blocks_find(blocks, follower->position, ISA_A64);
    while (id > 0 && takes_no_atom(follower, blocks_at(blocks, id)->class))
        id = blocks_follow(blocks, id, false);
    if (id < 0)
        return id;
    *block = has_code(follower, blocks_at(blocks, id)) ? blocks_at(blocks, id) : NULL;
    return 0;
}

static int pass_waypoint(struct etm_follower *follower, const struct block *block, bool taken)
{
    uint64_t next = block->last + A64_INSN_SIZE;
    follower->position = next;
    switch (taken ? block->class : INSN_OTHER) {
    case INSN_CONDITIONAL:
    case INSN_JUMP:
    case INSN_CALL:
        follower->position = block->target;
        break;
    case INSN_INDIRECT_JUMP:
    case INSN_INDIRECT_CALL:
        follower->position = block->last | ETM_AFTER_INDIRECT;
        break;
    case INSN_RETURN:
        follower->position = block->last | ETM_AFTER_RETURN;
        break;
    case CLASS_SYSCALL:
        follower->position = ETM_NOWHERE;
        break;
    default:
        break;
    }
    if (block->class != INSN_CONDITIONAL)
        return 0;
    return flow_count(follower->decoder->context.flow, block->last, follower->position,
                      follower->position == next ? EDGE_NOT_TAKEN : EDGE_TAKEN, ISA_A64);
}

/* The trace unit stacks a call by its first atom, whatever a Mispredict makes of that. */
static int take_atom(struct etm_follower *follower, bool taken, bool was_inverted)
{
    const struct block *block = NULL;
    int result = settle_target(follower);
    if (follower->state != ETM_STATE_AARCH64)
        follower->position = ETM_NOWHERE;
    if (result == 0 && tag_of(follower) == ETM_AT_ADDRESS)
        result = find_waypoint(follower, &block);
    if (result != 0 || !block)
        return result;
    if (taken != was_inverted && (block->class == INSN_CALL || block->class == INSN_INDIRECT_CALL))
        push_return(follower, block->last + A64_INSN_SIZE);
    return pass_waypoint(follower, block, taken);
}

static int take_atoms(struct etm_follower *follower, struct etm_atoms atoms, uint32_t inverted)
{
    int result = 0;
    for (unsigned i = 0; i < atoms.count && result == 0 && tag_of(follower) != ETM_NOWHERE; i++)
        result = take_atom(follower, atoms.bits >> i & 1, inverted >> i & 1);
    return result;
}

/* No branch from the position up to `end` was taken. */
static int pass_untaken(struct etm_follower *follower, uint64_t end)
{
    struct blocks *blocks = &follower->decoder->context.flow->blocks;
    int result = 0;
    while (result == 0 && tag_of(follower) == ETM_AT_ADDRESS && follower->position < end) {
        int id = blocks_find(blocks, follower->position, ISA_A64);
        if (id < 0 || blocks_at(blocks, id)->last >= end)
            return MIN(id, 0);
        if (has_code(follower, blocks_at(blocks, id)))
            result = pass_waypoint(follower, blocks_at(blocks, id), false);
    }
    return result;
}

static int take_source_address(struct etm_follower *follower, uint64_t source)
{
    int result = settle_target(follower) ?: pass_untaken(follower, source);
    if (result != 0)
        return result;
    follower->position = source & ETM_TAG_MASK ? ETM_NOWHERE : source;
    return tag_of(follower) == ETM_AT_ADDRESS ? take_atom(follower, true, false) : 0;
}

static int take_target(struct etm_follower *follower, uint64_t address)
{
    if (follower->return_stack_rests)
        follower->return_count = 0;
    follower->return_stack_rests = false;
    return arrive(follower, address);
}

/* Whether the flow can fall through to `address`: 1, 0 or an error. */
static int falls_through_to(struct etm_follower *follower, uint64_t address)
{
    struct blocks *blocks = &follower->decoder->context.flow->blocks;
    int id = blocks_find(blocks, follower->position, ISA_A64);
    for (; id > 0 && blocks_at(blocks, id)->last < address; id = blocks_follow(blocks, id, false)) {
        uint8_t class = blocks_at(blocks, id)->class;
        if (class != INSN_CONDITIONAL && class != CLASS_SYSCALL && !takes_no_atom(follower, class))
            return 0;
    }
    return MIN(id, 1);
}

/* An ETE may leave out the N atoms before an exception. A system error's address may be imprecise,
 * so one that the flow cannot reach tells nothing. */
static int pass_omitted_atoms(struct etm_follower *follower, uint64_t address)
{
    if (follower->config->version < ETM_ETE || follower->state != ETM_STATE_AARCH64 ||
        follower->position >= address)
        return 0;
    int result = falls_through_to(follower, address);
    return result > 0 ? pass_untaken(follower, address) : result;
}

/* The flow stops at the return address. The handler's address, or a Trace On, comes next. */
static int take_exception(struct etm_follower *follower, const struct etm_packet *packet)
{
    int result = follower->config->has_return_stack ? settle_target(follower) : 0;
    bool is_known = tag_of(follower) == ETM_AT_ADDRESS && !(packet->address & ETM_TAG_MASK);
    if (result == 0 && is_known)
        result = pass_omitted_atoms(follower, packet->address);
    follower->position = is_known ? packet->address : ETM_NOWHERE;
    return result;
}

static int take_q(struct etm_follower *follower, const struct etm_packet *packet)
{
    int result = follower->config->has_return_stack ? settle_target(follower) : 0;
    follower->position = ETM_NOWHERE;
    return result == 0 && packet->kind == ETM_Q_ADDRESS ? take_target(follower, packet->address)
                                                        : result;
}

static int take_in_aarch64(struct etm_follower *follower, const struct etm_packet *packet)
{
    switch (packet->kind) {
    case ETM_ATOMS:
        return take_atoms(follower, packet->atoms, packet->inverted);
    case ETM_ADDRESS:
        return take_target(follower, packet->address);
    case ETM_SOURCE_ADDRESS:
        return take_source_address(follower, packet->address);
    case ETM_EXCEPTION_ADDRESS:
        return take_exception(follower, packet);
    case ETM_Q:
    case ETM_Q_ADDRESS:
        return take_q(follower, packet);
    case ETM_TRACE_INFO:
        /* The last branch may have taken its target from the stack before that was emptied. */
        follower->return_count = follower->return_count && awaits_target(follower);
        follower->return_stack_rests = true;
        return 0;
    case ETM_TRACE_ON:
    case ETM_RESET:
        follower->return_count = 0;
        follower->position = ETM_NOWHERE;
        return 0;
    case ETM_TRANSACTION_FAILURE:
        follower->position = ETM_NOWHERE;
        return 0;
    default:
        return 0;
    }
}

/* Each state keeps its own part of the return stack, so both hear of what empties it. */
int etm_follower_take(struct etm_follower *follower, const struct etm_packet *packet)
{
    follower->decoder->context.losses->overflows +=
        packet->kind == ETM_Q || packet->kind == ETM_Q_ADDRESS;
    if (packet->state) {
        if (follower->state == ETM_STATE_AARCH32)
            follower->position = packet->address & ETM_TAG_MASK ? ETM_NOWHERE : packet->address;
        follower->state = packet->state;
    }
    bool is_aarch32 = follower->state == ETM_STATE_AARCH32;
    bool is_for_both = packet->kind == ETM_TRACE_INFO || packet->kind == ETM_TRACE_ON;
    int result = 0;
    if (is_aarch32 || (is_for_both && follower->aarch32.is_open))
        result = etm_aarch32_take(&follower->aarch32, follower->decoder, packet);
    return result == 0 && (!is_aarch32 || is_for_both) ? take_in_aarch64(follower, packet) : result;
}
