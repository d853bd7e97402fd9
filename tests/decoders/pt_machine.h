/* A model of a CPU with PT. It makes up a program from a seed, runs it with random outcomes, and
 * writes the trace and the edges that it knows were taken. */
#pragma once

#include "decoders/pipeline.h"
#include "tests/decoders/pt_writer.h"

enum machine_feature {
    RETURN_COMPRESSION = 1 << 0,
    LONG_TNT = 1 << 1,
    DEFERRED_TIPS = 1 << 2,
    TIMING = 1 << 3, /* and power packets, and padding */
    INTERRUPTS = 1 << 4,
    OVERFLOWS = 1 << 5,
    TRANSACTIONS = 1 << 6,
    MODE_32 = 1 << 7,
    FILTER = 1 << 8,        /* only the code in scope is traced */
    SCOPED = 1 << 9,        /* only edges within it are expected */
    LOOPS = 1 << 10,        /* outcomes repeat, for long runs of the same TNTs */
    MISSING_CODE = 1 << 11, /* some of what runs is not in the space */
    MACHINE_FEATURES = (1 << 12) - 1,
};

struct machine_run {
    uint8_t *code;
    struct space *space;
    struct pt_writer trace;
    struct edge_set edges;
    uint64_t overflows;
};

uint64_t next_random(uint64_t *seed);
void machine_run(uint64_t seed, unsigned features, size_t instructions, struct machine_run *run);
void machine_run_finish(struct machine_run *run);
