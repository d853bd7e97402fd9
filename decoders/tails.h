/* The last branches of each thread, for crash reports. */
#pragma once

#include "decoders/pipeline.h"

struct tail {
    uint32_t task;
    uint64_t count, last_use;
    struct edge ring[PIPELINE_TAIL_SIZE];
};

/* A zeroed one is empty. */
struct tails {
    VEC(struct tail) list;
    uint64_t clock;
};

/* The index of the task's tail, which is added if need be; or an error. */
int tails_find(struct tails *tails, uint32_t task);
void tails_add(struct tails *tails, size_t index, const struct edge *edge);
/* As pipeline_last_edges(). */
size_t tails_read(const struct tails *tails, uint32_t task, struct edge *edges, size_t limit);
