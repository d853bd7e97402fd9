/* Where instructions have no semantics, no run has marks. */
#include "agent/uninit/uninit.h"

void uninit_start_thread(UNUSED struct thread *thread)
{
}

void uninit_forget(UNUSED struct thread *thread, UNUSED struct range written)
{
}

void uninit_begin_syscall(UNUSED struct thread *thread, UNUSED const struct syscall *call)
{
}

void uninit_finish_syscall(UNUSED const struct syscall *call, UNUSED long result)
{
}
