/* The packet grammar of Intel PT (Intel SDM, volume 3, "Trace Packets and Data Types"). */
#pragma once

#include "arch/insn.h"

enum {
    PT_PSB_SIZE = 16,
    /* No call below needs more bytes than this to make progress. */
    PT_MAX_LOOKAHEAD = PT_PSB_SIZE + 2,
};

extern const uint8_t pt_psb[PT_PSB_SIZE];

enum pt_kind {
    PT_INVALID,
    PT_PAD,
    PT_TNT,
    PT_TIP,
    PT_TIP_PGE,
    PT_TIP_PGD,
    PT_FUP,
    PT_PSB,
    PT_PSBEND,
    PT_OVF,
    PT_MODE_EXEC,
    PT_MODE_TSX,
    PT_TSC,
    PT_MTC,
    PT_CYC,
    PT_PIP,
    PT_OWNS_FUP, /* PTW, EXSTOP, BEP, CFE or TRIG whose FUP is a position, not an interrupt */
    PT_OTHER,    /* tells nothing of control flow */
};

enum {
    PT_TSX_ABORT = 2
};

struct pt_parsed {
    enum pt_kind kind;
    bool has_ip;
    /* The whole IP; an enum isa; the bits of MODE.TSX; a TNT's outcomes, oldest highest, below
     * a stop bit; or the last IP before an OVF, which the parser forgets as libipt does. */
    uint64_t value;
};

/* A zeroed one waits for a PSB. */
struct pt_parser {
    uint64_t last_ip;
    bool in_sync;
    uint8_t block_item_size; /* between BBP and BEP, where BIP has the opcodes of some TNTs */
    uint8_t announced_event; /* by EVD packets, for the next CFE */
    uint8_t errata;          /* enum pt_erratum */
};

/* Reads one packet and gives its size, or 0 if more bytes are needed. Out of sync it passes over
 * bytes, as PT_PAD, up to the next PSB. PT_INVALID loses the sync. */
size_t pt_parse(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                struct pt_parsed *packet);

static inline unsigned pt_outcome_count(uint64_t outcomes)
{
    return 63 - __builtin_clzll(outcomes);
}

/* Joins the packets that feeds split. A zeroed one is empty. */
struct pt_joiner {
    uint8_t bytes[2 * PT_MAX_LOOKAHEAD];
    size_t size;
};

/* Gives how many bytes it used, leaving fewer than PT_MAX_LOOKAHEAD; or an error. */
typedef ptrdiff_t (*pt_consumer)(void *context, const uint8_t *bytes, size_t size);

int pt_join(struct pt_joiner *joiner, const uint8_t *bytes, size_t size, pt_consumer consume,
            void *context);
