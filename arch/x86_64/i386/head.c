/* In 32-bit programs, fs leads to the thread's head. */
#include <asm/ldt.h>

#include "arch/x86_64/agent/labels.h"
#include "arch/x86_64/i386/numbers.h"
#include "arch/x86_64/segments.h"

enum {
    LARGEST_LIMIT = 0xfffff,
};

void thread_register_set(struct thread_head *head)
{
    struct user_desc descriptor = {HEAD_DESCRIPTOR, (uintptr_t)head, LARGEST_LIMIT, .seg_32bit = 1,
                                   .limit_in_pages = 1};
    struct syscall call = {I386_set_thread_area, {(uint64_t)&descriptor, [5] = OWN_CALL_ARGUMENT}};
    machine_compat_syscall_now(&call, NULL);
    __asm__ volatile("mov %0, %%fs" : : "r"(SEGMENT_HEAD) : "memory");
}
