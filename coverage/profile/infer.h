/* Hardware traces give decisions alone. This works out the returns, and the entries from code out
 * of scope, that they imply, and enters them into a propagation. */
#pragma once

#include "coverage/profile/propagation.h"

/* The end of an edge that lies in the propagation's module. */
struct infer_end {
    uint32_t offset;
    enum edge_kind kind;
    uint64_t count;
};

typedef VEC(struct infer_end) infer_end_list;

int infer_entries(struct propagation *propagation, const infer_end_list *sources,
                  const infer_end_list *targets);
