/* A 64-bit program's int 0x80, whose calls have the numbers of i386, and the vsyscall page. */
#include "arch/x86_64/agent/labels.h"
#include "arch/x86_64/i386/numbers.h"

#define VSYSCALL_PAGE 0xffffffffff600000ULL

enum {
    VSYSCALL_SPACING = 0x400,
    /* As the processor reads them. */
    BYTES_OF_SYSCALL = 0x050f,
    BYTES_OF_INT_80 = 0x80cd,
};

enum syscall_instruction machine_syscall_at(uint64_t pc)
{
    uint16_t bytes = 0;
    machine_read_code(&bytes, pc, sizeof bytes);
    if (bytes == (AGENT_I386 ? BYTES_OF_INT_80 : BYTES_OF_SYSCALL))
        return SYSCALL_NATIVE;
    return bytes == BYTES_OF_INT_80 ? SYSCALL_COMPAT : SYSCALL_NONE;
}

static enum compat_kind renumber(struct syscall *call, long number)
{
    call->number = number;
    return COMPAT_RENUMBERED;
}

enum compat_kind machine_compat_read(const struct cpu_state *cpu, struct syscall *call)
{
    static const uint8_t order[] = {X86_RBX, X86_RCX, X86_RDX, X86_RSI, X86_RDI, X86_RBP};
    call->number = cpu_syscall_number(cpu);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        call->arguments[i] = (uint32_t)cpu->registers[order[i]];
    switch (call->number) {
    case I386_exit:
        return renumber(call, SYS_exit);
    case I386_exit_group:
        return renumber(call, SYS_exit_group);
    case I386_read:
        return renumber(call, SYS_read);
    case I386_getpid:
        return renumber(call, SYS_getpid);
    case I386_getppid:
        return renumber(call, SYS_getppid);
    case I386_gettid:
        return renumber(call, SYS_gettid);
    case I386_kill:
        return renumber(call, SYS_kill);
    case I386_tgkill:
        return renumber(call, SYS_tgkill);
    case I386_fork:
        return renumber(call, SYS_fork);
    case I386_rt_sigprocmask:
        return renumber(call, SYS_rt_sigprocmask);
    case I386_execve:
    case I386_execveat:
        return COMPAT_EXEC;
    case I386_mmap:
    case I386_mmap2:
    case I386_munmap:
    case I386_mremap:
    case I386_mprotect:
        return COMPAT_MEMORY;
    case I386_vfork:
    case I386_clone:
    case I386_clone3:
    case I386_signal:
    case I386_sigaction:
    case I386_rt_sigaction:
    case I386_sigprocmask:
    case I386_ssetmask:
    case I386_sigsuspend:
    case I386_rt_sigsuspend:
    case I386_sigaltstack:
    case I386_sigreturn:
    case I386_rt_sigreturn:
    case I386_seccomp:
        return COMPAT_UNSUPPORTED;
    default:
        return COMPAT_PLAIN;
    }
}

void machine_compat_finish(struct cpu_state *cpu, long result)
{
    cpu->pc += CPU_SYSCALL_SIZE;
    cpu->registers[X86_RAX] = result;
}

long machine_vsyscall_number(uint64_t pc)
{
    static const short numbers[] = {SYS_gettimeofday, SYS_time, SYS_getcpu};
    uint64_t index = (pc - VSYSCALL_PAGE) / VSYSCALL_SPACING;
    return index < COUNT_OF(numbers) && pc % VSYSCALL_SPACING == 0 ? numbers[index] : -1;
}

bool machine_vsyscall_return(struct cpu_state *cpu, long result)
{
    if (!machine_copy(&cpu->pc, (void *)cpu->registers[X86_RSP], sizeof cpu->pc))
        return false;
    cpu->registers[X86_RSP] += sizeof cpu->pc;
    cpu->registers[X86_RAX] = result;
    return true;
}
