/* In 64-bit programs, fs leads to the program's thread-local data and gs to the thread's head. */
#include <asm/prctl.h>
#include <sys/syscall.h>

#include "arch/x86_64/agent/labels.h"

enum {
    THREAD_RECORD_SIZE = 0x300
};

static long arch_prctl(int code, uint64_t value)
{
    return machine_syscall(SYS_arch_prctl, code, value, 0, 0, 0, OWN_CALL_ARGUMENT);
}

void thread_register_set(struct thread_head *head)
{
    arch_prctl(ARCH_SET_GS, (uint64_t)head);
}

bool machine_syscall_needs_thread_register(const struct syscall *call)
{
    return call->number == SYS_arch_prctl && call->arguments[0] == ARCH_SET_GS;
}

uint64_t machine_tls(void)
{
    uint64_t tls = 0;
    arch_prctl(ARCH_GET_FS, (uint64_t)&tls);
    return tls;
}

void machine_set_tls(uint64_t tls)
{
    arch_prctl(ARCH_SET_FS, tls);
    machine_head()->labels.tls = tls;
}

struct range machine_thread_record(void)
{
    uint64_t tls = machine_tls();
    return (struct range){tls, tls ? tls + THREAD_RECORD_SIZE : 0};
}
