/* A trace unit writes every PSB+ in one of a few layouts. Once a layout is known, a comparison
 * takes the place of parsing a dozen packets. */
#pragma once

#include "arch/insn.h"

enum {
    PT_PSB_SHAPES = 8,
    PT_PSB_SHAPE_WORDS = 14,
    PT_PSB_SHAPE_READS = (PT_PSB_SHAPE_WORDS + 1) * sizeof(uint64_t), /* bytes */
};

struct pt_psb_shape {
    uint8_t size;
    uint8_t fup_offset; /* 0 without a FUP */
    uint8_t ip_size;
    bool has_isa;
    uint8_t isa;
    uint64_t words[PT_PSB_SHAPE_WORDS], masks[PT_PSB_SHAPE_WORDS]; /* of the bits that matter */
};

/* A zeroed one is empty. */
struct pt_psb_shapes {
    size_t learnt;
    struct pt_psb_shape items[PT_PSB_SHAPES];
};

/* The shape of the PSB+ at `bytes`. NULL if there is none, or if it holds anything but status. */
const struct pt_psb_shape *pt_psb_shape_at(struct pt_psb_shapes *shapes, const uint8_t *bytes);
