/* Requests: an agent thread posts a message and sleeps until it is answered. Each kind has the
 * member of its name in `union request`, and in `union answer` if it gets more than a nod. */
#pragma once

#include <signal.h>

#include "abi/timeline.h"

enum request_kind {
    REQUEST_SERVE = 1, /* the forkserver can fork */
    REQUEST_READY,     /* a worker can start a run */
    REQUEST_ENTRY,     /* the point where runs start is reached */
    REQUEST_OWN,       /* comes before: memory of the agent, which no snapshot may hold */
    REQUEST_RESOLVE,   /* what is at an address; the answer has the space too */
    REQUEST_TRANSLATE,
    REQUEST_ATTACH,   /* a new thread or process; the answer has its lane */
    REQUEST_DRAIN,    /* the lane is full, or goes on in another space */
    REQUEST_EXEC,     /* the thread is about to call exec */
    REQUEST_CRASH,    /* the process is about to die, or the heap checker to report a fault */
    REQUEST_RELEASE,  /* the thread has left the agent, for the user's debugger */
    REQUEST_RETIRE,   /* the run cannot be undone; the channel says why */
    REQUEST_VISIT,    /* a watched place is reached */
    REQUEST_SCAN,     /* pages were faulted in */
    REQUEST_INPUT,    /* the input file has to be written after all */
    REQUEST_EXCHANGE, /* the log of replies is full */
    REQUEST_PLANT,    /* a breakpoint where the looped function returns to */
    REQUEST_UNPLANT,  /* takes a breakpoint out */
    REQUEST_PATCH,    /* a system call of native code traps often */
    REQUEST_UNPATCH,  /* the code has to be the original again */
    REQUEST_LISTEN,   /* a seccomp filter holds system calls from now on */
    REQUEST_LOCATE,   /* a task in another PID namespace wants its ids */
    REQUEST_NOTICE,   /* the user has to be told */
    REQUEST_DESCRIBE, /* the heap checker wants a frame named */
    REQUEST_LAYOUT,   /* a frame or a page of globals is not in the table of layouts */
    REQUEST_FAIL,     /* the agent cannot go on; never answered */
};

/* How a worker gets from one run to the next. */
enum reset_way {
    RESET_BY_FORK, /* it ends */
    RESET_BY_SNAPSHOT,
    RESET_BY_LOOP, /* memory stays as it is */
};

enum agent_failure {
    FAILURE_VERSION, /* the detail is the agent's */
    FAILURE_MEMORY,
    FAILURE_SEGMENT_REGISTER,
    FAILURE_SYSCALL_HOOK,
    FAILURE_INIT_SIGNAL,    /* the detail is the signal */
    FAILURE_COMPAT_SYSCALL, /* the detail is its number */
    FAILURE_EARLY_FILTER,   /* the detail is the call's number */
    FAILURE_FAULT,          /* the detail is where */
    FAILURE_TASKS,          /* the detail is the limit */
    FAILURE_DESCRIPTOR,     /* the detail is the error number */
    FAILURE_INSTRUCTION,    /* the detail is its first bytes */
};

enum agent_notice {
    NOTICE_STEPS_ITSELF,
    NOTICE_COMPAT_EXEC,
    NOTICE_SIGNALS_PARENT,
    NOTICE_RELEASED,
    NOTICE_DEBUGS_TRANSLATION,
    NOTICE_FILES_REAL,
    NOTICE_FILES_BYPASSED,
    NOTICE_FILES_LIMIT,
};

enum code_access {
    CODE_UNMAPPED,
    CODE_NOT_EXECUTABLE,
    CODE_EXECUTABLE,
};

enum patch_step {
    PATCH_PREPARE, /* only tell which code to hide */
    PATCH_WRITE_HIDDEN,
    PATCH_WRITE_VISIBLE,
};

union request {
    struct {
        int32_t worker, status; /* of the last one, or 0 */
        int32_t fork_error;
    } serve;
    struct {
        uint32_t has_ended_run;
        int32_t status;
    } ready;
    struct {
        uint64_t description; /* a struct process_description to fill */
        /* The system call that keeps runs from starting later, if it is not about the input; or
         * -1. */
        int32_t obstacle;
    } entry;
    struct {
        struct range addresses;
    } own;
    struct {
        struct range addresses;
        uint32_t reveals; /* they are hidden, and will be readable */
    } unpatch;
    struct {
        uint64_t pc, enter;
        uint32_t region, step; /* enum patch_step */
    } patch;
    struct {
        int32_t last_owner; /* of the message's lane, which the thread has mapped; or 0 */
    } attach;
    struct {
        uint64_t address;
    } resolve, plant;
    struct {
        uint64_t pc, range_end;
        uint32_t region, entrance, is_stale;
    } translate;
    struct {
        uint32_t ends_stream;
    } drain;
    struct {
        uint64_t path, filters;
        uint32_t filters_size;
        int32_t folder;
        struct inheritance inheritance;
        uint8_t is_in_sysroot;
    } exec;
    struct {
        uint64_t record;  /* a struct crash_record */
        int64_t debugger; /* in the answer: 0, or the process whose child is to debug this one */
    } crash;
    struct {
        uint64_t cpu;    /* a struct cpu_state: the original one */
        uint64_t record; /* the crash's, from its own thread, which comes last; otherwise 0 */
    } release;
    struct {
        uint64_t record; /* a struct crash_record */
        int64_t call;    /* the system call that the thread is making, or -1 */
    } retire;
    struct {
        uint64_t record; /* a struct crash_record */
        uint32_t id;
    } visit;
    struct {
        uint64_t hot_pages;
        struct range heap;
    } scan;
    struct {
        uint64_t address;
        uint32_t until_next_run;
    } unplant;
    struct {
        int32_t fd;
    } listen;
    struct {
        int32_t pid, tid;
        uint64_t address, witness; /* a random value, and where the task holds it */
    } locate;
    struct {
        uint32_t kind; /* enum agent_notice */
    } notice;
    struct {
        uint64_t frame; /* a struct heap_frame */
    } describe;
    struct {
        uint64_t key;
    } layout;
    struct {
        uint64_t detail;
        uint32_t kind; /* enum agent_failure */
    } fail;
};

struct resolve_answer {
    struct range addresses;
    uint32_t access, region;
    uint32_t is_repeatable; /* the same file may be mapped there again without a request */
};

union answer {
    struct {
        uint32_t reset; /* enum reset_way, for the next worker */
    } serve;
    struct {
        uint64_t run; /* its number, or 0 to end */
        uint32_t is_muted;
    } ready;
    struct resolve_answer resolve;
    struct {
        struct range code; /* the mapping to hide, or empty */
    } patch;
    struct {
        uint32_t is_done;
    } translate, exec, scan;
    struct {
        int32_t pid, tid;
    } locate;
};

struct message {
    uint32_t kind, program, space, lane;
    int32_t pid, tid;
    union {
        union request request;
        union answer answer;
    };
};

/* The id of the visit that a process reports as it ends. */
enum {
    VISIT_END
};

enum {
    REGISTER_CAPACITY = 40
};

struct crash_record {
    uint64_t registers[REGISTER_CAPACITY]; /* by DWARF number */
    uint64_t pc, flags;
    int32_t signal, code;
    int32_t shown_pid;
    uint32_t is_finding; /* the heap checker is about to report it */
    uint64_t address, fault_info;
};

/* The code of the SIGKILL that `stops_at_input` raises. */
enum {
    CODE_INPUT_TOUCHED = 0x1000
};

enum {
    /* A prctl option that the filter holds. With it, a thread tells the supervisor that it has an
     * agent: {this, pid, where its tid is stored, the start and end of the agent's code}. */
    LISTENER_GREETING = 0x68776376,
    /* si_code of the SIGSYS for a call that was held. Its value is the address after the call. */
    CODE_SYSCALL_HELD = -0x6877,
};

/* The status that wait4 would give, from what waitid has told of a process that has ended. */
static inline int wait_status_of(const siginfo_t *info)
{
    const int core_dumped = 0x80;
    if (info->si_code == CLD_EXITED)
        return info->si_status << 8;
    return info->si_status | (info->si_code == CLD_DUMPED ? core_dumped : 0);
}
