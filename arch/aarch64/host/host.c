#include "arch/host.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "arch/aarch64/host/encode.h"

_Static_assert(sizeof(struct cpu_state) == sizeof(struct user_regs_struct), "one layout");

enum isa host_isa(void)
{
    return ISA_A64;
}

bool host_runs(enum isa isa)
{
    return isa == ISA_A64;
}

const char *host_name(void)
{
    return "AArch64";
}

const uint8_t *host_breakpoint(void)
{
    static const uint32_t brk = A64_BRK;
    return (const uint8_t *)&brk;
}

bool host_get_registers(pid_t tid, struct cpu_state *cpu)
{
    struct iovec io = {cpu, sizeof *cpu};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &io) < 0)
        return false;
    cpu->flags &= ~A64_BRANCH_TYPE;
    errno = ENOEXEC;
    return io.iov_len == sizeof *cpu;
}

/* The kernel has stepped back already. Where it gives EINTR instead, the first argument is lost. */
bool host_get_restart_registers(pid_t tid, struct cpu_state *cpu)
{
    return host_get_registers(tid, cpu);
}

bool host_set_registers(pid_t tid, const struct cpu_state *cpu)
{
    struct iovec io = {(void *)cpu, sizeof *cpu};
    return ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &io) == 0;
}

enum isa host_get_mode(UNUSED pid_t tid)
{
    return ISA_A64;
}

bool host_set_mode(UNUSED pid_t tid, enum isa isa)
{
    return isa == ISA_A64;
}

void host_load_syscall(struct cpu_state *cpu, long number, const uint64_t arguments[6])
{
    cpu->registers[A64_SYSCALL_NUMBER] = number;
    memcpy(cpu->registers, arguments, 6 * sizeof *arguments);
}

/* Only smaps shows PROT_BTI. */
bool host_is_guarded(pid_t pid, uint64_t address)
{
    char name[64], *line = NULL, *end;
    size_t capacity = 0;
    bool is_there = false, is_guarded = false;
    snprintf(name, sizeof name, "/proc/%d/smaps", pid);
    FILE *file = getauxval(AT_HWCAP2) & HWCAP2_BTI ? fopen(name, "re") : NULL;
    if (!file)
        return false;
    while (getline(&line, &capacity, file) > 0) {
        uint64_t start = strtoull(line, &end, 16);
        if (*end == '-')
            is_there = start <= address && address < strtoull(end + 1, NULL, 16);
        if (is_there && strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0) {
            is_guarded = strstr(line, " bt ");
            break;
        }
    }
    free(line);
    fclose(file);
    return is_guarded;
}

long host_path_call(uint32_t audit_arch, long number)
{
    return audit_arch == CPU_AUDIT_ARCH ? number : -1;
}

bool host_set_call_argument(pid_t tid, UNUSED uint32_t audit_arch, unsigned index, uint64_t value)
{
    struct cpu_state cpu;
    if (!host_get_registers(tid, &cpu))
        return false;
    cpu.registers[index] = value;
    return host_set_registers(tid, &cpu);
}

bool host_set_call_result(pid_t tid, int64_t result)
{
    return host_set_call_argument(tid, CPU_AUDIT_ARCH, 0, result);
}

static struct host_code code_of(const uint32_t *words, size_t size)
{
    struct host_code code = {.size = size};
    memcpy(code.bytes, words, size);
    return code;
}

struct host_code host_syscall_and_trap(void)
{
    const uint32_t words[] = {A64_SVC, A64_BRK};
    return code_of(words, sizeof words);
}

struct host_code host_prepare_syscall(UNUSED enum isa isa, struct cpu_state *cpu, long number,
                                      const uint64_t arguments[6])
{
    host_load_syscall(cpu, number, arguments);
    return host_syscall_and_trap();
}

/* There is no such function here. */
void host_simplify_kernel_entry(UNUSED struct host_code *code)
{
}

size_t host_move_signal_return(UNUSED struct host_code *code)
{
    return 0;
}

struct host_call_code host_kernel_entry(UNUSED enum isa isa)
{
    return (struct host_call_code){0};
}

struct host_call_code host_syscall_function(UNUSED enum isa isa, long number)
{
    const uint32_t words[] = {A64_BTI_C, a64_move_part(A64_SYSCALL_NUMBER, number, 0, false),
                              A64_SVC, A64_RET};
    return (struct host_call_code){code_of(words, sizeof words), sizeof *words, 2 * sizeof *words};
}

const struct host_vdso_function *host_vdso_functions(UNUSED enum isa isa)
{
    static const struct host_vdso_function functions[] = {
        {"__kernel_clock_gettime", SYS_clock_gettime},
        {"__kernel_gettimeofday", SYS_gettimeofday},
        {"__kernel_getrandom", SYS_getrandom},
        {0},
    };
    return functions;
}

struct host_call host_identify_call(UNUSED uint32_t audit_arch, long number)
{
    return (struct host_call){number, sizeof(uint64_t), sizeof(uint64_t)};
}
