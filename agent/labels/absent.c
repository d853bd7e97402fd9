/* Where instructions have no semantics, no run has labels. */
#include "agent/labels/labels.h"

void labels_start_thread(UNUSED struct thread *thread)
{
}

void labels_begin_run(void)
{
}

void labels_enter_handler(UNUSED struct thread *thread, UNUSED uint64_t sp, UNUSED uint64_t top)
{
}

void labels_leave_handler(UNUSED struct thread *thread)
{
}

void labels_finish_syscall(UNUSED struct thread *thread, UNUSED const struct syscall *call,
                           UNUSED long result, UNUSED int64_t offset, UNUSED uint64_t result_at)
{
}

void labels_receive_input(UNUSED uint64_t address, UNUSED uint64_t offset, UNUSED uint64_t size)
{
}

void labels_pass_input(UNUSED struct thread *thread, UNUSED const cpu_word *data,
                       UNUSED const cpu_word *size)
{
}
