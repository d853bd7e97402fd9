/* --clock fixed: every run gets the same random bytes, and no two threads or processes of a run
 * do. */
#include <sys/random.h>

#include "abi/own_calls.h"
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
    for (struct thread *thread = agent.threads; thread && !goes_on; thread = thread->next)
        thread->random = thread->random_at_start;
}

static bool fill_random(void *state, uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t value = random_next(state);
        memcpy(bytes + done, &value, MIN(sizeof value, size - done));
    }
    return true;
}

/* glibc asks so for malloc's key, and for mkstemp, which tries again if a name is taken. From
 * 2.41 it gives the same flag for the program's own requests, but those come through the vDSO. */
static bool is_for_c_library(const struct syscall *call)
{
    return call->number == SYS_getrandom && call->arguments[1] == sizeof(uint64_t) &&
           call->arguments[2] == GRND_NONBLOCK && !own_call_is_marked(call->arguments);
}

/* The kernel checks the call, and the buffers by writing to them. */
long random_read(struct thread *thread, const struct syscall *call)
{
    /* Real bytes from before the start point would be the same in every run after all. */
    if (agent.awaits_start && !agent.boot->fixed_random && !agent.boot->has_private_files &&
        !is_for_c_library(call))
        return SYSCALL_STARTS_RUNS;
    long result = machine_syscall_interruptible(call);
    if (result > 0 && agent.boot->fixed_random)
        buffers_visit(call, result, fill_random, &thread->random.state);
    return result;
}

const struct file_kind file_random = {.operations[FILE_READ] = random_read};
