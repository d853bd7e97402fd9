/* The boot block: what the supervisor copies into an agent's private memory before it starts.
 * Addresses are those of the target. */
#pragma once

#include "abi/catalog.h"
#include "abi/channel.h"
#include "abi/sysroot.h"

enum {
    CODE_RANGE_CAPACITY = 1024,
    PATH_CAPACITY = 4096,
    LOOP_STACK_CAPACITY = 256,
};

/* Executable memory of one kind. Direct branches are linked only within a region. */
struct code_range {
    struct range addresses;
    uint32_t region;
};

/* The agent has what a hook of its own width may import, by these names. */
#define HOOK_IMPORT_PREFIX "hook_"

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
    /* Of a 32-bit program: */
    bool is_hook_wide;                    /* it is 64-bit code, as the agent is */
    uint8_t register_count, registers[3]; /* that take the function's first arguments */
    uint32_t stack_size;                  /* of its other arguments */
};

enum agent_role {
    ROLE_SERVER,     /* forks workers from the entry point */
    ROLE_SINGLE,     /* is the only worker */
    ROLE_DESCENDANT, /* began with an exec within a run */
};

/* Where runs start. */
enum start_point {
    START_AT_ENTRY,
    START_AT_PROBE,
    START_AT_INPUT,
};

struct rseq_registration {
    uint64_t area; /* or 0 */
    uint32_t size, signature;
};

/* A thread that ran before the agent came. Its first stack in the agent follows, and makes up
 * BOOT_THREAD_SIZE. */
struct boot_thread {
    int32_t tid;
    struct rseq_registration rseq;
    uint64_t signal_mask;
    uint64_t cpu[REGISTER_CAPACITY];
};

#define BOOT_THREAD_SIZE CHANNEL_UNIT

/* The vDSO's code for a 32-bit handler to return to, if its action names none. 0 without a vDSO. */
struct signal_returns {
    uint64_t plain, with_info;
};

struct agent_boot {
    uint32_t version; /* this and `channel` keep their places in every version */
    uint64_t channel;
    uint32_t role, coverage, program, lane;
    uint32_t start; /* enum start_point */
    uint32_t page_size;
    bool fixed_clock, fixed_random, reports_crashes, may_spin;
    bool forces_filter;      /* even where syscall user dispatch works */
    bool patches_calls;      /* of native code, once they have trapped often */
    bool is_traced;          /* by hardware */
    uint8_t crash_exit_code; /* an exit with it is reported too; or 0 */
    bool reports_end;        /* as a visit */
    bool is_hosted;          /* the parent process is hwcov's, not the program's */
    int32_t pid;             /* as the supervisor sees it */
    uint64_t filters;        /* the seccomp filters from before exec, or 0 */
    struct range vdso;       /* those of its functions that were made to call the kernel */
    struct signal_returns signal_returns;
    struct inheritance inheritance;
    bool stops_at_input;    /* SIGKILL takes the place of START_AT_INPUT */
    bool has_private_files; /* then no run changes the input file, and the channel can serve it */
    char input_file[PATH_CAPACITY]; /* empty for standard input */
    char input_path[PATH_CAPACITY]; /* canonical, and stands for that file; or empty */
    char file_store[PATH_CAPACITY]; /* the folder that holds private files */
    uint64_t file_store_device;
    struct sysroot_view sysroot;
    struct network_options network;
    uint32_t early_file_count;
    struct early_file early_files[EARLY_FILE_CAPACITY];
    uint64_t cpu[REGISTER_CAPACITY]; /* the architecture's struct cpu_state */
    struct rseq_registration rseq;
    uint32_t thread_count; /* beside the first */
    struct pt_writer_options pt;
    struct loop_options loop;
    uint64_t heap; /* a struct heap_control, or 0 */
    bool counts_lifetimes;
    uint64_t labels;      /* a struct label_store, or 0 */
    uint64_t layouts;     /* a struct layout_table, or 0 */
    uint64_t keeps_marks; /* for --uninit */
    struct findings_options findings;
    uint64_t injected_size; /* of all that the supervisor has mapped */
    uint64_t lane_size;
    uint32_t hashed_start;
    struct catalog_layout catalog;
    struct range areas[AREA_COUNT];
    uint64_t lookup;                     /* a struct lookup_tables, or 0 */
    uint64_t lookup_miss[LANDING_KINDS]; /* what an empty slot holds */
    uint32_t range_count;
    struct code_range ranges[CODE_RANGE_CAPACITY]; /* sorted */
};
