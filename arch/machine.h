/* What the agent needs of the machine that it runs on. Each architecture's agent/ folder has it. */
#pragma once

#include <signal.h>

#include "abi/operand.h"
#include "abi/own_calls.h"
#include "arch/thread_head.h"

/* The result of a system call that did not begin, because a signal waits for delivery. */
#define SYSCALL_RESTART (-512L)

enum {
    SYSCALL_ARGUMENTS = 6
};

struct syscall {
    long number;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    const struct syscall_row *row; /* of a call that the target makes */
    int compat_number;             /* the kernel gets this 32-bit call in its place; or 0 */
};

struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

#define KERNEL_SA_RESTORER 0x04000000

struct vector_state {
    _Alignas(64) uint8_t bytes[CPU_VECTOR_STATE_SIZE];
};

/* What the kernel says of a fault beyond siginfo. */
struct fault_details {
    uint64_t trap, error, address;
};

/* A signal as the target's handler is to see it. */
struct signal_frame {
    const siginfo_t *info;
    struct fault_details fault;
    uint64_t mask; /* to go back to */
    stack_t alternate_stack;
    const struct signal_returns *returns;
};

/* ---- The agent defines these. ---- */

struct thread;
_Noreturn void agent_dispatch(struct thread_head *head, enum exit_reason reason);
_Noreturn void agent_child_start(struct thread *thread);
/* Translated code has come to a site that may meet a label. Sets the head's `next`. */
void agent_follow(struct thread_head *head, const struct label_site *site);
/* The thread goes on one instruction at a time, until its pending signal can be delivered. */
void agent_begin_stepping(struct thread_head *head);
/* Around a call that the kernel does for the target. The second is due if the first gives a thread.
 */
struct thread *agent_call_begins(const struct syscall *call);
void agent_call_ends(struct thread *thread);
/* The thread whose signal stack this is, or NULL for one that the agent does not know. */
struct thread *thread_from_signal_stack(const stack_t *stack);

/* ---- System calls ---- */

long machine_syscall(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
                     uint64_t f);
/* The same, for native code of the target to call. The call is not trapped, and for signals, the
 * gate counts as the target's code. */
long machine_gate(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
                  uint64_t f);
bool machine_gate_holds(uint64_t pc);
/* Gives SYSCALL_RESTART if a signal is pending, or comes before the call takes effect. */
long machine_syscall_unless_pending(const struct syscall *call);

/* The same, and other threads may make their calls while this one waits. */
static inline long machine_syscall_interruptible(const struct syscall *call)
{
    struct thread *thread = agent_call_begins(call);
    long result = machine_syscall_unless_pending(call);
    if (thread)
        agent_call_ends(thread);
    return result;
}

/* A clone call with a stack of its own. The child goes to agent_child_start(). */
long machine_clone(const struct syscall *call, struct thread *child);
/* Sets `*gone` and ends the thread, using no stack. */
_Noreturn void machine_exit_thread(uint32_t *gone, long status);
/* Whether the call would take or show the register that leads to the thread's head. */
bool machine_syscall_needs_thread_register(const struct syscall *call);

/* ---- Older ways into the kernel, which only some machines have ---- */

enum syscall_instruction {
    SYSCALL_NONE,
    SYSCALL_NATIVE,
    SYSCALL_COMPAT, /* of the 32-bit ABI */
};

enum syscall_instruction machine_syscall_at(uint64_t pc);

enum compat_kind {
    COMPAT_PLAIN,
    COMPAT_MEMORY, /* may change mappings */
    COMPAT_EXEC,
    COMPAT_RENUMBERED, /* it has been made the native call that does the same */
    COMPAT_UNSUPPORTED,
};

enum compat_kind machine_compat_read(const struct cpu_state *cpu, struct syscall *call);
/* As machine_syscall_interruptible(). */
long machine_compat_syscall(const struct syscall *call);
void machine_compat_finish(struct cpu_state *cpu, long result);
/* The system call that the kernel makes of a jump to `pc`, or -1. */
long machine_vsyscall_number(uint64_t pc);
/* Returns from there. False if the stack faults. */
bool machine_vsyscall_return(struct cpu_state *cpu, long result);

/* ---- Entering and leaving ---- */

void machine_init(bool translates);
/* A signal handler inherits the program's wish that unaligned accesses fault. */
void machine_allow_unaligned(void);
/* Makes `head` this thread's. */
void machine_adopt(struct thread_head *head);
struct thread_head *machine_head(void);
/* Goes on at `next` with the state in the head, unless a signal is pending. */
_Noreturn void machine_resume(void);
/* Code to return to, which leads to EXIT_CALL_DONE. */
void machine_call_done(void);
void machine_signal_return(void);
/* Where the stub of a patched system call goes. */
uint64_t machine_patch_entrance(void);
/* A protection key under which code runs but cannot be read, except by the functions here that look
 * at instructions. Negative if there is none. */
long machine_allocate_key(void);
/* Whether the code at `pc` is a jump such as a patch has; or a breakpoint. */
bool machine_is_jump(uint64_t pc);
bool machine_is_breakpoint(uint64_t pc);

/* Whether the indirect branch that has come to `cpu.pc` may land there, in guarded code. */
bool machine_may_land(struct thread_head *head);

/* False if either side faults. */
bool machine_copy(void *into, const void *from, size_t size);
void machine_vectors_save(struct vector_state *state);
void machine_vectors_restore(const struct vector_state *state);
/* A count that costs no system call, and goes up about once a millisecond. */
uint64_t machine_coarse_time(void);
uint64_t machine_tls(void);
void machine_set_tls(uint64_t tls);
/* Where the C library keeps its record of the thread. */
struct range machine_thread_record(void);

/* ---- At a probe, with the target's vector registers still in place ---- */

/* What the terms of a memory operand add up to, before its modifier. */
static inline uint64_t cpu_operand_sum(const struct cpu_state *cpu, const struct operand *operand)
{
    uint64_t sum = operand->constant;
    if (operand->base != OPERAND_ABSENT)
        sum += operand->base == OPERAND_PC ? cpu->pc : cpu->registers[operand->base];
    if (operand->index != OPERAND_ABSENT)
        sum += cpu->registers[operand->index] << operand->shift;
    return sum;
}

/* Reads the low `size` bytes, up to 8 or for vectors and memory OPERAND_MAX_SIZE. False if memory
 * faults. */
bool machine_read_operand(const struct cpu_state *cpu, const struct operand *operand, void *value,
                          size_t size);
/* Whether the branch of a `struct decision` with this condition is about to be taken. */
bool machine_condition_holds(const struct cpu_state *cpu, uint32_t condition);

/* ---- In the agent's signal handler ---- */

uint64_t context_pc(const ucontext_t *context);
void context_set_pc(ucontext_t *context, uint64_t pc);
struct fault_details context_fault(const ucontext_t *context);
/* Copies the registers into the head, less what a point with these flags has borrowed. */
void context_capture(const ucontext_t *context, struct thread_head *head, uint32_t point_flags);
/* Makes the handler return into agent_dispatch(). */
void context_enter_agent(ucontext_t *context, const struct thread_head *head,
                         enum exit_reason reason);
/* Whether the signal has ended a wait in machine_syscall_interruptible(), or came just before. */
bool context_is_at_syscall(const ucontext_t *context);
/* In agent code: calls off a resume or a system call that has not taken effect. */
void context_cancel(ucontext_t *context, const struct thread_head *head);
/* In agent code: turns a fault in machine_copy() and its like into their failure. */
bool context_recover(ucontext_t *context);
void context_set_stepping(ucontext_t *context, bool stepping);
/* Without CPU_CAN_STEP, in translated code between points: does what the next instruction would. */
bool context_emulate(ucontext_t *context);
/* The address of the breakpoint that raised this SIGTRAP, or 0. */
uint64_t context_breakpoint(const ucontext_t *context, const siginfo_t *info);

/* Emitted code with no register to spare uses a breakpoint to reach its point's address. */
enum emitted_trap {
    EMITTED_TRAP_NONE,
    EMITTED_TRAP_JUMP,  /* and go on there */
    EMITTED_TRAP_VISIT, /* as if the breakpoint were there */
};

/* For a breakpoint at a point of emitted code. */
enum emitted_trap context_emitted_trap(const ucontext_t *context);

/* ---- The target's signal frames ---- */

/* Builds a frame below `top`, and sets `cpu` to enter the handler. False if the stack faults, or
 * the frame would start below `bottom`. */
bool machine_frame_push(struct cpu_state *cpu, const struct signal_frame *frame,
                        const struct kernel_sigaction *action, uint64_t top, uint64_t bottom);
/* What rt_sigreturn does to the registers. Fills the frame's mask, and its alternate stack if the
 * frame has one. */
bool machine_frame_pop(struct cpu_state *cpu, struct signal_frame *frame);

/* ---- The register block of QEMU mode's persistent hooks ---- */

size_t machine_hook_block_size(void);
void machine_hook_block_fill(void *block, const struct cpu_state *cpu,
                             const struct vector_state *vectors);
void machine_hook_block_apply(const void *block, struct cpu_state *cpu,
                              struct vector_state *vectors);
