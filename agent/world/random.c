/* --clock fixed: every run gets the same random bytes, and no two threads or processes of a run
 * do. */
#include "agent/world/world.h"

uint64_t random_split(struct thread *thread)
{
    uint64_t state = ~thread->random.state + ++thread->random.splits;
    return random_next(&state);
}

void random_prepare(void)
{
    for (struct thread *thread = agent.threads; thread; thread = thread->next)
        thread->random_at_start = thread->random;
}

void random_begin_run(bool goes_on)
{
    for (struct thread *thread = agent.threads; thread && !goes_on; thread = thread->next) {
        thread->random = thread->random_at_start;
        thread->random.state += agent.channel->timeline.seed;
    }
}

static bool fill_random(void *state, uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t value = random_next(state);
        memcpy(bytes + done, &value, MIN(sizeof value, size - done));
    }
    return true;
}

/* The kernel checks the call, and the buffers by writing to them. */
long random_read(struct thread *thread, const struct syscall *call)
{
    long result = machine_syscall_interruptible(call);
    if (result > 0 && agent.boot->fixed_clock)
        buffers_visit(call, result, fill_random, &thread->random.state);
    return result;
}

const struct file_kind file_random = {.operations[FILE_READ] = random_read};
