/* A routine whose edges are known without tracing it, to check a trace unit against. Each round
 * takes the next bit of `pattern`, lowest first and round and round. A clear bit leads to an
 * indirect call, and a set one to an indirect jump. */
#pragma once

#include "base/util.h"

/* `rounds` is at least 1. */
void known_flow(uint64_t rounds, uint64_t pattern);

/* Where its decisions are, and where they lead. The code runs from `start` up to `end`. */
struct known_flow_labels {
    uintptr_t start, round, test, clear, call, set, jump, join, repeat, done, callee, end;
};

extern const struct known_flow_labels known_flow_labels;

enum {
    KNOWN_FLOW_EDGES = 6
};

struct known_edge {
    uint64_t from, to, count;
};

/* The edges of one call, some of which may have a count of 0. */
static inline void known_flow_edges(const struct known_flow_labels *at, uint64_t rounds,
                                    uint64_t pattern, struct known_edge edges[KNOWN_FLOW_EDGES])
{
    uint64_t set = rounds / 64 * __builtin_popcountll(pattern) +
                   __builtin_popcountll(pattern & ((1ULL << rounds % 64) - 1));
    edges[0] = (struct known_edge){at->test, at->clear, rounds - set};
    edges[1] = (struct known_edge){at->test, at->set, set};
    edges[2] = (struct known_edge){at->call, at->callee, rounds - set};
    edges[3] = (struct known_edge){at->jump, at->join, set};
    edges[4] = (struct known_edge){at->repeat, at->round, rounds - 1};
    edges[5] = (struct known_edge){at->repeat, at->done, 1};
}
