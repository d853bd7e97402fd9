/* The supervisor's side of the memory that it shares with the agents of one target. */
#pragma once

#include "translator/code_cache.h"

enum {
    MAX_LANES = 8192,
    /* Each thread maps a lane, and hundreds have to fit into 4 GiB beside their stacks. */
    COUNTER_CAPACITY_32_BIT = 1 << 20,
};

/* Lane 0 is the worker's. The others last until their thread is gone, or the run ends. */
struct lane_owner {
    struct lane *memory; /* NULL for native code, which needs none */
    pid_t tid;
    uint32_t program;
    /* What the lane's content is read against; both borrowed. NULL while it holds nothing. */
    const struct space *space;
    const counter_list *counters;
};

struct channel {
    int fd;
    struct channel_block *block;
    size_t lane_size;
    size_t counter_capacity; /* of a lane of exact counts */
    VEC(struct lane_owner) lanes;
};

int channel_init(struct channel *channel);
void channel_finish(struct channel *channel);
/* Before the first lane is added. */
void channel_size_lanes(struct channel *channel, enum coverage_mode coverage,
                        const struct numbering *numbering, enum isa isa);
/* Gives its index. */
int channel_add_lane(struct channel *channel);

/* Sleeps until the doorbell differs from `seen`, or for `nanoseconds`. */
void channel_wait(const struct channel *channel, uint32_t seen, uint64_t nanoseconds);
/* Both are safe in a signal handler. */
void channel_ring(const struct channel *channel);
void channel_answer(struct mailbox *mailbox, const struct message *answer);
