/* What the supervisor needs of the host to steer a process that ptrace has stopped. */
#pragma once

#include <sys/types.h>

#include "arch/insn.h"
#include "host_cpu.h"

enum {
    HOST_STUB_CAPACITY = 24
};

struct host_code {
    uint8_t bytes[HOST_STUB_CAPACITY];
    size_t size;
};

/* Code with a system call, and the offsets of that and of the instruction before it. */
struct host_call_code {
    struct host_code code;
    size_t previous, call;
};

/* A vDSO function, and the system call that does the same. */
struct host_vdso_function {
    const char *name;
    long number;
};

/* A system call that the tracer has a part in. */
struct host_call {
    long number;                         /* of the host's own that does the same; or -1 */
    uint8_t seconds_size, fraction_size; /* the bytes that count in the fields of its times */
};

enum isa host_isa(void);
/* Whether this build has an agent for such programs. */
bool host_runs(enum isa isa);
const char *host_name(void);
/* CPU_BREAKPOINT_SIZE bytes. */
const uint8_t *host_breakpoint(void);

/* All fail with errno set. The first also fails, with ENOEXEC, for one that the host does not run.
 */
bool host_get_registers(pid_t tid, struct cpu_state *cpu);
/* For a thread that was stopped anywhere: a system call that this has cut short is made again. */
bool host_get_restart_registers(pid_t tid, struct cpu_state *cpu);
bool host_set_registers(pid_t tid, const struct cpu_state *cpu);
/* What a thread takes its code for. Setting registers leaves that as it is. */
enum isa host_get_mode(pid_t tid);
bool host_set_mode(pid_t tid, enum isa isa);
void host_load_syscall(struct cpu_state *cpu, long number, const uint64_t arguments[6]);

/* Whether the CPU checks where indirect branches land in the mapping that holds `address`. */
bool host_is_guarded(pid_t pid, uint64_t address);

/* For a thread that is stopped before or after a system call, of the convention `audit_arch`. The
 * first gives the host's own number for a call that names a file, which is then its like. */
long host_path_call(uint32_t audit_arch, long number);
bool host_set_call_argument(pid_t tid, uint32_t audit_arch, unsigned index, uint64_t value);
bool host_set_call_result(pid_t tid, int64_t result);

/* A system call instruction, then a breakpoint. */
struct host_code host_syscall_and_trap(void);
/* Loads one of the host's own system calls, for a thread of such a program that is in the host's
 * mode. Gives the code to make it by, of the same size as the above. */
struct host_code host_prepare_syscall(enum isa isa, struct cpu_state *cpu, long number,
                                      const uint64_t arguments[6]);
/* Changes the first bytes of the function at AT_SYSINFO, so that it enters the kernel by the one
 * instruction that the agent knows. */
void host_simplify_kernel_entry(struct host_code *code);
/* Moves the first bytes of the vDSO's code for the return from a signal handler, so that its system
 * call is trapped like any other. Gives how far. */
size_t host_move_signal_return(struct host_code *code);
/* What host_simplify_kernel_entry() writes. Empty where programs have no such function. */
struct host_call_code host_kernel_entry(enum isa isa);
/* A whole function that makes the call with its own arguments. */
struct host_call_code host_syscall_function(enum isa isa, long number);
/* Those that tell the time of day or give random bytes. Ends with a NULL name. */
const struct host_vdso_function *host_vdso_functions(enum isa isa);
/* For a call that ptrace has reported with this AUDIT_ARCH_ value. */
struct host_call host_identify_call(uint32_t audit_arch, long number);
