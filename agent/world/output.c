/* Output that nobody reads costs no system call. */
#include "agent/world/world.h"

/* The most that the kernel moves in one call. */
#define LARGEST_TRANSFER 0x7ffff000

static bool ignore_piece(UNUSED void *context, UNUSED uint8_t *bytes, UNUSED size_t size)
{
    return true;
}

static long discard(UNUSED struct thread *thread, const struct syscall *call)
{
    return buffers_visit(call, LARGEST_TRANSFER, ignore_piece, NULL);
}

static long write_unless_muted(struct thread *thread, const struct syscall *call)
{
    return agent.is_muted ? discard(thread, call) : machine_syscall_interruptible(call);
}

const struct file_kind file_null = {.operations[FILE_WRITE] = discard};
/* The standard output and error that hwcov gave the program. */
const struct file_kind file_output = {.operations[FILE_WRITE] = write_unless_muted};
