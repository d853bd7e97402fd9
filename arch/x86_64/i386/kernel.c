/* Which way a call takes into the kernel. int 0x80 is several times slower than a 64-bit call, so
 * it serves only where the kernel has to know that the program has 32 bits. */
#include <sys/mman.h>

#include "arch/x86_64/agent/labels.h"
#include "arch/x86_64/i386/calls.h"

/* 0 if the 64-bit call will do. That would look for room above 4 GiB, where the process can have no
 * memory; and it has a robust list of its own. */
static int compat_number_of(const struct syscall *call)
{
    uint64_t flags = call->arguments[3];
    switch (call->number) {
    case SYS_mmap:
        return flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) ? 0 : I386_mmap2;
    case SYS_mremap:
        return flags & MREMAP_FIXED ? 0 : I386_mremap;
    case SYS_get_robust_list:
        return I386_get_robust_list;
    case SYS_set_robust_list:
        return I386_set_robust_list;
    default:
        return call->compat_number;
    }
}

/* The agent has judged the call, so it gets the mark. The kernel ignores the upper halves. */
static struct syscall as_compat(const struct syscall *call)
{
    struct syscall narrow = *call;
    narrow.number = compat_number_of(call);
    if (call->number == SYS_mmap)
        narrow.arguments[5] >>= MMAP2_OFFSET_BITS;
    narrow.arguments[5] = OWN_CALL_ARGUMENT | (uint32_t)narrow.arguments[5];
    return narrow;
}

long machine_syscall_unless_pending(const struct syscall *call)
{
    if (!compat_number_of(call))
        return machine_wide_syscall(call);
    struct syscall narrow = as_compat(call);
    return machine_compat_syscall(&narrow);
}

long compat_syscall_now(const struct syscall *call)
{
    const uint64_t *a = call->arguments;
    if (!compat_number_of(call))
        return machine_syscall(call->number, a[0], a[1], a[2], a[3], a[4], a[5]);
    struct syscall narrow = as_compat(call);
    return machine_compat_syscall_now(&narrow, NULL);
}

long machine_clone(const struct syscall *call, struct thread *child)
{
    struct syscall narrow = as_compat(call);
    return narrow.number ? machine_compat_syscall_now(&narrow, child)
                         : machine_wide_clone(call, child);
}

long compat_set_action(int signal, const struct kernel_sigaction *action)
{
    _Alignas(8) uint8_t narrow[LARGEST_NARROW_LAYOUT];
    layout_narrow(LAYOUT_ACTION, narrow, action);
    return compat_syscall_now(&(struct syscall){SYS_rt_sigaction,
                                                {signal, (uint64_t)narrow, 0, sizeof action->mask},
                                                .compat_number = I386_rt_sigaction});
}
