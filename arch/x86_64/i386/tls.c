/* A 32-bit program's thread-local data lies behind gs, which selects one of the descriptors that
 * set_thread_area() fills. The last of the three is the agent's (head.c). */
#include <asm/ldt.h>
#include <asm/prctl.h>

#include "arch/compat.h"
#include "arch/x86_64/i386/numbers.h"
#include "arch/x86_64/i386/segment.h"

enum {
    FIRST_DESCRIPTOR = HEAD_DESCRIPTOR - 2,
    THREAD_RECORD_SIZE = 0x200,
};

_Static_assert(sizeof(struct user_desc) == sizeof((struct compat_segments){0}.descriptors[0]),
               "arch/compat.h");

static void exchange_descriptor(int number, const void *descriptor)
{
    compat_syscall_now(
        &(struct syscall){compat_wide_number(number), {(uint64_t)descriptor}, NULL, number});
}

bool machine_syscall_needs_thread_register(const struct syscall *call)
{
    uint32_t entry = 0;
    return call->number == SYS_set_thread_area &&
           machine_copy(&entry, (void *)call->arguments[0], sizeof entry) &&
           entry == HEAD_DESCRIPTOR;
}

/* A C library fills the first descriptor just before it loads gs. */
uint64_t machine_tls(void)
{
    uint64_t base = 0;
    struct user_desc first = {FIRST_DESCRIPTOR};
    if (segment_gs())
        machine_syscall(SYS_arch_prctl, ARCH_GET_GS, (uint64_t)&base, 0, 0, 0, OWN_CALL_ARGUMENT);
    else
        exchange_descriptor(I386_get_thread_area, &first);
    return base | first.base_addr;
}

struct range machine_thread_record(void)
{
    uint64_t tls = machine_tls();
    return (struct range){tls, tls ? tls + THREAD_RECORD_SIZE : 0};
}

void compat_segments_save(struct compat_segments *segments)
{
    for (unsigned i = 0; i < COUNT_OF(segments->descriptors); i++) {
        segments->descriptors[i][0] = FIRST_DESCRIPTOR + i;
        exchange_descriptor(I386_get_thread_area, segments->descriptors[i]);
    }
    segments->selector = segment_gs();
}

/* What the kernel gives for a free descriptor frees it again. */
void compat_segments_restore(const struct compat_segments *segments)
{
    for (unsigned i = 0; i < COUNT_OF(segments->descriptors); i++)
        exchange_descriptor(I386_set_thread_area, segments->descriptors[i]);
    segment_load_gs(segments->selector);
    machine_head()->labels.tls = machine_tls();
}
