/* What the supervisor finds out about a process, and writes into it, for snapshots. */
#pragma once

#include "base/util.h"

enum {
    DESCRIBED_MAPPINGS = 16384,
    DESCRIBED_FILES = 256,
    HOT_PAGE_BYTES = 64 << 20
};

#define HUGE_PAGE_SIZE (2 * MIB)

struct described_mapping {
    struct range addresses;
    uint32_t protection;
    bool is_shared;
    bool is_anonymous; /* and private */
    bool is_blank;     /* anonymous, and never written */
};

/* A process at its entry point. */
struct process_description {
    bool complete;
    uint64_t hot_bytes;  /* what a worker may write, up to HOT_PAGE_BYTES */
    uint64_t heap_start; /* the lowest break */
    struct range attic;  /* unmapped, and far from all mappings */
    uint32_t mapping_count, file_count;
    int32_t files[DESCRIBED_FILES];
    bool is_inherited[DESCRIBED_FILES]; /* from hwcov, not opened by the program */
    struct described_mapping mappings[DESCRIBED_MAPPINGS];
};

/* The pages that a worker has written since it was forked, and what they held. */
struct hot_page {
    uint64_t address;
    uint64_t content; /* the address of a copy, or 0 for zeros */
};

struct hot_pages {
    uint64_t count;
    uint64_t contents; /* `hot_bytes` for the copies */
    struct hot_page pages[HOT_PAGE_BYTES / 4096];
};
