/* Turns the instruction ranges that OpenCSD reports into edges.
 *
 * OpenCSD names the target of an indirect branch only if code is then traced there, so the packets
 * are noted as well, and matched with the ranges by their place in the stream. */
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "decoders/decoder.h"
#include "decoders/etm/speculation.h"

struct etm_mark {
    uint64_t address;
    ocsd_trc_index_t index;
    uint8_t kind;
};

struct etm_ranges {
    const struct decoder *decoder;
    struct etm_config config;
    bool awaits_target;
    uint64_t branch;               /* the indirect branch that does */
    ocsd_trc_index_t branch_index; /* of its atom's packet */
    uint32_t first_mark, mark_count;
    struct etm_mark marks[ETM_MAX_UNCOMMITTED]; /* a ring of the packets since the last range */
};

/* `decoder` is borrowed. */
void etm_ranges_init(struct etm_ranges *ranges, const struct decoder *decoder);
void etm_ranges_note_packet(struct etm_ranges *ranges, ocsd_trc_index_t index,
                            const ocsd_etmv4_i_pkt *packet);
int etm_ranges_take(struct etm_ranges *ranges, ocsd_trc_index_t index,
                    const ocsd_generic_trace_elem *element);
