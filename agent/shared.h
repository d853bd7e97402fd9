/* All that the supervisor and the agent agree on. Both come from one build.
 *
 * - The channel is writable by the target, so the supervisor trusts nothing in it. It holds the
 *   mailboxes, then one lane for each thread's coverage.
 * - The catalog and the code areas are written by the supervisor, and read-only in the target.
 * - The boot block is copied into the agent's private memory. */
#pragma once

#include <signal.h>

#include "agent/findings.h"
#include "agent/own_calls.h"
#include "host_cpu.h"
#include "shadow/control.h"

enum {
    AGENT_VERSION = 1
};

/* The status that wait4 would give, from what waitid has told of a process that has ended. */
static inline int wait_status_of(const siginfo_t *info)
{
    const int core_dumped = 0x80;
    if (info->si_code == CLD_EXITED)
        return info->si_status << 8;
    return info->si_status | (info->si_code == CLD_DUMPED ? core_dumped : 0);
}

/* ---- Requests: an agent thread posts a message and sleeps until it is answered. ---- */

enum request_kind {
    /* The forkserver can fork. Asks: {pid of its last worker or 0, that worker's status, why it
     * could not fork}. Answer: {whether the next worker is to reset itself, whether its loop
     * restores memory}. */
    REQUEST_SERVE = 1,
    /* A worker can start a run. Asks: {whether it has just ended one, that run's status}.
     * Answer: {the run's number, or 0 to end; whether to drop its output}. */
    REQUEST_READY,
    /* The entry point is reached. Asks: {struct process_description to fill, the thread's block,
     * its size}. */
    REQUEST_ENTRY,
    /* Asks: {address}. Answer: {enum code_access, start, end, region}, and the space. */
    REQUEST_RESOLVE,
    /* Asks: {region, address, the end of its range, enum entrance * 2 + whether it is stale}.
     * Answer: {whether the catalog has it now}. */
    REQUEST_TRANSLATE,
    /* A new thread or process. Answer: its lane. */
    REQUEST_ATTACH,
    /* The lane is full, or goes on in another space. Asks: {whether its stream ends}. */
    REQUEST_DRAIN,
    /* The thread is about to call exec. Asks: {path, folder descriptor, its seccomp filters,
     * their size}. Answer: {followed}. */
    REQUEST_EXEC,
    /* The process is about to die. Asks: {struct crash_record}. */
    REQUEST_CRASH,
    /* Pages were faulted in. Asks: {struct hot_pages, heap start, end}. Answer: {complete}. */
    REQUEST_SCAN,
    /* Puts a breakpoint where the looped function returns to. Asks: {address}. */
    REQUEST_PLANT,
    /* Takes a breakpoint out. Asks: {address, whether only until the next run}. */
    REQUEST_UNPLANT,
    /* A seccomp filter holds system calls from now on. Asks: {its descriptor}. */
    REQUEST_LISTEN,
    /* A task in another PID namespace wants its ids. Asks: {its pid there, its tid there, an
     * address, the random value that it holds}. Answer: {pid, tid}. */
    REQUEST_LOCATE,
    /* The user has to be told. Asks: {enum agent_notice}. */
    REQUEST_NOTICE,
    /* The agent cannot go on. Asks: {enum agent_failure, errno}. Never answered. */
    REQUEST_FAIL,
};

enum {
    /* A prctl option that the filter holds. With it, a thread tells the supervisor that it has an
     * agent: {this, pid, where its tid is stored, the start and end of the agent's code}. */
    LISTENER_GREETING = 0x68776376,
    /* si_code of the SIGSYS for a call that was held. Its value is the address after the call. */
    CODE_SYSCALL_HELD = -0x6877,
};

enum agent_failure {
    FAILURE_MEMORY,
    FAILURE_SEGMENT_REGISTER,
    FAILURE_SYSCALL_HOOK,
    FAILURE_INIT_SIGNAL,    /* the detail is the signal */
    FAILURE_COMPAT_SYSCALL, /* the detail is its number */
    FAILURE_EARLY_FILTER,   /* the detail is the call's number */
    FAILURE_FAULT,          /* the detail is where */
};

enum agent_notice {
    NOTICE_STEPS_ITSELF,
    NOTICE_COMPAT_EXEC,
    NOTICE_SIGNALS_PARENT,
    NOTICE_RELEASED,
    NOTICE_DEBUGS_TRANSLATION,
};

enum retire_reason {
    RETIRE_NONE,
    RETIRE_SYSCALL, /* the detail is its number */
    RETIRE_TASK,
    RETIRE_MAPPING,
    RETIRE_SIGNAL,
    RETIRE_TOO_MUCH,
    RETIRE_ROUTINE, /* nothing is wrong: the loop count is reached, or a fork will pay */
    RETIRE_LEFT_LOOP,
};

enum code_access {
    CODE_UNMAPPED,
    CODE_NOT_EXECUTABLE,
    CODE_EXECUTABLE,
};

struct message {
    uint32_t kind, program, space, lane;
    int32_t pid, tid;
    uint64_t values[4];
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
    INPUT_CAPACITY = 1 << 20,
    AGENTS_KNOWN = 256,
    DEBUGGEE_SLOTS = 64,
    FILTERS_CAPACITY = 1 << 19, /* bytes; twice what the kernel allows a thread */
};

/* Tells whether a run reads the file that holds its input. */
struct input_watch {
    uint64_t device, inode;
    uint32_t was_read;
    uint32_t is_mapped; /* from before the entry point, so that any run may read it */
};

struct channel_block {
    uint32_t version;
    uint32_t doorbell;  /* a futex, bumped after each post */
    uint64_t run_taken; /* the number of the last run that a worker began */
    uint64_t run_time;  /* the real time of day at which it began, in nanoseconds */
    uint32_t out_of_time;
    uint32_t has_cloned;                   /* the child may not get to say so before the run ends */
    uint32_t retire_reason, retire_detail; /* why the last worker ended and did not reset */
    uint32_t input_size;
    uint32_t wanted_count;
    struct mailbox mailboxes[MAILBOX_COUNT];
    struct input_watch input_watch;
    struct heap_news heap;
    uint64_t agents[AGENTS_KNOWN];     /* where the last programs have their struct agent */
    int32_t debuggees[DEBUGGEE_SLOTS]; /* by tid: the tid to release, or negated, that has been */
    /* Look-ups that missed in a worker: address * 2 + enum entrance. The forkserver repeats them,
     * so that later workers inherit the answers. */
    uint64_t wanted[WANTED_CAPACITY];
    _Alignas(64) uint8_t input[INPUT_CAPACITY];
};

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

/* ---- What translated code knows of a thread. Its lane follows at THREAD_LANE_OFFSET. ---- */

enum exit_reason {
    EXIT_RESUME,
    EXIT_SYSCALL,
    EXIT_RETURN,   /* a look-up missed, or is never made */
    EXIT_INDIRECT, /* the same; `site` tells from where */
    EXIT_LINK_JUMP,
    EXIT_LINK_CALL,
    EXIT_LEAVE,       /* a direct branch leaves the traced code */
    EXIT_TRACED_CALL, /* return compression has to see it; `site` is as for EXIT_INDIRECT */
    EXIT_STALE,       /* the code has changed; `next` is the translation that noticed */
    EXIT_FLUSH,       /* the lane's `bits` are full */
    EXIT_PROBE,       /* `site` is its index */
    EXIT_OPAQUE,      /* an instruction follows whose effects the agent cannot see */
    EXIT_BREAKPOINT,  /* in native code */
    EXIT_CALL_DONE,   /* a function that the agent called has returned */
    EXIT_BAD_ACCESS,  /* `site` is its union heap_access_word, and spare[1] its address */
};

struct thread_head {
    struct cpu_state cpu;
    uint64_t next;  /* the code to resume at, or 0 to look `cpu.pc` up */
    uint64_t enter; /* the agent's way in */
    uint64_t stack;
    uint64_t self;
    uint32_t site;
    uint32_t pending; /* a signal that waits for delivery */
    uint64_t spare[2];
    uint32_t patience; /* look-ups that the second table may answer before the agent sees one */
    _Alignas(8) uint8_t parked[CPU_PARKED_SIZE]; /* registers that a system call would lose */
};

#define THREAD_LANE_OFFSET CHANNEL_UNIT

/* ---- Look-up tables, private to each process, at an address that fits 31 bits. ---- */

enum entrance {
    ENTRANCE_RETURN,
    ENTRANCE_JUMP,
    LANDING_KINDS,
    ENTRANCE_CALL = LANDING_KINDS,
    ENTRANCE_BODY,
    ENTRANCE_KINDS,
};

enum {
    LOOKUP_SLOTS = 1 << 16,
    LOOKUP_PATIENCE = 4000,
    LOOKUP_ALIGNMENT = 2 << 20,
};

/* `first` is indexed by the low bits of an address, and its landing checks the rest. */
struct lookup_tables {
    uint64_t first[LANDING_KINDS][LOOKUP_SLOTS];
    struct lookup_pair {
        uint64_t negated_pc, landing;
    } second[LANDING_KINDS][LOOKUP_SLOTS];
};

static inline unsigned lookup_second_slot(uint64_t pc)
{
    return (uint16_t)(pc + __builtin_bswap32((uint32_t)pc));
}

/* ---- The catalog of one program: its translations and probes. ---- */

enum block_flag {
    BLOCK_IN_SCOPE = 1,
    BLOCK_UNTRACEABLE = 2, /* in scope, but no longer the code of its file */
};

struct block {
    uint64_t pc;
    uint32_t region, next;
    uint64_t entrances[ENTRANCE_KINDS]; /* 0 until emitted */
    uint32_t slot;                      /* numbering_target() */
    uint32_t flags;
    uint32_t probe; /* in native code: its index plus 1. The body then steps over it. */
};

/* Ties emitted code to the original. A point is a whole original state, or else a partial one
 * where emitted code may fault. The other flags say what to take back from the thread's head. */
enum point_flag {
    POINT_PARTIAL = 1,
    POINT_FIRST_SAVED = 2,
    POINT_SECOND_SAVED = 4,
    POINT_SPARE_SHIFT = 4, /* above: a register's number plus 1, saved in spare[0] */
};

struct code_point {
    uint32_t offset, flags;
    uint64_t pc;
};

enum {
    AREA_COUNT = 2,
    CATALOG_BUCKETS = 1 << 20,
};

struct catalog {
    uint32_t point_counts[AREA_COUNT];
    uint32_t buckets[CATALOG_BUCKETS]; /* an index plus 1 */
};

/* The parts of a catalog, as one side has them mapped. */
struct catalog_view {
    struct catalog *catalog;
    struct block *blocks;
    struct probe_site *probes;
    struct code_point *points[AREA_COUNT]; /* sorted */
};

/* Neighbours in the code are neighbours here, as the translator asks for one after the other. */
static inline uint32_t *catalog_bucket(const struct catalog_view *view, uint64_t pc)
{
    return &view->catalog
                ->buckets[(pc / 16 + ((pc >> 20) * 0x9e3779b97f4a7c15ULL >> 40)) % CATALOG_BUCKETS];
}

static inline struct block *catalog_find(const struct catalog_view *view, uint32_t region,
                                         uint64_t pc)
{
    /* Pairs with the supervisor's release, which publishes a block and the code behind it. */
    uint32_t index = __atomic_load_n(catalog_bucket(view, pc), __ATOMIC_ACQUIRE);
    for (; index; index = view->blocks[index - 1].next) {
        struct block *block = &view->blocks[index - 1];
        if (block->pc == pc && block->region == region)
            return block;
    }
    return NULL;
}

/* ---- Boot ---- */

enum {
    CODE_RANGE_CAPACITY = 1024,
    PATH_CAPACITY = 4096
};

/* Executable memory of one kind. Direct branches are linked only within a region. */
struct code_range {
    struct range addresses;
    uint32_t region;
};

struct pt_writer_options {
    bool return_compression, timing;
    uint64_t interrupt_period, overflow_period;
};

struct loop_options {
    bool enabled, has_end, restores_memory;
    bool takes_input;                      /* the channel holds each run's input */
    uint64_t count;                        /* runs a process; 0 for no limit */
    uint32_t data_argument, size_argument; /* from 1; 0 for none */
    uint64_t hook, hook_init;              /* addresses, or 0 */
};

enum agent_role {
    ROLE_SERVER,     /* forks workers from the entry point */
    ROLE_SINGLE,     /* is the only worker */
    ROLE_DESCENDANT, /* began with an exec within a run */
};

struct agent_boot {
    uint32_t version;
    uint32_t role, coverage, program, lane;
    uint32_t page_size;
    bool has_entry_probe, fixed_clock, reports_crashes, may_spin;
    bool forces_filter;      /* even where syscall user dispatch works */
    bool is_traced;          /* by hardware */
    uint8_t crash_exit_code; /* an exit with it is reported too; or 0 */
    bool is_hosted;          /* the parent process is hwcov's, not the program's */
    int32_t pid;             /* as the supervisor sees it */
    uint64_t filters;        /* the seccomp filters from before exec, or 0 */
    struct range vdso;       /* if its functions were made to call the kernel */
    bool stops_at_input;
    char input_file[PATH_CAPACITY]; /* empty for standard input */
    char input_path[PATH_CAPACITY]; /* absolute, and stands for that file; or empty */
    struct cpu_state cpu;
    struct pt_writer_options pt;
    struct loop_options loop;
    struct heap_control *heap; /* or NULL */
    bool counts_lifetimes;
    struct findings_options findings;
    struct channel_block *channel;
    uint64_t injected_size; /* of all that the supervisor has mapped */
    uint64_t lane_size;
    uint32_t hashed_start;
    struct catalog_view catalog;
    struct range areas[AREA_COUNT];
    struct lookup_tables *lookup;
    uint64_t lookup_miss[LANDING_KINDS]; /* what an empty slot holds */
    uint32_t range_count;
    struct code_range ranges[CODE_RANGE_CAPACITY]; /* sorted */
};

/* ---- What the supervisor reads or writes in a process on request ---- */

/* The code of the SIGKILL that `stops_at_input` raises. */
enum {
    CODE_INPUT_TOUCHED = 0x1000
};

struct crash_record {
    struct cpu_state cpu;
    int32_t signal, code;
    uint64_t address, fault_info;
};

enum {
    DESCRIBED_MAPPINGS = 2048,
    DESCRIBED_FILES = 256,
    HOT_PAGE_BYTES = 64 << 20
};

#define HUGE_PAGE_SIZE (2 * MIB)

struct described_mapping {
    struct range addresses;
    uint32_t protection;
    bool is_blank; /* private, anonymous, and never written */
};

/* A process at its entry point. */
struct process_description {
    bool complete;
    uint64_t hot_bytes; /* what a worker may write, up to HOT_PAGE_BYTES */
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
