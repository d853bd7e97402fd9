/* The two rings that the kernel fills: records, and the trace bytes that they point to. They are
 * mapped once, on an event that is never enabled; the target's events write into them. */
#pragma once

#include "collector/perf/pmu.h"

#define RING_MIN_SIZE (16 * KIB)
#define RING_DEFAULT_SIZE (4 * MIB)
#define RING_MAX_SIZE GIB

struct ring {
    int fd;
    struct perf_event_mmap_page *header;
    size_t mapped; /* bytes at `header` */
    uint8_t *trace;
    size_t trace_size;
};

/* What events that write to a ring append to each record. */
#define RING_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_STREAM_ID)
struct ring_sample {
    uint32_t pid, tid;
    uint64_t event; /* each inherited copy has an id of its own */
};

struct ring_record {
    struct perf_event_header header;
    union {
        struct {
            uint64_t offset, size, flags;
            struct ring_sample sample;
        } aux;
        struct {
            uint32_t pid, parent, tid;
        } fork; /* or exit */
        uint64_t hardware_id;
    };
};

/* The size of trace ring that leaves room for one instance on each CPU, given the limits on locked
 * memory in bytes: that of a user for each CPU, and that of a process which may use `cpus`. */
size_t ring_fair_size(uint64_t user_limit, uint64_t process_limit, size_t cpus);

/* The ring belongs to the calling thread, which can hold only one for each CPU. Unless the request
 * has a size, it gets a fair share, or as much of that as the kernel grants. */
int ring_init(struct ring *ring, const struct pmu *pmu, const struct pmu_request *request);
/* Accepts a zeroed ring. */
void ring_finish(struct ring *ring);

/* Takes the next record; false if there is none. Long records are cut. */
bool ring_next(struct ring *ring, struct ring_record *record);
/* Whether either ring is so full that the kernel may have dropped something without a word. */
bool ring_is_full(const struct ring *ring);

/* Positions in the trace only grow. Bytes from the tail to the head are unread. */
uint64_t ring_trace_head(const struct ring *ring);
uint64_t ring_trace_tail(const struct ring *ring);
uint8_t ring_trace_byte(const struct ring *ring, uint64_t position);
void ring_copy_trace(const struct ring *ring, uint64_t position, size_t size, uint8_t *bytes);
/* Hands everything before `position` back to the hardware. */
void ring_release_trace(struct ring *ring, uint64_t position);
