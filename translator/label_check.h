/* Copies a trace out of the memory that the target can write. */
#pragma once

#include "base/util.h"
#include "base/vec.h"
#include "translator/label_trace.h"

/* A zeroed one is empty. */
struct checked_trace {
    struct label_trace trace;
    VEC(struct label_node) nodes;
    VEC(struct label_event) events;
    VEC(uint8_t) tables;
    VEC(struct label_gap) gaps;
    VEC(label_id) renamed;
};

/* Keeps the nodes that events need, in their order. An event that is not sound counts as cut. */
int label_check(const struct label_store *store, uint64_t input_size,
                struct checked_trace *checked);
void checked_trace_finish(struct checked_trace *checked);
