/* A 64-bit program has one way into the kernel here. */
#include <errno.h>

#include "arch/machine.h"

enum syscall_instruction machine_syscall_at(uint64_t pc)
{
    const uint32_t svc = 0xd4000001, immediate = 0xffff << 5;
    uint32_t word = 0;
    machine_copy(&word, (void *)pc, sizeof word);
    return (word & ~immediate) == svc ? SYSCALL_NATIVE : SYSCALL_NONE;
}

enum compat_kind machine_compat_read(const struct cpu_state *cpu, struct syscall *call)
{
    call->number = cpu_syscall_number(cpu);
    return COMPAT_UNSUPPORTED;
}

long machine_compat_syscall(UNUSED const struct syscall *call)
{
    return -ENOSYS;
}

void machine_compat_finish(struct cpu_state *cpu, long result)
{
    cpu_finish_syscall(cpu, result);
}

long machine_vsyscall_number(UNUSED uint64_t pc)
{
    return -1;
}

bool machine_vsyscall_return(UNUSED struct cpu_state *cpu, UNUSED long result)
{
    return false;
}
