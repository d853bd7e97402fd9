/* One start of libipt's instruction-flow decoder. */
#pragma once

#include "decoders/pt/pt.h"

/* Bytes may be decoded again once more have come. What they gave before is not counted twice. */
struct libipt_progress {
    uint64_t results, reported; /* edges and losses */
    bool ends_in_packet;
};

static inline bool libipt_is_new(struct libipt_progress *progress)
{
    if (++progress->results <= progress->reported)
        return false;
    progress->reported = progress->results;
    return true;
}

enum libipt_stop {
    LIBIPT_END,
    LIBIPT_NO_CODE,
    LIBIPT_NO_CALL,    /* for a compressed return */
    LIBIPT_AT_SYSCALL, /* in a run, where a patch may have led to code that the space lacks */
    LIBIPT_MISMATCH,
};

struct libipt_outcome {
    enum libipt_stop stop;
    uint64_t address;
    uint64_t used;   /* TNT bits, and TIP, TIP.PGE and TIP.PGD packets */
    bool passed_psb; /* since the last of those */
};

/* Counts edges until the bytes, which start with a PSB, end or cannot be followed. */
int libipt_run(struct decoder *decoder, uint8_t *bytes, size_t size, bool damage_follows,
               struct libipt_progress *progress, struct libipt_outcome *outcome);
/* Counts the edges and losses of any bytes, starting libipt as often as it takes. */
int libipt_decode(struct decoder *decoder, const uint8_t *bytes, size_t size,
                  struct libipt_progress *progress);

enum {
    LIBIPT_SUMMARY_SIZE = 96
};

/* Writes packets that set the mode and the last IP as `bytes` do, and leave tracing off, then any
 * part of a packet that ends `bytes`. Gives their size: 0 if `bytes` end out of sync. */
int libipt_summarize(const uint8_t *bytes, size_t size, uint8_t summary[LIBIPT_SUMMARY_SIZE]);
