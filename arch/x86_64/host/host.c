#include "arch/host.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "arch/x86_64/codegen/emit.h"

#define AT(name) offsetof(struct user_regs_struct, name)

static const uint8_t register_offsets[X86_REGISTER_COUNT] = {
    AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp), AT(rbp), AT(rsi), AT(rdi),
    AT(r8),  AT(r9),  AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15),
};

enum isa host_isa(void)
{
    return ISA_X86_64;
}

const char *host_name(void)
{
    return "x86-64";
}

const uint8_t *host_breakpoint(void)
{
    static const uint8_t int3 = 0xcc;
    return &int3;
}

static unsigned long long *register_in(struct user_regs_struct *registers, unsigned index)
{
    return (unsigned long long *)((char *)registers + register_offsets[index]);
}

static bool read_registers(pid_t tid, struct user_regs_struct *registers)
{
    struct iovec io = {registers, sizeof *registers};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &io) < 0)
        return false;
    errno = ENOEXEC;
    return io.iov_len == sizeof *registers;
}

bool host_get_registers(pid_t tid, struct cpu_state *cpu)
{
    struct user_regs_struct registers;
    if (!read_registers(tid, &registers))
        return false;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        cpu->registers[i] = *register_in(&registers, i);
    cpu->flags = registers.eflags;
    cpu->pc = registers.rip;
    return true;
}

bool host_get_restart_registers(pid_t tid, struct cpu_state *cpu)
{
    /* ERESTARTSYS to ERESTART_RESTARTBLOCK, which only a tracer sees. */
    const long first_restart = 512, last_restart = 516;
    struct user_regs_struct registers;
    if (!read_registers(tid, &registers) || !host_get_registers(tid, cpu))
        return false;
    long error = -(long)registers.rax;
    if ((long)registers.orig_rax >= 0 &&
        (error == EINTR || (error >= first_restart && error <= last_restart))) {
        cpu->registers[X86_RAX] = registers.orig_rax;
        cpu->pc -= CPU_SYSCALL_SIZE;
    }
    return true;
}

bool host_set_registers(pid_t tid, const struct cpu_state *cpu)
{
    struct user_regs_struct registers;
    if (!read_registers(tid, &registers))
        return false;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        *register_in(&registers, i) = cpu->registers[i];
    registers.eflags = cpu->flags;
    registers.rip = cpu->pc;
    return ptrace(PTRACE_SETREGS, tid, NULL, &registers) == 0;
}

void host_load_syscall(struct cpu_state *cpu, long number, const uint64_t arguments[6])
{
    static const uint8_t order[] = {X86_RDI, X86_RSI, X86_RDX, X86_R10, X86_R8, X86_R9};
    cpu->registers[X86_RAX] = number;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        cpu->registers[order[i]] = arguments[i];
}

/* Linux does not turn indirect branch tracking on for programs. */
bool host_is_guarded(UNUSED pid_t pid, UNUSED uint64_t address)
{
    return false;
}

struct host_code host_syscall_and_trap(void)
{
    struct host_code code = {0};
    struct emitter out = {.cursor = code.bytes, .end = code.bytes + sizeof code.bytes};
    emit_syscall(&out);
    emit_bytes(&out, host_breakpoint(), CPU_BREAKPOINT_SIZE);
    code.size = out.address;
    return code;
}

struct host_code host_syscall_function(long number)
{
    struct host_code code = {0};
    struct emitter out = {.cursor = code.bytes, .end = code.bytes + sizeof code.bytes};
    emit_constant(&out, X86_RAX, number);
    emit_syscall(&out);
    emit_ret(&out, 0);
    code.size = out.address;
    return code;
}

size_t host_syscall_function_offset(void)
{
    const size_t return_size = 1;
    return host_syscall_function(SYS_time).size - return_size - CPU_SYSCALL_SIZE;
}

const struct host_vdso_function *host_vdso_functions(void)
{
    static const struct host_vdso_function functions[] = {
        {"__vdso_clock_gettime", SYS_clock_gettime},
        {"__vdso_gettimeofday", SYS_gettimeofday},
        {"__vdso_time", SYS_time},
        {"__vdso_getrandom", SYS_getrandom},
        {0},
    };
    return functions;
}
