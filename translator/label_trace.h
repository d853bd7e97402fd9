/* What a labelled run has left, checked: operands are earlier nodes of the right widths, and
 * labels and tables are in range. */
#pragma once

#include <stddef.h>

#include "abi/label_arithmetic.h"

/* An instruction that met a label and has no semantics. Its results were taken as constants. */
struct label_gap {
    const char *mnemonic;
    uint64_t count;
};

struct label_trace {
    const struct label_node *nodes;
    size_t node_count;
    const struct label_event *events; /* in the order of the run */
    size_t event_count;
    const uint8_t *tables;
    size_t tables_size;
    const struct label_gap *gaps;
    size_t gap_count;
    uint64_t cut_events;      /* left out, as the path was too long or a place too busy */
    uint64_t cut_expressions; /* taken as constants, as they were too deep or too many */
};

/* The value of a node that has operands, from theirs. `values` is indexed by label. */
uint64_t label_evaluate(const struct label_trace *trace, const struct label_node *node,
                        const uint64_t *values);
/* How many of `first`, `second` and `third` are labels. */
unsigned label_operand_count(enum label_op op);

/* Between the bits of a float of that width and its value. */
double label_to_real(uint64_t bits, unsigned width);
uint64_t label_from_real(double real, unsigned width);
