/* int 0x80, whose calls have the numbers of i386, and the vsyscall page. */
#include <sys/syscall.h>

#include "arch/x86_64/agent/labels.h"

#define VSYSCALL_PAGE 0xffffffffff600000ULL

enum {
    VSYSCALL_SPACING = 0x400,
    /* As the processor reads them. */
    BYTES_OF_SYSCALL = 0x050f,
    BYTES_OF_INT_80 = 0x80cd,
};

/* The kernel's header gives these the same names as the native ones. */
enum {
    I386_EXIT = 1,
    I386_FORK = 2,
    I386_READ = 3,
    I386_EXECVE = 11,
    I386_GETPID = 20,
    I386_KILL = 37,
    I386_SIGNAL = 48,
    I386_GETPPID = 64,
    I386_SIGACTION = 67,
    I386_SSETMASK = 69,
    I386_SIGSUSPEND = 72,
    I386_MMAP = 90,
    I386_MUNMAP = 91,
    I386_SIGRETURN = 119,
    I386_CLONE = 120,
    I386_MPROTECT = 125,
    I386_SIGPROCMASK = 126,
    I386_MREMAP = 163,
    I386_RT_SIGRETURN = 173,
    I386_RT_SIGACTION = 174,
    I386_RT_SIGPROCMASK = 175,
    I386_RT_SIGSUSPEND = 179,
    I386_SIGALTSTACK = 186,
    I386_VFORK = 190,
    I386_MMAP2 = 192,
    I386_GETTID = 224,
    I386_EXIT_GROUP = 252,
    I386_TGKILL = 270,
    I386_SECCOMP = 354,
    I386_EXECVEAT = 358,
    I386_CLONE3 = 435,
};

enum syscall_instruction machine_syscall_at(uint64_t pc)
{
    uint16_t bytes = 0;
    machine_read_code(&bytes, pc, sizeof bytes);
    if (bytes == BYTES_OF_SYSCALL)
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
    case I386_EXIT:
        return renumber(call, SYS_exit);
    case I386_EXIT_GROUP:
        return renumber(call, SYS_exit_group);
    case I386_READ:
        return renumber(call, SYS_read);
    case I386_GETPID:
        return renumber(call, SYS_getpid);
    case I386_GETPPID:
        return renumber(call, SYS_getppid);
    case I386_GETTID:
        return renumber(call, SYS_gettid);
    case I386_KILL:
        return renumber(call, SYS_kill);
    case I386_TGKILL:
        return renumber(call, SYS_tgkill);
    case I386_FORK:
        return renumber(call, SYS_fork);
    case I386_RT_SIGPROCMASK:
        return renumber(call, SYS_rt_sigprocmask);
    case I386_EXECVE:
    case I386_EXECVEAT:
        return COMPAT_EXEC;
    case I386_MMAP:
    case I386_MMAP2:
    case I386_MUNMAP:
    case I386_MREMAP:
    case I386_MPROTECT:
        return COMPAT_MEMORY;
    case I386_VFORK:
    case I386_CLONE:
    case I386_CLONE3:
    case I386_SIGNAL:
    case I386_SIGACTION:
    case I386_RT_SIGACTION:
    case I386_SIGPROCMASK:
    case I386_SSETMASK:
    case I386_SIGSUSPEND:
    case I386_RT_SIGSUSPEND:
    case I386_SIGALTSTACK:
    case I386_SIGRETURN:
    case I386_RT_SIGRETURN:
    case I386_SECCOMP:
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
