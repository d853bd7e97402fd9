/* Hardware traces give decisions alone. This works out the returns, and the entries from code out
 * of scope, that they imply, and enters them into a spread. */
#pragma once

#include "report/coverage/spread.h"

/* The end of an edge that lies in the spread's module. */
struct infer_end {
    uint32_t offset;
    enum edge_kind kind;
    uint64_t count;
};

typedef VEC(struct infer_end) infer_end_list;

int infer_entries(struct spread *spread, const infer_end_list *sources,
                  const infer_end_list *targets);
