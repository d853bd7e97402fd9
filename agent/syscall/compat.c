/* The older ways into the kernel that a 64-bit program still has. */
#include "agent/syscall/syscall.h"

static long perform(struct thread *thread, struct syscall *call, enum compat_kind kind)
{
    if (kind == COMPAT_UNSUPPORTED)
        link_fail(thread, FAILURE_COMPAT_SYSCALL, call->number);
    if (kind == COMPAT_RENUMBERED)
        return syscalls_perform(thread, call);
    if (kind == COMPAT_EXEC) {
        link_notice(thread, NOTICE_COMPAT_EXEC);
        signals_prepare_exec(thread, false);
    }
    long result = machine_compat_syscall(call);
    if (kind == COMPAT_EXEC)
        signals_prepare_exec(thread, true);
    if (kind == COMPAT_MEMORY)
        code_forget((struct range){0, UINT32_MAX});
    return result;
}

void compat_handle_syscall(struct thread *thread)
{
    thread->head.next = 0;
    if (thread->head.pending)
        return;
    /* Before the start point, this makes runs start at the entry point. */
    input_flush(thread);
    coverage_pause(thread, true);
    journal_invalidate(RETIRE_SYSCALL, -1);
    struct syscall call;
    long result = perform(thread, &call, machine_compat_read(&thread->head.cpu, &call));
    if (result != SYSCALL_RESTART && result != SYSCALL_DONE)
        machine_compat_finish(&thread->head.cpu, result);
}

bool compat_is_vsyscall(struct thread *thread)
{
    /* The kernel can be booted without the page. */
    static bool is_mapped;
    uint64_t pc = thread->head.cpu.pc;
    if (LIKELY(machine_vsyscall_number(pc) < 0))
        return false;
    if (!is_mapped)
        is_mapped = ASK(thread, REQUEST_RESOLVE, .resolve.address = pc).answer.resolve.access !=
                    CODE_UNMAPPED;
    return is_mapped;
}

bool compat_run_vsyscall(struct thread *thread)
{
    struct cpu_state *cpu = &thread->head.cpu;
    struct syscall call = {machine_vsyscall_number(cpu->pc),
                           {*cpu_argument(cpu, 0), *cpu_argument(cpu, 1)}};
    long result = syscalls_perform(thread, &call);
    if (result == SYSCALL_RESTART)
        return false;
    if (result != -EFAULT && machine_vsyscall_return(cpu, result))
        return true;
    delivery_raise(thread, SIGSEGV, SI_KERNEL, 0);
    return false;
}
