/* The agent: hwcov's runtime inside the target. Its rules:
 *
 * - No C library, no heap, no vector registers, no descriptors that the target could meet.
 * - It runs on stacks of its own, and never writes below the target's stack pointer.
 * - Every system call and signal of the target passes through it, translated or native. The
 *   target's signal actions, mask and alternate stack are kept here, and only shown to it.
 * - Its signal handler only records. All else happens in agent_dispatch(), one thing at a time.
 * - Its folders are layers: core, labels, uninit, signal, code, tools, world, files, snapshot,
 *   network, run, syscall. Each uses only those before it. */
#pragma once

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "abi/snapshot.h"
#include "agent/core/syscall_row.h"
#include "arch/compat.h"

enum {
    SIGNAL_LIMIT = 65,
    RESERVED_SIGNAL_COUNT = 6,
    PT_CALL_DEPTH = 64
};

/* si_code of SIGSYS. */
enum {
    CODE_SECCOMP = 1,
    CODE_DISPATCHED
};

#define STACK_AUTODISARM ((int)(1U << 31))

struct pt_writer {
    bool started, tracing;
    uint64_t last_ip, sync_at, transfers;
    unsigned depth;
    uint64_t calls[PT_CALL_DEPTH];
};

/* As the target sees it. */
struct signal_state {
    uint64_t mask;
    uint64_t deferred; /* blocked signals that came all the same, as the agent needs them open */
    stack_t alternate_stack;
};

/* What pselect takes, and the mask that this leads to. */
struct wait_mask {
    uint64_t address, size, mask;
};

struct user_dispatch {
    uint64_t mode;
    struct range range;
    const char *selector;
};

/* The CPU time of a thread or process, in nanoseconds. */
struct cpu_clock {
    uint64_t shown;    /* to the program, last */
    int64_t offset;    /* the kernel's count less this is the real use */
    uint64_t at_start; /* `shown`, where runs start */
};

struct random_stream {
    uint64_t state, splits;
};

struct thread;
/* Runs in the agent when a function of the target that the agent has called returns. */
typedef void (*call_continuation)(struct thread *thread, uint64_t result);
/* What a parked thread is to do. It then goes on as if it had entered the agent for that reason. */
typedef enum exit_reason (*thread_order)(struct thread *thread);

enum thread_state {
    THREAD_RUNS,
    THREAD_PARKED,
    THREAD_ASLEEP,      /* it is still in the wait that runs start with, and nothing has woken it */
    THREAD_LEFT_ASLEEP, /* so a stop has let it be */
};

struct registrations {
    uint64_t tls, clear_tid, robust_list, robust_size;
    struct compat_segments segments;
    struct rseq_registration rseq;
    char name[16];
    int nice;
    size_t affinity_size;
    uint64_t affinity[16];
};

/* A kept thread, where runs start. */
struct thread_start {
    struct cpu_state cpu;
    uint64_t next;
    bool is_at_call;
    uint64_t futex; /* that call waits on it without a time limit; or 0 */
    struct signal_state signals;
    struct registrations registrations;
    struct vector_state vectors;
};

struct thread {
    struct thread_head head;
    uint32_t gone; /* the block may be used again */
    int pid, tid;
    int shown_tid;            /* the id that it had where runs start, or 0 */
    int outer_pid, outer_tid; /* as the supervisor sees them, if in another PID namespace */
    const struct filters *filters;
    struct task *task; /* with --socket: its place among those that take turns */
    struct user_dispatch user_dispatch;
    bool has_left;       /* it has ended, or runs without the agent */
    bool owns_memory;    /* its process does, and has not borrowed it as after vfork */
    bool is_debugged;    /* and is to be released */
    bool awaits_seizure; /* its debugger attaches without stopping it */
    bool awaits_step;    /* it resumes with the trap flag, and has not reached its own code */
    bool is_kept;        /* it is part of the snapshot */
    bool is_summoned;
    bool is_held; /* it has to park before it goes on */
    bool holds_call_lock;
    bool reaches_outside; /* by the call under way */
    uint32_t state;       /* an enum thread_state, and a futex */
    thread_order order;
    const uint32_t *awaited_futex; /* while it waits there */
    uint32_t awaited_value;
    struct rseq_registration rseq;
    unsigned changed_registrations;
    uint32_t space;
    struct lane *lane;
    uint64_t
        enters_original;   /* the translation of a redirected function that it was last sent to */
    uint64_t loop_back_sp; /* while it branches back to the start of such a function; or 0 */
    bool paused;           /* coverage has been told that control left the program's flow */
    bool stepping;
    bool pending_is_fault, pending_ended_wait;
    bool has_waiting_mask;
    uint64_t waiting_mask; /* in force during sigsuspend and its like */
    struct wait_mask real_waiting_mask;
    uint64_t awaited; /* blocked signals that the call under way may ask for */
    struct signal_state signals;
    struct kernel_sigaction *actions;
    siginfo_t pending_info;
    struct fault_details pending_fault;
    call_continuation continuation; /* while such a call is under way */
    struct cpu_clock cpu_clock;
    struct random_stream random, random_at_start;
    struct pt_writer pt;
    /* What follows is not cleared when the block is used again. */
    struct kernel_sigaction own_actions[SIGNAL_LIMIT];
    struct thread *next; /* never changes, as others walk the list without the lock */
    uint32_t lane_index;
    bool has_lane;
    int lane_owner; /* the thread for which the supervisor gave it, if that was of this process */
    struct label_thread *labels;  /* or NULL */
    struct uninit_thread *uninit; /* or NULL */
    struct thread_start start;
    siginfo_t deferred_info[RESERVED_SIGNAL_COUNT];
    char real_path[512]; /* for the call under way, if it names a task in /proc */
};

struct agent {
    uint64_t signature;
    struct agent_boot *boot;
    struct channel_block *channel;
    struct catalog_view catalog;
    struct lookup_tables *lookup;
    struct findings *findings; /* or NULL */
    struct heap_control *heap; /* or NULL */
    struct range code;
    uint32_t space;
    bool threaded;
    bool is_filtered;  /* seccomp holds its system calls */
    bool in_run;       /* this process is a worker past its entry point, or descends from one */
    bool awaits_start; /* runs start where the program first depends on its input, still to come */
    bool is_muted;     /* the run repeats one whose output has been seen */
    bool is_nested;    /* in another PID namespace than the supervisor */
    int hosted_tid;    /* the thread whose parent process is hwcov's, if it is here */
    int pid;           /* set once there are threads */
    uint64_t signal_handler; /* the agent's own, for the kernel */
    uint32_t lock;
    struct thread *threads;
    struct thread *worker;  /* the thread that runs began in, while one is under way */
    struct thread *stopper; /* the others have to park for it */
    bool is_settling;       /* but only where they would wait or reach outside */
    /* Comes before the process dies of a crash; or NULL. */
    void (*before_death)(struct thread *thread, int signal);
    /* Gives a process that has crashed to the user's debugger. Does not return. */
    void (*hand_over)(struct thread *thread, const struct crash_record *record, long debugger);
};

extern struct agent agent;

/* A call that the agent makes for itself. */
#define sys(name, ...) sys_padded(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define sys_padded(number, a, b, c, d, e, f, ...)                                                 \
    sys_marked(number, (uint64_t)(a), (uint64_t)(b), (uint64_t)(c), (uint64_t)(d), (uint64_t)(e), \
               (uint64_t)(f))

static inline long sys_marked(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
                              uint64_t e, uint64_t f)
{
    uint64_t all[] = {a, b, c, d, e, f};
    own_call_mark(number, all);
    return machine_syscall_now(&(struct syscall){number, {a, b, c, d, all[4], all[5]}});
}

static inline bool sys_failed(long result)
{
    return result < 0 && result > -4096;
}

static inline struct thread *thread_of(struct thread_head *head)
{
    return (struct thread *)head;
}

static inline bool agent_translates(void)
{
    return agent.boot->coverage != COVERAGE_NONE;
}

/* With --socket. */
static inline bool network_is_simulated(void)
{
    return agent.boot->network.input.protocol != ENDPOINT_NONE;
}

/* The whole pages that a system call means by these arguments. */
static inline struct range agent_pages(uint64_t address, uint64_t size)
{
    return (struct range){address, ALIGN_UP(address + size, agent.boot->page_size)};
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static inline uint64_t signal_bit(int signal)
{
    return 1ULL << (signal - 1);
}

/* Guards the thread list, code.c's tables and the journal of mappings. */
void agent_lock(void);
void agent_unlock(void);
/* Private memory that is never freed. NULL if there is none. */
void *agent_map(size_t size);

/* While agent.awaits_start: ends the process. The supervisor then starts runs at the entry point.
 */
_Noreturn void agent_give_up_start(void);
/* Copies a string of the target with its NUL. False if it faults, or does not fit. */
bool copy_text(char *into, uint64_t address, size_t capacity);
bool text_is_same(const char *a, const char *b);
/* Writes no NUL. Gives the end. */
char *put_decimal(char *into, unsigned value);

/* ---- link.c: requests to the supervisor ---- */

struct message link_ask(struct thread *thread, enum request_kind kind, union request request);
/* The arguments initialize the request. */
#define ASK(thread, kind, ...) link_ask(thread, kind, (union request){__VA_ARGS__})
/* Adds the thread's registers to the record. */
void link_report_crash(struct thread *thread, struct crash_record *record);
/* The journal has just been invalidated. */
void link_report_retirement(struct thread *thread);
/* Tells it that the thread stands at the watched place with this id. */
void link_report_visit(struct thread *thread, uint32_t id);
void link_notice(struct thread *thread, enum agent_notice notice);
_Noreturn void link_fail(struct thread *thread, enum agent_failure failure, long detail);

/* ---- threads.c ---- */

/* A block for a thread that does not run yet. NULL if memory ran out. */
struct thread *thread_allocate(void);
struct range thread_block(const struct thread *thread);
/* The part of it in which a 32-bit program's structs are widened. */
struct range thread_compat_area(const struct thread *thread);
/* Makes the block the calling thread's. */
void thread_start(struct thread *thread);
void thread_map_lane(struct thread *thread, uint32_t index);
/* Asks for a lane, and maps it. */
void thread_attach(struct thread *thread);
/* The thread's lane is empty again. */
void thread_restart_trace(struct thread *thread);
/* The same, and it is for the process's present space. */
void thread_restart_lane(struct thread *thread);
_Noreturn void thread_exit(struct thread *thread, long status);
/* Returns once the kernel is done with a thread that ends. */
void thread_await_end(struct thread *other);
/* Whether `other` is a thread of the same process that still runs with the agent. */
bool thread_is_sibling(const struct thread *thread, const struct thread *other);
bool thread_has_siblings(const struct thread *thread);
/* Learns the ids of the calling thread, which is new. */
void thread_identify(struct thread *thread);

/* Sets the thread to run a function of the target, on the target's stack below `sp`. The caller
 * adds the arguments, and goes back to agent_dispatch(). Registers are not kept. */
void thread_call(struct thread *thread, uint64_t function, uint64_t sp, call_continuation then);
void thread_call_done(struct thread *thread);

/* ---- call_lock.c: one system call at a time. Taking and releasing may be repeated. ---- */

void call_lock_take(struct thread *thread);
void call_lock_release(struct thread *thread);
/* In a new process. */
void call_lock_forget(struct thread *thread);

/* ---- ids.c: a worker and its threads show the ids that they had where runs start ---- */

void ids_init(void);
/* In the forkserver. */
void ids_prepare(const struct thread *thread);
void ids_become_worker(struct thread *thread);
/* For a process that goes on, but whose threads will be made again. */
void ids_alias_threads(const struct thread *thread);
bool ids_are_aliased(void);
/* From the kernel's ids to the program's. */
int ids_show_process(int pid);
int ids_show_parent(int pid);
int ids_show_thread(const struct thread *thread);
int ids_show_task(int tid);
/* For the sender of a signal with this si_code. */
void ids_show_sender(int code, int *pid);
/* From the program's ids to the kernel's. */
int ids_real_process(int pid);
int ids_real_thread(int tid);
int ids_real_group(int group);

/* ---- interception.c: system calls of native code ---- */

/* Before the first start: a filter need not hold this call. */
void interception_pass(int number);
/* Needed in each new thread and process. */
void interception_start(struct thread *thread);
/* Whether a system call instruction is at `pc`, or a patch in its place. */
bool interception_is_call_at(uint64_t pc);
bool interception_raised(const siginfo_t *info);
/* Where the call is that such a signal stands for; 0 if another signal has overtaken it. */
uint64_t interception_address(const siginfo_t *info, const ucontext_t *context);

/* ---- journal.c: whether the run can still be undone ---- */

void journal_begin(void);
bool journal_is_recording(void);
/* The run has done what cannot be undone. */
void journal_invalidate(enum retire_reason reason, long detail);

/* As an argument, the address of a copy of `data`. */
#define JOURNAL_DATA 0xda7a000000000000

enum {
    JOURNAL_DATA_SIZE = 128
};

struct journal_call {
    long number;
    uint64_t arguments[4];
    const void *data;
    size_t size;
};

/* The reset makes this call, before those that were given earlier. Of calls that differ only in
 * their data, the first counts. */
void journal_undo_by(struct journal_call call);
/* The reset gives this variable of the agent the value that it has at its first such call. */
void journal_keep(void *variable, size_t size);
/* While recording: a call that cannot be undone, and is made only once the journal is invalidated.
 */
void journal_postpone(struct journal_call call);
void journal_undo_calls(void);

/* ---- limits.c ---- */

/* getrlimit, setrlimit or prlimit64, as one. */
struct limit_request {
    int resource;
    bool is_own; /* it is about the calling process */
    void *new_limit, *old_limit;
};

struct limit_request limits_read_request(const struct syscall *call);
long limits_perform(struct thread *thread, const struct syscall *call);
/* Comes before the agent maps so much more. */
void limits_make_room(size_t size);
