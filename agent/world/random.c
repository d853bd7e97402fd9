/* --clock fixed: every run gets the same random bytes. */
#include "agent/world/world.h"

static uint64_t random_state;

void random_begin_run(void)
{
    random_state = 0;
}

static bool fill_random(UNUSED void *context, uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t value = __atomic_add_fetch(&random_state, 0x9e3779b97f4a7c15ULL, __ATOMIC_RELAXED);
        value = (value ^ value >> 31) * 0xd6e8feb86659fd93ULL;
        value = (value ^ value >> 32) * 0xd6e8feb86659fd93ULL;
        value ^= value >> 32;
        memcpy(bytes + done, &value, MIN(sizeof value, size - done));
    }
    return true;
}

/* The kernel checks the call, and the buffers by writing to them. */
long random_read(UNUSED struct thread *thread, const struct syscall *call)
{
    long result = machine_syscall_interruptible(call);
    if (result > 0 && agent.boot->fixed_clock)
        buffers_visit(call, result, fill_random, NULL);
    return result;
}

const struct file_kind file_random = {.operations[FILE_READ] = random_read};
