/* The agent: hwcov's runtime inside the target. Its rules:
 *
 * - No C library, no heap, no vector registers, no descriptors that the target could meet.
 * - It runs on stacks of its own, and never writes below the target's stack pointer.
 * - Every system call and signal of the target passes through it, translated or native. The
 *   target's signal actions, mask and alternate stack are kept here, and only shown to it.
 * - Its signal handler only records. All else happens in agent_dispatch(), one thing at a time. */
#pragma once

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "abi/snapshot.h"
#include "arch/machine.h"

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

struct user_dispatch {
    uint64_t mode;
    struct range range;
    const char *selector;
};

struct thread {
    struct thread_head head;
    struct thread *next;
    uint32_t gone; /* the block may be used again */
    int pid, tid;
    int outer_pid, outer_tid; /* as the supervisor sees them, if in another PID namespace */
    const struct filters *filters;
    struct user_dispatch user_dispatch;
    bool has_left;       /* it has ended, or runs without the agent */
    bool owns_memory;    /* its process does, and has not borrowed it as after vfork */
    bool is_debugged;    /* and is to be released */
    bool awaits_seizure; /* its debugger attaches without stopping it */
    bool awaits_step;    /* it resumes with the trap flag, and has not reached its own code */
    uint32_t lane_index, space;
    struct lane *lane;
    bool paused; /* coverage has been told that control left the program's flow */
    bool stepping;
    bool pending_is_fault, pending_ended_wait;
    bool has_waiting_mask;
    uint64_t waiting_mask; /* in force during sigsuspend and its like */
    uint64_t awaited;      /* blocked signals that the call under way may ask for */
    struct signal_state signals;
    struct kernel_sigaction *actions;
    siginfo_t pending_info;
    struct fault_details pending_fault;
    struct pt_writer pt;
    struct kernel_sigaction own_actions[SIGNAL_LIMIT];
    siginfo_t deferred_info[RESERVED_SIGNAL_COUNT];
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
    bool is_filtered; /* seccomp holds its system calls */
    bool in_run;      /* this process is a worker past its entry point, or descends from one */
    bool is_muted;    /* the run repeats one whose output has been seen */
    bool is_nested;   /* in another PID namespace than the supervisor */
    int hosted_tid;   /* the thread whose parent process is hwcov's, if it is here */
    int pid;          /* set once there are threads */
    uint32_t lock;
    struct thread *threads;
    struct thread *worker; /* the thread that runs began in, while one is under way */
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
    return machine_syscall(number, a, b, c, d, all[4], all[5]);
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

/* The whole pages that a system call means by these arguments. */
static inline struct range agent_pages(uint64_t address, uint64_t size)
{
    return (struct range){address, ALIGN_UP(address + size, agent.boot->page_size)};
}

static inline uint64_t signal_bit(int signal)
{
    return 1ULL << (signal - 1);
}

/* Guards the thread list and code.c's tables. */
void agent_lock(void);
void agent_unlock(void);
/* Private memory that is never freed. NULL if there is none. */
void *agent_map(size_t size);

/* ---- link.c: requests to the supervisor ---- */

struct message link_ask(struct thread *thread, enum request_kind kind, union request request);
/* The arguments initialize the request. */
#define ASK(thread, kind, ...) link_ask(thread, kind, (union request){__VA_ARGS__})
/* Adds the thread's registers to the record. */
void link_report_crash(struct thread *thread, struct crash_record *record);
void link_notice(struct thread *thread, enum agent_notice notice);
_Noreturn void link_fail(struct thread *thread, enum agent_failure failure, long detail);

/* ---- threads.c ---- */

/* A block for a thread that does not run yet. NULL if memory ran out. */
struct thread *thread_allocate(void);
struct range thread_block(const struct thread *thread);
/* Makes the block the calling thread's. */
void thread_start(struct thread *thread);
void thread_map_lane(struct thread *thread, uint32_t index);
/* Whether `other` is a thread of the same process that still runs with the agent. */
bool thread_is_sibling(const struct thread *thread, const struct thread *other);
bool thread_has_siblings(const struct thread *thread);
/* Learns the ids of the calling thread, which is new. */
void thread_identify(struct thread *thread);

/* ---- interception.c: system calls of native code ---- */

/* Needed in each new thread and process. */
void interception_start(struct thread *thread);
bool interception_raised(const siginfo_t *info);
/* Where the call is that such a signal stands for; 0 if another signal has overtaken it. */
uint64_t interception_address(const siginfo_t *info, const ucontext_t *context);
/* Under the filter every action has SA_RESTART, or a call that is held could fail with EINTR.
 * This tells whether a call that gave SYSCALL_RESTART is to fail so after all. */
bool interception_interrupts(const struct thread *thread, const struct syscall *call);

/* ---- filters.c: the target's own seccomp filters ---- */

/* seccomp, or prctl with PR_SET_SECCOMP. */
long filters_install(struct thread *thread, const struct syscall *call);
/* True if a filter has dealt with the call, which is then not made. */
bool filters_refuse(struct thread *thread, const struct syscall *call);
size_t filters_size(const struct filters *filters);

/* ---- user_dispatch.c: the target's own syscall user dispatch ---- */

long user_dispatch_set(struct thread *thread, const struct syscall *call);
/* True if a signal stands for the call, which is then not made. */
bool user_dispatch_takes(struct thread *thread, const struct syscall *call);

/* ---- bpf.c ---- */

struct sock_filter;
struct seccomp_data;
uint32_t bpf_run(const struct sock_filter *code, size_t count, const struct seccomp_data *data);

/* ---- parent.c: what the process asks of its parent, which may be hwcov ---- */

/* prctl with PR_SET_PDEATHSIG or PR_GET_PDEATHSIG. */
long parent_death_signal(const struct thread *thread, const struct syscall *call);
/* Leaves the kernel with what exec is to pass on, or takes that back. */
void parent_prepare_exec(const struct thread *thread, bool undo);
/* kill, which may be aimed at the parent. */
long parent_kill(struct thread *thread, const struct syscall *call);

/* ---- debuggers.c: the target's use of ptrace ---- */

void debuggers_init(void);
long debuggers_ptrace(struct thread *thread, const struct syscall *call);
/* Whether the signal only says that a debugger is about to attach. */
bool debuggers_announced(const siginfo_t *info);
/* Does not return if the thread has a debugger: it goes on without the agent. */
void debuggers_release_if_due(struct thread *thread);
/* Tells the debugger that the thread needs no release, or has had it. */
void debuggers_acknowledge(int tid);

/* ---- compat.c: system calls of the 32-bit ABI, and the vsyscall page ---- */

void compat_handle_syscall(struct thread *thread);
/* Whether `cpu.pc` is a function that the kernel emulates. */
bool compat_is_vsyscall(struct thread *thread);
/* Does that function, and its return. False if it has raised a fault instead. */
bool compat_run_vsyscall(struct thread *thread);

/* ---- tasks.c: clone, exec and exit ---- */

long tasks_clone(struct thread *thread, const struct syscall *call);
long tasks_exec(struct thread *thread, const struct syscall *call);
_Noreturn void tasks_exit_thread(struct thread *thread, long status);

/* ---- code.c: from original addresses to code ---- */

void code_init(void);
/* The block at `pc` with that entrance. NULL if it cannot run, with a signal raised. */
const struct block *code_block(struct thread *thread, uint64_t pc, enum entrance entrance);
/* Makes translated look-ups find the block's landing. */
void code_remember(struct thread *thread, const struct block *block, enum entrance kind);
void code_forget_address(uint64_t pc);
/* The memory is no longer what it was. */
void code_forget(struct range addresses);
/* Changes whenever code that the process has run is no longer what it was. */
uint64_t code_drop_count(void);
/* The block at `pc`, translated again if `stale_body` is still its body. */
const struct block *code_refresh(struct thread *thread, uint64_t pc, uint64_t stale_body);
/* Tells the supervisor of new code. */
void code_announce(struct thread *thread, uint64_t address);
/* The same for memory that the program has made executable, if hardware has to know of it. */
void code_announce_generated(struct thread *thread, uint64_t address);
/* Repeats the look-ups that workers have missed. */
void code_learn_wanted(void);
/* The block with the probes that a breakpoint at `pc` stands for, or NULL. */
const struct block *code_find_breakpoint(struct thread *thread, uint64_t pc);
/* For the signal handler, which must take no lock. `*point` is NULL between points. */
bool code_is_emitted(uint64_t address, const struct code_point **point);

/* ---- coverage.c: the edges that translated code leaves to the agent ---- */

/* Control has gone to `cpu.pc`; `block` is NULL if nothing can run there. */
void coverage_transfer(struct thread *thread, enum exit_reason reason, const struct block *block);
/* Control leaves the flow: at `cpu.pc` for a signal, or by the instruction there. */
void coverage_pause(struct thread *thread, bool by_instruction);
void coverage_resume(struct thread *thread, const struct block *block);
/* Whether a look-up may go to the block without the agent. */
bool coverage_allows_landing(const struct block *block, enum entrance kind);
/* The thread's lane is empty again. */
void coverage_restart(struct thread *thread);

/* ---- pt_writer.c ---- */

void pt_transfer(struct thread *thread, enum exit_reason reason, bool to_traced);
void pt_enable(struct thread *thread);
void pt_disable(struct thread *thread, bool by_instruction);
void pt_flush(struct thread *thread);

/* ---- signals.c ---- */

/* Adopts the actions, mask and alternate stack that the thread has now. */
void signals_adopt(struct thread *thread);
void signals_install(const struct thread *thread, int signal);
/* The kernel's mask for the target's. */
uint64_t signals_real_mask(uint64_t mask);
/* False, with nothing done, if a signal is pending. */
bool signals_set_real_mask(uint64_t mask);
void signals_set_mask(struct thread *thread, uint64_t mask);
/* Blocks every signal. False, with nothing done, if one is pending. */
bool signals_hold(void);
/* Leaves the kernel with what exec is to pass on, or takes that back. */
void signals_prepare_exec(struct thread *thread, bool undo);
long signals_sigaction(struct thread *thread, const struct syscall *call);
long signals_sigprocmask(struct thread *thread, const struct syscall *call);
long signals_sigaltstack(struct thread *thread, const struct syscall *call);
long signals_set_alternate_stack(struct thread *thread, const stack_t *stack);
/* As sigaltstack would report it. */
stack_t signals_alternate_stack(struct thread *thread);
/* Notes the mask that a call will wait under. */
void signals_note_wait(struct thread *thread, const struct syscall *call);
/* Leaves the kernel with the target's own mask and alternate stack, and its actions too unless
 * other threads need the agent's. */
void signals_hand_back(struct thread *thread);

/* ---- deferred.c: signals that the target has blocked, and the agent cannot ---- */

void deferred_add(struct thread *thread, const siginfo_t *info);
/* Makes these signals pending in the kernel again, if they are deferred. */
void deferred_requeue(struct thread *thread, uint64_t signals);
/* Around each call. Those that it may ask for are blocked and pending in earnest meanwhile. */
void deferred_expose(struct thread *thread, const struct syscall *call);
void deferred_conceal(struct thread *thread, const struct syscall *call, long result);
/* A process may inherit a signalfd. */
void deferred_adopt(const struct thread *thread);

/* ---- delivery.c ---- */

void delivery_handler(int signal, siginfo_t *info, void *context);
/* A fault at `cpu.pc`, unless another signal is pending: then it gives false, and will recur. */
bool delivery_raise(struct thread *thread, int signal, int code, uint64_t address);
/* The same for the SIGSYS that takes the place of the system call at `cpu.pc`. */
bool delivery_refuse_syscall(struct thread *thread, int code, int detail);
void delivery_deliver(struct thread *thread);
void delivery_return(struct thread *thread);

/* ---- syscalls.c ---- */

void syscalls_handle(struct thread *thread);
/* The result of a call that has left nothing to do to the registers. */
#define SYSCALL_DONE (-513L)
long syscalls_perform(struct thread *thread, struct syscall *call);

/* ---- input_path.c and input_watch.c ---- */

void input_path_redirect(struct syscall *call);
void input_watch_note(const struct syscall *call);
/* True if the call touches the input; the run then ends instead. */
bool input_watch_stops(struct thread *thread, const struct syscall *call);

/* ---- probes.c ---- */

void probes_run(struct thread *thread, uint32_t index);
/* For a trap at `cpu.pc`, which may be the target's own. */
void probes_handle_breakpoint(struct thread *thread);
/* In the signal handler of a thread that the agent does not know. False if the trap is no probe. */
bool probes_pass_breakpoint(ucontext_t *context, uint64_t pc);
/* A run is about to start just behind the probes of the entry point. */
void probes_begin_run(struct thread *thread);

/* ---- server.c and worker.c ---- */

/* Returns in a process that is to do a run. */
void server_reach_entry(struct thread *thread);
/* The C library keeps a copy of the thread id, which a raw fork and a snapshot both make wrong. */
void server_set_library_tid(const struct thread *thread);
/* Notes the state that runs start in. */
void worker_prepare(struct thread *thread);
void worker_start(struct thread *thread, enum reset_way reset);
/* Ends the run. Returns only if the state is now that of the start of the next. */
void worker_end_run(struct thread *thread, int status, bool by_exit);
/* Whether control has come back from the looped function. */
bool worker_loop_returned(const struct thread *thread);
bool worker_watches(uint64_t pc);
void worker_call_done(struct thread *thread);

/* ---- heap.c: the heap checker. These do nothing without one. ---- */

void heap_adopt(void);
void heap_reach_entry(void);
/* Before a snapshot's pages go back. Gives what heap_restored() needs afterwards. */
uint64_t heap_undo(void);
void heap_restored(uint64_t used_end);
/* Whether the thread is now set to copy the input into a checked block, which the call gives. */
bool heap_begin_copy(struct thread *thread, const void *bytes, uint64_t size);
/* Whether the thread is now set to run the checks that end a run. False once it has. */
bool heap_begin_check(struct thread *thread);
/* For a call that has returned: whether it was those checks. If so, the run has been ended. */
bool heap_check_done(struct thread *thread);
/* An inline check has failed. */
void heap_bad_access(struct thread *thread);

/* ---- clock.c: the same time of day and random bytes in every run ---- */

void clock_begin_run(void);
long clock_perform(struct syscall *call);

/* ---- limits.c ---- */

/* getrlimit, setrlimit or prlimit64. */
long limits_perform(const struct syscall *call);
/* Comes before the agent maps so much more. */
void limits_make_room(size_t size);

/* ---- snapshot.c and its journal ---- */

extern struct process_description entry_description;

/* In the forkserver: what is the same for all its workers. */
void snapshot_prepare(struct thread *thread);
/* In a worker: from here on, changes are recorded. */
void snapshot_begin(void);
/* The run has done what cannot be undone. */
void snapshot_spoil(enum retire_reason reason, long detail);
/* True if the call is answered already, with `*result`. */
bool snapshot_before_syscall(const struct syscall *call, long *result);
void snapshot_after_syscall(const struct syscall *call, long result);
/* False if the process has to end instead. */
bool snapshot_restore(struct thread *thread);
/* Whether standard output or error is still the file that hwcov gave the program. */
bool snapshot_is_inherited(int fd);
/* Workers share offsets with the forkserver, so every kind of reset needs this. */
void snapshot_rewind_files(void);
