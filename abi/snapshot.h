/* What the supervisor finds out about a process, and writes into it, for snapshots. */
#pragma once

#include "base/util.h"

enum {
    DESCRIBED_MAPPINGS = 16384,
    DESCRIBED_FILES = 256,
    DESCRIBED_WATCHES = 1024,
    HOT_PAGE_BYTES = 64 << 20
};

#define HUGE_PAGE_SIZE (2 * MIB)

/* Shared memory that has no name is the program's alone, and is put back for each run. */
enum shared_content {
    CONTENT_LEFT_ALONE,
    CONTENT_IN_MEMORY, /* so a page that is not resident is a hole */
    CONTENT_IN_FILE,
};

struct described_mapping {
    struct range addresses;
    uint32_t protection;
    uint8_t content;            /* enum shared_content */
    bool is_left_out, is_wiped; /* by a fork, as the program has advised */
    bool is_shared;
    bool is_anonymous; /* and private */
    bool is_blank;     /* anonymous, and never written */
};

enum object_type {
    OBJECT_OTHER,
    OBJECT_PIPE,
    OBJECT_SOCKET,
    OBJECT_EVENT,
    OBJECT_TIMER,
    OBJECT_SIGNALS,
    OBJECT_INOTIFY, /* that watches nothing yet */
    OBJECT_EPOLL,
    OBJECT_NAMELESS_FILE,
};

/* What only /proc tells of a descriptor. */
struct described_object {
    uint64_t value; /* an eventfd's count, a timer's expirations, or the mask of a signalfd */
    int32_t clock;
    uint8_t type;
    bool is_locked;
};

struct described_watch {
    int32_t epoll, fd;
    uint32_t events;
    uint64_t data;
};

/* A process at its entry point. */
struct process_description {
    bool complete;
    uint64_t hot_bytes;  /* what a worker may write, up to HOT_PAGE_BYTES */
    uint64_t heap_start; /* the lowest break */
    struct range attic;  /* unmapped, and far from all mappings */
    uint32_t mapping_count, file_count, watch_count;
    int32_t files[DESCRIBED_FILES];
    bool is_inherited[DESCRIBED_FILES]; /* from hwcov, not opened by the program */
    struct described_object objects[DESCRIBED_FILES];
    struct described_watch watches[DESCRIBED_WATCHES];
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
