/* The state of the tuned decoder, shared by its general path and its inner loop. */
#pragma once

#include "decoders/pt/journal.h"
#include "decoders/pt/packet.h"
#include "decoders/pt/psb_shapes.h"
#include "decoders/pt/pt.h"

enum {
    PT_RECENT_WORDS = 64,
};

/* What the next FUP means. */
enum pt_fup_role {
    PT_FUP_INTERRUPT,
    PT_FUP_STATUS, /* it belongs to a packet that does not change the flow */
    PT_FUP_ABORT,  /* of a transaction */
};

struct pt_tuned {
    struct decoder decoder;
    struct pt_parser parser;
    struct pt_joiner joiner;
    uint32_t state;
    enum isa isa;
    enum pt_fup_role fup_role;
    uint64_t held_outcomes; /* below a stop bit: those that wait for a deferred TIP; or 0 */
    bool in_psb, psb_has_position;
    uint64_t psb_position;
    /* From missing code to the next PSB. Packets are still parsed: a bad one suggests that the
     * address without code was damage too. */
    bool skipping;
    bool calls_unknown;  /* missing code may have called or returned */
    uint64_t blind_from; /* where the code went missing */
    bool blind_reported;
    /* Stands for the block in `state` while the flow's caches are empty. */
    struct {
        bool is_set;
        uint64_t address;
        enum isa isa;
    } parked;
    uint64_t wanted_word; /* eight TNTs that the inner loop would like one step for; or 0 */
    /* From here on, nothing is zeroed when a stream starts. */
    struct pt_journal journal;
    uint32_t recent_words[PT_RECENT_WORDS]; /* hashes of a state and eight TNTs */
    struct pt_psb_shapes psb_shapes;
};

static inline bool pt_is_between_plain_packets(const struct pt_tuned *tuned)
{
    return tuned->parser.in_sync && !tuned->parser.block_item_size && !tuned->in_psb &&
           !tuned->skipping && !tuned->held_outcomes && tuned->fup_role == PT_FUP_INTERRUPT;
}

/* Takes known steps for as long as the packets are common ones, and gives the first byte that it
 * did not use. It must start between plain packets, with nothing held. */
const uint8_t *pt_run_known_steps(struct pt_tuned *tuned, const uint8_t *bytes, const uint8_t *end);
