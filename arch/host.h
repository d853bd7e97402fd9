/* What the supervisor needs of the host to steer a process that ptrace has stopped. */
#pragma once

#include <sys/types.h>

#include "arch/insn.h"
#include "host_cpu.h"

enum {
    HOST_STUB_CAPACITY = 16
};

struct host_code {
    uint8_t bytes[HOST_STUB_CAPACITY];
    size_t size;
};

/* A vDSO function, and the system call that does the same. */
struct host_vdso_function {
    const char *name;
    long number;
};

enum isa host_isa(void);
const char *host_name(void);
/* CPU_BREAKPOINT_SIZE bytes. */
const uint8_t *host_breakpoint(void);

/* All fail with errno set. The first also fails, with ENOEXEC, for a 32-bit process. */
bool host_get_registers(pid_t tid, struct cpu_state *cpu);
/* For a thread that was stopped anywhere: a system call that this has cut short is made again. */
bool host_get_restart_registers(pid_t tid, struct cpu_state *cpu);
bool host_set_registers(pid_t tid, const struct cpu_state *cpu);
void host_load_syscall(struct cpu_state *cpu, long number, const uint64_t arguments[6]);

/* Whether the CPU checks where indirect branches land in the mapping that holds `address`. */
bool host_is_guarded(pid_t pid, uint64_t address);

/* A system call instruction, then a breakpoint. */
struct host_code host_syscall_and_trap(void);
/* A whole function that makes the call with its own arguments. */
struct host_code host_syscall_function(long number);
/* Where its system call instruction is. */
size_t host_syscall_function_offset(void);
/* Those that tell the time of day or give random bytes. Ends with a NULL name. */
const struct host_vdso_function *host_vdso_functions(void);
