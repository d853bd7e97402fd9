/* What `hwcov decode` says about a trace. */
#pragma once

#include "decoders/containers/container.h"

struct decode_result {
    struct edge_set edges;
    struct trace_losses losses;
    struct packet_counts packets[TRACE_PROTOCOL_COUNT];
    uint64_t first_missing_address;
    uint64_t warm_passes, warm_nanoseconds;
    bool has_pieces; /* their packets have been printed, one line each */
};

void decode_result_take_counts(struct decode_result *result, const struct pipeline *pipeline);
/* A line of name=count for each protocol in the trace. */
void decode_print_packets(const struct decode_result *result, FILE *stream);
/* Edges, gaps with their remedies, and speed, on standard error. */
void decode_print_summary(const struct decode_result *result, const struct container *container);
/* One line: `label`, and the packets since the last call. */
void decode_print_piece(struct decode_result *result, const struct pipeline *pipeline,
                        const char *label, FILE *stream);
