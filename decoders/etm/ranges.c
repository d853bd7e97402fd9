#include "decoders/etm/ranges.h"

#include <inttypes.h>

#include "arch/aarch32/branch.h"
#include "arch/aarch64/waypoint.h"
#include "base/error.h"

enum mark_kind {
    MARK_NONE,
    MARK_ADDRESS,
    MARK_FLOW, /* the flow has moved on, so a later address is no target of an earlier branch */
    MARK_Q,    /* the same, and the packet's range tells no outcome */
    MARK_EXCEPTION, /* the same, and no branch in the packet's range was taken */
};

void etm_ranges_init(struct etm_ranges *ranges, const struct decoder *decoder)
{
    ranges->decoder = decoder;
    ranges->config = etm_config_of(&decoder->context.format->etm);
    ranges->awaits_target = false;
    ranges->mark_count = 0;
}

static enum mark_kind mark_kind_of(const struct etm_ranges *ranges, ocsd_etmv4_i_pkt_type type)
{
    switch ((unsigned)type) {
    case ETM4_PKT_I_ADDR_CTXT_L_32IS0 ... ETM4_PKT_I_ADDR_CTXT_L_64IS1:
    case ETM4_PKT_I_ADDR_MATCH ... ETM4_PKT_I_ADDR_L_64IS1:
        return MARK_ADDRESS;
    case ETM4_PKT_I_EXCEPT:
        return MARK_EXCEPTION;
    case ETM4_PKT_I_Q:
        return MARK_Q;
    case ETM4_PKT_I_TRACE_ON:
    case ETM4_PKT_I_OVERFLOW:
    case ETM4_PKT_I_DISCARD:
    case ETE_PKT_I_TRANS_FAIL:
        return MARK_FLOW;
    case ETM4_PKT_I_ATOM_F6 ... 0xff: /* unless they may yet be cancelled */
        return ranges->config.max_speculation ? MARK_NONE : MARK_FLOW;
    default:
        return MARK_NONE;
    }
}

static struct etm_mark *mark_at(struct etm_ranges *ranges, uint32_t position)
{
    return &ranges->marks[(ranges->first_mark + position) % COUNT_OF(ranges->marks)];
}

static void drop_mark(struct etm_ranges *ranges)
{
    ranges->first_mark++;
    ranges->mark_count--;
}

void etm_ranges_note_packet(struct etm_ranges *ranges, ocsd_trc_index_t index,
                            const ocsd_etmv4_i_pkt *packet)
{
    ranges->decoder->context.losses->overflows +=
        packet->type == ETM4_PKT_I_OVERFLOW || packet->type == ETM4_PKT_I_Q;
    enum mark_kind kind = mark_kind_of(ranges, packet->type);
    if (kind == MARK_NONE)
        return;
    if (ranges->mark_count == COUNT_OF(ranges->marks))
        drop_mark(ranges);
    *mark_at(ranges, ranges->mark_count++) = (struct etm_mark){packet->v_addr.val, index, kind};
}

/* Indexes wrap around in a long stream. */
static bool is_before(ocsd_trc_index_t a, ocsd_trc_index_t b)
{
    return (int32_t)(a - b) < 0;
}

/* The target of the waiting branch, given the next element. False if the trace does not tell. */
static bool find_target(struct etm_ranges *ranges, ocsd_trc_index_t index,
                        const ocsd_generic_trace_elem *next, uint64_t *target)
{
    bool is_exception = next->elem_type == OCSD_GEN_TRC_ELEM_EXCEPTION;
    bool is_code = next->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE ||
                   next->elem_type == OCSD_GEN_TRC_ELEM_ADDR_NACC;
    bool moved_on = false;
    for (uint32_t i = 0; i < ranges->mark_count; i++) {
        const struct etm_mark *mark = mark_at(ranges, i);
        if (!is_before(ranges->branch_index, mark->index) || is_before(index, mark->index))
            continue;
        /* With speculation, a later address may have corrected this one. */
        *target = ranges->config.max_speculation && is_code ? next->st_addr : mark->address;
        if (mark->kind == MARK_ADDRESS)
            return !moved_on;
        moved_on = true;
    }
    /* Without an address, OpenCSD goes on from the return stack. */
    *target = is_exception ? next->en_addr : next->st_addr;
    return (is_exception && next->excep_ret_addr_br_tgt) ||
           (ranges->config.has_return_stack && (is_exception || is_code));
}

static int settle_branch(struct etm_ranges *ranges, ocsd_trc_index_t index,
                         const ocsd_generic_trace_elem *next)
{
    uint64_t target = 0;
    bool is_edge = ranges->awaits_target && find_target(ranges, index, next, &target);
    ranges->awaits_target = false;
    while (ranges->mark_count && is_before(mark_at(ranges, 0)->index, index))
        drop_mark(ranges);
    if (!is_edge)
        return 0;
    return flow_count(ranges->decoder->context.flow, ranges->branch, target, EDGE_INDIRECT,
                      ISA_A64);
}

static uint32_t word_at(const struct etm_ranges *ranges, uint64_t address)
{
    uint32_t word = 0;
    space_read(ranges->decoder->context.flow->space, address, (uint8_t *)&word, sizeof(word));
    return word;
}

/* An OpenCSD that takes a branch for a plain instruction gives wrong edges from there on. */
static int check_branches_known(const struct etm_ranges *ranges,
                                const ocsd_generic_trace_elem *range)
{
    uint64_t end = range->en_addr - (range->last_i_type == OCSD_INSTR_OTHER ? 0 : A64_INSN_SIZE);
    for (uint64_t address = range->st_addr; address < end; address += A64_INSN_SIZE) {
        const char *extension = a64_recent_branch_extension(word_at(ranges, address));
        if (extension)
            return fail(ERROR_UNSUPPORTED,
                        "OpenCSD %s does not know the %s branch at 0x%" PRIx64
                        "; use --decoder tuned, or build hwcov with a newer OpenCSD",
                        ocsd_get_version_str(), extension, address);
    }
    return 0;
}

static bool ends_in_it_block(const struct etm_ranges *ranges, const ocsd_generic_trace_elem *range)
{
    unsigned left = 0;
    for (uint64_t address = range->st_addr; address < range->en_addr - range->last_instr_sz;) {
        uint32_t word = word_at(ranges, address);
        left = left ? left - 1 : t32_it_length(word);
        address += t32_insn_size(word);
    }
    return left;
}

/* Whether the direct branch that ends the range is conditional, and if so, its target. */
static bool is_conditional(const struct etm_ranges *ranges, const ocsd_generic_trace_elem *range,
                           uint64_t *target)
{
    uint64_t address = range->en_addr - range->last_instr_sz;
    uint32_t word = word_at(ranges, address);
    struct insn insn = {0};
    switch (range->isa) {
    case ocsd_isa_arm:
        *target = a32_branch_target(word, address);
        return range->last_instr_cond;
    case ocsd_isa_thumb2:
        *target = t32_branch_target(word, address);
        return range->last_instr_cond || ends_in_it_block(ranges, range);
    default:
        insn_classify(ISA_A64, (const uint8_t *)&word, sizeof(word), address, &insn);
        *target = insn.target;
        return insn.class == INSN_CONDITIONAL;
    }
}

static int take_branch(struct etm_ranges *ranges, ocsd_trc_index_t index,
                       const ocsd_generic_trace_elem *range)
{
    uint64_t from = range->en_addr - range->last_instr_sz, to = range->en_addr, target = 0;
    if (range->last_i_type == OCSD_INSTR_BR) {
        if (!is_conditional(ranges, range, &target))
            return 0;
        to = range->last_instr_exec ? target : to;
    } else {
        bool is_return = range->last_i_subtype != OCSD_S_INSTR_NONE &&
                         range->last_i_subtype != OCSD_S_INSTR_BR_LINK;
        ranges->awaits_target = !is_return && range->last_instr_exec;
        ranges->branch = from;
        ranges->branch_index = index;
        /* Only in AArch32 may an indirect branch fall through. */
        if (is_return || range->last_instr_exec || range->isa == ocsd_isa_aarch64)
            return 0;
    }
    return flow_count(ranges->decoder->context.flow, from, to,
                      to == range->en_addr ? EDGE_NOT_TAKEN : EDGE_TAKEN, ISA_A64);
}

/* An ETE may leave out the N atoms before an exception, and OpenCSD gives one range for them all.
 */
static int take_untaken(struct etm_ranges *ranges, const ocsd_generic_trace_elem *range)
{
    int result = 0;
    for (uint64_t at = range->st_addr; at < range->en_addr && result == 0; at += A64_INSN_SIZE) {
        uint32_t word = word_at(ranges, at);
        struct insn insn = {0};
        insn_classify(ISA_A64, (const uint8_t *)&word, sizeof(word), at, &insn);
        if (insn.class == INSN_CONDITIONAL)
            result = flow_count(ranges->decoder->context.flow, at, at + A64_INSN_SIZE,
                                EDGE_NOT_TAKEN, ISA_A64);
    }
    return result;
}

static int take_range(struct etm_ranges *ranges, ocsd_trc_index_t index,
                      const ocsd_generic_trace_elem *range)
{
    const struct etm_mark *mark = mark_at(ranges, 0);
    enum mark_kind kind = ranges->mark_count && mark->index == index ? mark->kind : MARK_NONE;
    bool is_ete_a64 = ranges->config.version >= ETM_ETE && range->isa == ocsd_isa_aarch64;
    if (kind == MARK_Q || kind == MARK_EXCEPTION)
        return kind == MARK_EXCEPTION && is_ete_a64 ? take_untaken(ranges, range) : 0;
    int result = is_ete_a64 ? check_branches_known(ranges, range) : 0;
    bool is_branch =
        range->last_i_type == OCSD_INSTR_BR || range->last_i_type == OCSD_INSTR_BR_INDIRECT;
    return result == 0 && is_branch ? take_branch(ranges, index, range) : result;
}

int etm_ranges_take(struct etm_ranges *ranges, ocsd_trc_index_t index,
                    const ocsd_generic_trace_elem *element)
{
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        return settle_branch(ranges, index, element) ?: take_range(ranges, index, element);
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        if (decoder_needs_all_code(ranges->decoder))
            decoder_report_missing_code(ranges->decoder, element->st_addr);
        return settle_branch(ranges, index, element);
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
        ranges->decoder->context.losses->damage += element->unsync_eot_info == UNSYNC_BAD_PACKET;
        return settle_branch(ranges, index, element);
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
    case OCSD_GEN_TRC_ELEM_EO_TRACE:
        return settle_branch(ranges, index, element);
    case OCSD_GEN_TRC_ELEM_EXCEPTION_RET: /* which AArch32 writes as an indirect branch */
        ranges->awaits_target &= element->isa == ocsd_isa_aarch64;
        return 0;
    default:
        return 0;
    }
}
