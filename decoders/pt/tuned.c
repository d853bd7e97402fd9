/* The tuned decoder's general path: any packet, in any state.
 *
 * The decoder is a cache of steps. A step is what one packet does in one state: the edges, and the
 * next state. walk.c works a step out once, by following the code. inner_loop.c replays known steps
 * for the common packets, and comes here for all else. Damage shows only some packets after it
 * began, so journal.c remembers the last steps, and their edges can be taken back.
 *
 * Where the two decoders differ, this one follows Intel's manual and libipt does not:
 *
 * - A return that is not compressed, as in a retpoline, pops the stack if the CPU is known.
 * - A compressed IP after an OVF is completed from the last IP if the CPU is known, not from zero.
 * - A compressed return in 32-bit mode, from a call in 64-bit mode, goes to the low 32 bits.
 * - The stream's first compressed return, from a call before the last PSB, is damage.
 * - A TIP.PGD without an IP at a direct branch (SKL014), and an `into` that does not trap, are no
 *   gap.
 * - BDM64 is corrected unless the CPU is known not to be Broadwell, and SKZ84 if the CPU is known.
 * - PEBS, Event Trace and trigger packets, FRED and APX are read; libipt 2.0 counts a gap.
 *
 * On the .ptt files of libipt's suite it finds the edges and errors that ptxed is expected to,
 * except that an unknown CPU is no error. To repeat that, build pttc, and decode each NAME.pt
 * with --image NAME.bin@ORG and the file's --cpu. */
#include "decoders/pt/tuned.h"

#include <string.h>

#include "arch/x86_64/insn_traced.h"
#include "base/error.h"
#include "decoders/pt/errata.h"
#include "decoders/pt/sections.h"

static struct flow *flow_of(const struct pt_tuned *tuned)
{
    return tuned->decoder.context.flow;
}

static int find_step(struct pt_tuned *tuned, enum pt_input input, uint64_t token,
                     struct step **step)
{
    struct flow *flow = flow_of(tuned);
    uint32_t key = pt_key(tuned->state, input, input == PT_INPUT_OUTCOMES ? 0 : tuned->isa);
    uint32_t hash = pt_step_hash(pt_state_hash(flow, tuned->state), input, token);
    *step = pt_find_step(&flow->steps, hash, key, token);
    return *step ? 0 : pt_walk(flow, key, token, step);
}

/* Gives the step's note, or an error. */
static int take_step(struct pt_tuned *tuned, enum pt_input input, uint64_t token)
{
    struct flow *flow = flow_of(tuned);
    struct step *step;
    int result = find_step(tuned, input, token, &step);
    if (result < 0)
        return result;
    steps_take(&flow->steps, step);
    tuned->journal.records[tuned->journal.count++] = step->record;
    tuned->state = step->next;
    if (UNLIKELY(flow->observer))
        result = pt_observe(flow, step->state & ~PT_KEY_STOPS, token);
    return result == 0 && (step->state & PT_KEY_STOPS) ? (int)step->note : result;
}

static void forget_flow(struct pt_tuned *tuned, uint32_t state)
{
    tuned->state = state;
    tuned->held_outcomes = 0;
    tuned->fup_role = PT_FUP_INTERRUPT;
    tuned->in_psb = false;
    pt_journal_forget_calls(&tuned->journal);
}

/* A packet makes no sense, or does not fit the code. Those just before may be damaged too, and fit
 * by chance. */
static int mismatch(struct pt_tuned *tuned)
{
    tuned->decoder.context.losses->damage += !tuned->skipping;
    pt_journal_take_back(&tuned->journal, flow_of(tuned), PT_DOUBTED_FITS);
    forget_flow(tuned, PT_OFF);
    tuned->parser.in_sync = false;
    return 0;
}

/* The walk stopped in the current block, as where it goes next is unknown. */
static void lose_code(struct pt_tuned *tuned)
{
    uint64_t address = blocks_at(&flow_of(tuned)->blocks, tuned->state)->last;
    if (!flow_of(tuned)->tally.scoped) {
        decoder_report_missing_code(&tuned->decoder, address);
        forget_flow(tuned, PT_OFF);
        tuned->skipping = true;
        return;
    }
    forget_flow(tuned, PT_BLIND);
    tuned->calls_unknown = true;
    tuned->blind_from = address;
    tuned->blind_reported = false;
}

/* Missing code leaves by a TIP, so its outcomes are no loss: unless one is a compressed return. */
static int drop_outcomes(struct pt_tuned *tuned, uint64_t outcomes)
{
    bool any_taken = outcomes & (outcomes - 1);
    if (tuned->state == PT_BLIND && any_taken && !tuned->journal.ignores_calls &&
        !tuned->blind_reported) {
        tuned->blind_reported = true;
        decoder_report_missing_code(&tuned->decoder, tuned->blind_from);
    }
    return 0;
}

static uint64_t newest_outcomes(uint64_t outcomes, unsigned count)
{
    uint64_t stop_bit = (uint64_t)1 << count;
    return stop_bit | (outcomes & (stop_bit - 1));
}

/* The oldest of `outcomes` fell to a return. Gives 1 if the flow goes on after it. */
static int take_compressed_return(struct pt_tuned *tuned, uint64_t outcomes)
{
    uint64_t target;
    if (!(outcomes >> (pt_outcome_count(outcomes) - 1) & 1))
        return mismatch(tuned);
    if (pt_journal_pop(&tuned->journal, flow_of(tuned), &target)) {
        /* The call may have been made in 64-bit mode. */
        target = tuned->isa == ISA_X86_32 || tuned->isa == ISA_X86_16 ? (uint32_t)target : target;
        return take_step(tuned, PT_INPUT_RETURNED, target) ?: 1;
    }
    if (!tuned->calls_unknown)
        return mismatch(tuned);
    lose_code(tuned);
    return drop_outcomes(tuned, outcomes);
}

static int stop_outcomes(struct pt_tuned *tuned, enum pt_stop stop, uint64_t outcomes)
{
    if (stop == PT_STOP_MISMATCH)
        return mismatch(tuned);
    if (stop == PT_STOP_DEFERRED || stop == PT_STOP_RETURN) {
        tuned->held_outcomes = outcomes;
        return 0;
    }
    if (stop == PT_STOP_NO_CODE)
        lose_code(tuned);
    return drop_outcomes(tuned, outcomes);
}

static int take_outcomes(struct pt_tuned *tuned, uint64_t outcomes)
{
    for (unsigned count = pt_outcome_count(outcomes); count;) {
        count -= MIN(count, (unsigned)PT_STEP_OUTCOMES);
        int note = take_step(tuned, PT_INPUT_OUTCOMES, outcomes >> count);
        if (note < 0)
            return note;
        if (note) {
            enum pt_stop stop = note & ~PT_STOP_OUTCOMES;
            count += pt_outcome_count(note & PT_STOP_OUTCOMES);
            outcomes = newest_outcomes(outcomes, count);
            if (stop != PT_STOP_RETURN || tuned->journal.ignores_calls)
                return stop_outcomes(tuned, stop, outcomes);
            int result = take_compressed_return(tuned, outcomes);
            if (result <= 0)
                return result;
            count--;
        }
        outcomes = newest_outcomes(outcomes, count);
    }
    return 0;
}

static int take_input(struct pt_tuned *tuned, enum pt_input input, uint64_t ip)
{
    int note = take_step(tuned, input, ip);
    if (note <= 0)
        return note;
    if (note == PT_STOP_MISMATCH)
        return mismatch(tuned);
    lose_code(tuned);
    return tuned->state == PT_BLIND ? take_step(tuned, input, ip) : 0;
}

static int take_tip(struct pt_tuned *tuned, uint64_t ip)
{
    uint64_t held = tuned->held_outcomes;
    tuned->held_outcomes = 0;
    int result = take_input(tuned, PT_INPUT_TIP, ip);
    return result == 0 && held && tuned->parser.in_sync && !tuned->skipping
               ? take_outcomes(tuned, held)
               : result;
}

/* Under erratum BDM64 the abort came right after the last branch, so its IP is the true target. */
static int correct_last_branch(struct pt_tuned *tuned, uint64_t ip)
{
    struct flow *flow = flow_of(tuned);
    struct block here = *blocks_at(&flow->blocks, tuned->state & PT_BLOCK_MASK);
    struct edge edge;
    if (!pt_journal_take_back_edge(&tuned->journal, flow, here.start, &edge))
        return 0;
    if (edge.kind == EDGE_INDIRECT)
        return flow_count(flow, edge.from.address, ip, EDGE_INDIRECT, edge.isa);
    int id = blocks_find(&flow->blocks, edge.from.address, here.isa);
    if (id < 0)
        return id;
    const struct block *branch = blocks_at(&flow->blocks, id);
    if (ip == branch->last + branch->size)
        return flow_count(flow, branch->last, ip, EDGE_NOT_TAKEN, edge.isa);
    return ip == branch->target ? flow_count(flow, branch->last, ip, EDGE_TAKEN, edge.isa)
                                : mismatch(tuned);
}

static int take_abort(struct pt_tuned *tuned, uint64_t ip)
{
    const struct pt_format *cpu = &tuned->decoder.context.format->pt;
    if (tuned->state >= PT_OFF) {
        tuned->state = PT_INTERRUPTED;
        return 0;
    }
    struct step *step;
    int result = find_step(tuned, PT_INPUT_FUP, ip, &step);
    if (result < 0)
        return result;
    /* Missing code is blamed on the erratum only if the CPU is known to have it. */
    bool is_astray = step->state & PT_KEY_STOPS && (step->note == PT_STOP_MISMATCH || cpu->family);
    if (!is_astray || !(tuned->parser.errata & PT_BDM64))
        return take_input(tuned, PT_INPUT_FUP, ip);
    result = correct_last_branch(tuned, ip);
    if (tuned->parser.in_sync)
        tuned->state = PT_INTERRUPTED;
    return result;
}

/* For a packet that leaves the flow alone, but tells that it got somewhere. */
static int take_side_packet(struct pt_tuned *tuned, enum pt_input input, uint64_t ip)
{
    if (tuned->state >= PT_OFF || tuned->in_psb || tuned->held_outcomes)
        return 0;
    int note = take_step(tuned, input, ip);
    if (note > 0)
        lose_code(tuned);
    return MIN(note, 0);
}

/* Whatever went wrong on the way to a PSB, the flow goes on from it. */
static int end_psb(struct pt_tuned *tuned)
{
    int result = 0;
    tuned->in_psb = false;
    pt_journal_pass_psb(&tuned->journal, tuned->journal.count);
    if (tuned->psb_has_position) {
        result = take_input(tuned, PT_INPUT_POSITION, tuned->psb_position);
        if (result == 0 && (!tuned->parser.in_sync || tuned->skipping))
            result = take_input(tuned, PT_INPUT_POSITION, tuned->psb_position);
    } else {
        if (tuned->state < PT_UNCONFIRMED || tuned->state == PT_INTERRUPTED)
            mismatch(tuned);
        tuned->state = PT_OFF;
    }
    tuned->parser.in_sync = true;
    tuned->skipping = tuned->calls_unknown = false;
    tuned->journal.settled = tuned->journal.count;
    return result;
}

static int begin_psb(struct pt_tuned *tuned)
{
    if (tuned->held_outcomes)
        mismatch(tuned);
    tuned->parser.in_sync = tuned->in_psb = true;
    tuned->skipping = tuned->psb_has_position = false;
    tuned->fup_role = PT_FUP_INTERRUPT;
    return 0;
}

static int take_flow_packet(struct pt_tuned *tuned, const struct pt_parsed *packet)
{
    enum pt_fup_role role = tuned->fup_role;
    tuned->fup_role = PT_FUP_INTERRUPT;
    if (packet->kind == PT_FUP && tuned->in_psb) {
        tuned->psb_has_position = packet->has_ip;
        tuned->psb_position = packet->value;
        return 0;
    }
    if (packet->kind == PT_FUP && role == PT_FUP_STATUS)
        return packet->has_ip ? take_side_packet(tuned, PT_INPUT_STATUS, packet->value) : 0;
    bool lacks_ip = !packet->has_ip && packet->kind != PT_TNT && packet->kind != PT_TIP_PGD;
    if (tuned->in_psb || lacks_ip || (tuned->held_outcomes && packet->kind != PT_TIP))
        return mismatch(tuned);
    switch (packet->kind) {
    case PT_TNT:
        return take_outcomes(tuned, packet->value);
    case PT_TIP:
        return take_tip(tuned, packet->value);
    case PT_FUP:
        return role == PT_FUP_ABORT ? take_abort(tuned, packet->value)
                                    : take_input(tuned, PT_INPUT_FUP, packet->value);
    default:
        return take_input(tuned, packet->kind == PT_TIP_PGE ? PT_INPUT_ENABLE : PT_INPUT_DISABLE,
                          packet->value);
    }
}

static int expect_fup(struct pt_tuned *tuned, enum pt_fup_role role)
{
    if (!tuned->in_psb && tuned->state != PT_OVERFLOWED)
        tuned->fup_role = role;
    return 0;
}

/* The SDM keeps the last IP across an OVF. Traces that name no CPU are read as libipt reads them.
 */
static int take_overflow(struct pt_tuned *tuned, uint64_t last_ip)
{
    if (tuned->decoder.context.format->pt.family)
        tuned->parser.last_ip = last_ip;
    tuned->decoder.context.losses->overflows++;
    forget_flow(tuned, PT_OVERFLOWED);
    tuned->journal.settled = tuned->journal.count;
    return 0;
}

static int take_packet(struct pt_tuned *tuned, const struct pt_parsed *packet)
{
    if (tuned->skipping && packet->kind != PT_PSB && packet->kind != PT_INVALID)
        return 0;
    switch (packet->kind) {
    case PT_TNT:
    case PT_TIP:
    case PT_TIP_PGE:
    case PT_TIP_PGD:
    case PT_FUP:
        return take_flow_packet(tuned, packet);
    case PT_PSB:
        return begin_psb(tuned);
    case PT_PSBEND:
        return tuned->in_psb ? end_psb(tuned) : mismatch(tuned);
    case PT_OVF:
        return take_overflow(tuned, packet->value);
    case PT_MODE_EXEC:
        tuned->isa = packet->value;
        /* With Event Trace, a FUP follows if only the interrupt flag changed. */
        return tuned->state == PT_INTERRUPTED ? 0 : expect_fup(tuned, PT_FUP_STATUS);
    case PT_MODE_TSX:
        return expect_fup(tuned, packet->value & PT_TSX_ABORT ? PT_FUP_ABORT : PT_FUP_STATUS);
    case PT_OWNS_FUP:
        return expect_fup(tuned, PT_FUP_STATUS);
    case PT_PIP:
        return take_side_packet(tuned, PT_INPUT_PAGING, 0);
    case PT_INVALID:
        return mismatch(tuned);
    default:
        return 0;
    }
}

static int learn_word(struct pt_tuned *tuned)
{
    struct step *step;
    uint64_t word = tuned->wanted_word;
    tuned->wanted_word = 0;
    return pt_walk(flow_of(tuned), pt_key(tuned->state, PT_INPUT_EIGHT_TNTS, 0), word, &step);
}

static ptrdiff_t consume(void *context, const uint8_t *bytes, size_t size)
{
    struct pt_tuned *tuned = context;
    const uint8_t *next = bytes, *last = bytes + size;
    for (;;) {
        if (pt_is_between_plain_packets(tuned) && !flow_of(tuned)->observer)
            next = pt_run_known_steps(tuned, next, last);
        if (UNLIKELY(tuned->wanted_word) && learn_word(tuned) < 0)
            return -ERROR_MEMORY;
        pt_journal_make_room(&tuned->journal, flow_of(tuned));
        struct pt_parsed packet;
        size_t length = pt_parse(&tuned->parser, next, last - next, &packet);
        if (!length)
            return next - bytes;
        next += length;
        int result = take_packet(tuned, &packet);
        if (result < 0)
            return result;
    }
}

static int feed(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
    struct pt_tuned *tuned = (struct pt_tuned *)decoder;
    if (tuned->parked.is_set) {
        int block = blocks_find(&flow_of(tuned)->blocks, tuned->parked.address, tuned->parked.isa);
        if (block < 0)
            return block;
        tuned->state = (tuned->state & ~PT_BLOCK_MASK) | block;
        tuned->parked.is_set = false;
    }
    return pt_join(&tuned->joiner, bytes, size, consume, tuned);
}

static int end(struct decoder *decoder)
{
    const struct pt_tuned *tuned = (const struct pt_tuned *)decoder;
    decoder->context.losses->truncations +=
        tuned->parser.in_sync && !tuned->skipping && tuned->joiner.size;
    return 0;
}

static int flush(struct decoder *decoder)
{
    struct pt_tuned *tuned = (struct pt_tuned *)decoder;
    tuned->journal.settled = tuned->journal.count;
    return 0;
}

static enum trace_position position(const struct decoder *decoder)
{
    const struct pt_tuned *tuned = (const struct pt_tuned *)decoder;
    if (!tuned->parser.in_sync)
        return TRACE_OUT_OF_SYNC;
    bool is_off = tuned->state == PT_OFF || tuned->state == PT_OVERFLOWED;
    return is_off && !tuned->in_psb && !tuned->joiner.size ? TRACE_AT_REST : TRACE_UNDER_WAY;
}

static void release(struct decoder *decoder)
{
    struct pt_tuned *tuned = (struct pt_tuned *)decoder;
    pt_journal_release(&tuned->journal, flow_of(tuned));
    if (tuned->state >= PT_OFF || tuned->parked.is_set)
        return;
    const struct block *block = blocks_at(&flow_of(tuned)->blocks, tuned->state & PT_BLOCK_MASK);
    tuned->parked.is_set = true;
    tuned->parked.address = block->start;
    tuned->parked.isa = block->isa;
}

static int start(struct decoder *decoder)
{
    struct pt_tuned *tuned = (struct pt_tuned *)decoder;
    const struct pt_format *format = &decoder->context.format->pt;
    memset(&tuned->parser, 0,
           offsetof(struct pt_tuned, journal) - offsetof(struct pt_tuned, parser));
    tuned->state = PT_OFF;
    tuned->isa = ISA_X86_64;
    tuned->parser.errata = pt_errata_of(format);
    /* Silicon pops its stack at every return (SDM, "Indirect Transfer Compression for Returns"),
     * and libipt only at compressed ones. Traces that name no CPU are read as libipt reads them. */
    pt_journal_start(&tuned->journal, format->no_return_compression, format->family != 0);
    return 0;
}

const struct decoder_ops pt_tuned_decoder = {
    .size = sizeof(struct pt_tuned),
    .classify = x86_classify_traced,
    .start = start,
    .feed = feed,
    .end = end,
    .flush = flush,
    .release = release,
    .sections = &pt_section_ops,
    .position = position,
};
