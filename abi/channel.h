/* The channel: mailboxes, the input, and then one lane for each thread's coverage. The target can
 * write to it, so the supervisor trusts nothing in it. */
#pragma once

#include "abi/files.h"
#include "abi/heap.h"
#include "abi/network.h"
#include "abi/requests.h"
#include "abi/timeline.h"

/* Of everything in abi/. The agent checks it against the boot block and the channel. */
enum {
    ABI_VERSION = 2
};

enum retire_reason {
    RETIRE_NONE,
    RETIRE_SYSCALL, /* the detail is its number */
    RETIRE_TASK,
    RETIRE_MAPPING,
    RETIRE_SIGNAL,
    RETIRE_TOO_MUCH,
    RETIRE_UNDO_REFUSED, /* the detail is the number of the call that has failed */
    RETIRE_ROUTINE,      /* nothing is wrong: the loop count is reached, or a fork will pay */
    RETIRE_LEFT_LOOP,
};

/* Any other value means free, so a mailbox that the target overwrote is not lost. */
enum mailbox_state {
    MAILBOX_CLAIMED = 0x6d620001,
    MAILBOX_POSTED,
    MAILBOX_ANSWERED,
};

struct mailbox {
    uint32_t state; /* a futex */
    int32_t owner;  /* the thread that last posted here */
    struct message message;
};

enum {
    MAILBOX_SERVER,
    MAILBOX_WORKER,
    MAILBOX_FIRST_FREE,
    MAILBOX_COUNT = 32,
    WANTED_CAPACITY = 1 << 14,
    TRAP_COUNTS = 1 << 12,
    /* A patch costs about as much as this many traps. A count wraps at 256, so a place that cannot
     * be patched asks seldom. */
    TRAPS_BEFORE_PATCH = 32,
    INPUT_CAPACITY = 1 << 20,
    AGENTS_KNOWN = 256,
    DEBUGGEE_SLOTS = 64,
    FILTERS_CAPACITY = 1 << 19, /* bytes; twice what the kernel allows a thread */
};

/* The file that holds the input, and what a run has done with it. */
struct input_state {
    uint64_t device, inode;
    uint32_t size;      /* of the channel's copy */
    uint32_t is_served; /* that copy is there */
    uint32_t is_stale;  /* only that copy is up to date */
    uint32_t was_read;
    uint32_t was_needed; /* the file itself, by a call that the copy could not serve */
    uint32_t is_mapped;  /* from before runs start, so that any run may read it */
};

/* An id that the program sees, and the one that the kernel has for that process. */
struct id_alias {
    int32_t shown, real;
};

struct process_aliases {
    struct id_alias worker, parent;
};

struct channel_block {
    uint32_t version;
    uint32_t doorbell;  /* a futex, bumped after each post */
    uint64_t run_taken; /* the number of the last run that a worker began */
    uint32_t out_of_time;
    uint32_t threads_ran;                  /* beside the one that runs start in */
    uint32_t has_cloned;                   /* the child may not get to say so before the run ends */
    uint32_t retire_reason, retire_detail; /* why the last worker ended and did not reset */
    uint32_t wanted_count;
    struct mailbox mailboxes[MAILBOX_COUNT];
    struct input_state input_state;
    struct heap_news heap;
    struct process_aliases aliases; /* for the programs that a run starts */
    struct timeline timeline;
    uint64_t agents[AGENTS_KNOWN];     /* where the last programs have their struct agent */
    int32_t debuggees[DEBUGGEE_SLOTS]; /* by tid: the tid to release, or negated, that has been */
    uint8_t trap_counts[TRAP_COUNTS];  /* of native code, by a hash of the address */
    /* Look-ups that missed in a worker: address * 2 + enum entrance. The forkserver repeats them,
     * so that later workers inherit the answers. */
    uint64_t wanted[WANTED_CAPACITY];
    struct private_files files;
    struct network network;
    _Alignas(64) uint8_t input[INPUT_CAPACITY];
};

static inline size_t trap_count_index(uint64_t pc)
{
    return (pc * 0x9e3779b97f4a7c15 >> 32) % TRAP_COUNTS;
}

/* The largest page size, so that offsets suit every kernel. */
#define CHANNEL_UNIT (64 * KIB)
#define CHANNEL_LANES_OFFSET ALIGN_UP(sizeof(struct channel_block), CHANNEL_UNIT)

/* ---- Lanes: no two running threads count in the same memory. ---- */

enum coverage_mode {
    COVERAGE_NONE,  /* native code */
    COVERAGE_MAP,   /* the lane's data is an AFL map, then bytes that take what is no edge */
    COVERAGE_EXACT, /* struct tallies, then 64-bit counters */
    COVERAGE_PT,    /* a ring of Intel PT packets */
};

struct lane {
    /* Outcomes that are not in a packet yet, the newest lowest, below a stop bit. */
    uint64_t bits;
    uint64_t head, tail;
    /* While `bits` move into the ring: the head before, plus 1. A kill then loses nothing. */
    uint64_t head_before;
    uint64_t untraced; /* visits to changed code that no decoder could follow */
    _Alignas(64) uint8_t data[];
};

enum {
    PT_RING_SIZE = 256 << 10,
    PT_RING_SLACK = 256, /* a write may run on past the end, and is then copied to the start */
    TALLY_BUCKETS = 1 << 12,
    TALLY_CAPACITY = 1 << 15,
    COUNTER_CAPACITY = 1 << 22,
};

/* Where an indirect transfer comes from, if not from a numbered site in scope. */
#define SITE_OUTSIDE 0x7ffffff0U
#define SITE_DIRECT 0x7ffffff1U
#define SITE_STOP 0x7ffffff2U /* control left just before the address */

struct tally {
    uint64_t to, count;
    uint32_t site, next;
};

struct tallies {
    uint64_t count;
    uint32_t buckets[TALLY_BUCKETS]; /* an index plus 1 */
    struct tally items[TALLY_CAPACITY];
};
