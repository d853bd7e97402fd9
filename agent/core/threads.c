/* Each thread has one block of the agent's memory:
 *
 *     [signal stack] [struct thread ... the agent's stack] [its lane, from the channel]
 *
 * and in a 32-bit program the area for its system calls. */
#include <sys/mman.h>

#include "agent/core/core.h"

/* An odd size, by which the signal handler knows the stack for the agent's. */
#define SIGNAL_STACK_SIZE (SIGNAL_STACK_AREA - 208)

static size_t block_size(void)
{
    return SIGNAL_STACK_AREA + THREAD_LANE_OFFSET + agent.boot->lane_size +
           (AGENT_I386 ? COMPAT_AREA_SIZE : 0);
}

struct range thread_block(const struct thread *thread)
{
    uint64_t start = (uint64_t)thread - SIGNAL_STACK_AREA;
    return (struct range){start, start + block_size()};
}

struct range thread_compat_area(const struct thread *thread)
{
    return (struct range){(uint64_t)thread->lane + agent.boot->lane_size, thread_block(thread).end};
}

struct thread *thread_from_signal_stack(const stack_t *stack)
{
    return stack->ss_size == SIGNAL_STACK_SIZE
               ? (struct thread *)((char *)stack->ss_sp + SIGNAL_STACK_AREA)
               : NULL;
}

static struct thread *find_or_map(void)
{
    for (struct thread *thread = agent.threads; thread; thread = thread->next)
        if (__atomic_load_n(&thread->gone, __ATOMIC_ACQUIRE))
            return thread;
    char *block = agent_map(block_size());
    if (!block)
        return NULL;
    struct thread *thread = (struct thread *)(block + SIGNAL_STACK_AREA);
    thread->next = agent.threads;
    __atomic_store_n(&agent.threads, thread, __ATOMIC_RELEASE);
    return thread;
}

struct thread *thread_allocate(void)
{
    agent_lock();
    struct thread *thread = find_or_map();
    if (thread) {
        if (journal_is_recording() && thread->pid == agent.hosted_tid)
            thread_await_end(thread);
        memset(thread, 0, offsetof(struct thread, own_actions));
        thread->head.stack = (uint64_t)thread + THREAD_LANE_OFFSET;
        thread->head.lookups_left = LOOKUP_SAMPLE_PERIOD;
        thread->lane = (struct lane *)thread->head.stack;
    }
    agent_unlock();
    return thread;
}

bool thread_is_sibling(const struct thread *thread, const struct thread *other)
{
    return other != thread && !other->gone && !other->has_left && other->pid == thread->pid;
}

bool thread_has_siblings(const struct thread *thread)
{
    for (const struct thread *other = agent.threads; other; other = other->next)
        if (thread_is_sibling(thread, other))
            return true;
    return false;
}

/* Until it has the answer, the thread asks under its parent's ids. */
void thread_identify(struct thread *thread)
{
    int pid = (int)sys(getpid), tid = (int)sys(gettid);
    /* Only a parent in another namespace has no id. */
    agent.is_nested |= sys(getppid) == 0;
    if (agent.is_nested && !thread->outer_tid) {
        thread->outer_pid = thread->pid;
        thread->outer_tid = thread->tid;
    }
    thread->pid = pid;
    thread->tid = tid;
    if (!agent.is_nested)
        return;
    uint64_t witness = 0;
    sys(getrandom, &witness, sizeof witness);
    union answer answer =
        ASK(thread, REQUEST_LOCATE, .locate = {pid, tid, (uint64_t)&witness, witness}).answer;
    thread->outer_pid = answer.locate.pid;
    thread->outer_tid = answer.locate.tid;
}

void thread_start(struct thread *thread)
{
    thread_identify(thread);
    machine_adopt(&thread->head);
    stack_t stack = {.ss_sp = (void *)thread_block(thread).start, .ss_size = SIGNAL_STACK_SIZE};
    sys(sigaltstack, &stack);
    interception_start(thread);
}

_Noreturn void thread_exit(struct thread *thread, long status)
{
    agent.channel->threads_ran = true;
    thread->has_left = true;
    call_lock_release(thread);
    /* Other threads may be using this one's signal actions. */
    bool stays = thread->is_kept || thread->actions == thread->own_actions;
    machine_exit_thread(stays ? &(uint32_t){0} : &thread->gone, status);
}

void thread_await_end(struct thread *other)
{
    while (sys(tgkill, other->pid, other->tid, 0) == 0)
        sys(sched_yield);
    other->pid = 0;
}

void thread_restart_trace(struct thread *thread)
{
    thread->pt.started = thread->pt.tracing = false;
    thread->pt.transfers = 0;
}

void thread_restart_lane(struct thread *thread)
{
    thread->space = agent.space;
    thread_restart_trace(thread);
}

/* The agent keeps no descriptor of the channel. But mremap from a size of 0 maps the same file
 * again, as far as one likes. A 32-bit program has no room for all that lies before a late lane, so
 * there the way is made in strides. */
static long map_channel_part(void *place, size_t offset, size_t size)
{
    const size_t stride = AGENT_I386 ? 16 * MIB : SIZE_MAX;
    long at = (long)agent.channel;
    for (size_t done = 0, step; done < offset; done += step) {
        step = MIN(offset - done, stride);
        long whole = sys(mremap, at, 0, step + CHANNEL_UNIT, MREMAP_MAYMOVE);
        if (done)
            sys(munmap, at, CHANNEL_UNIT);
        if (sys_failed(whole))
            return whole;
        sys(munmap, whole, step);
        at = whole + (long)step;
    }
    return sys(mremap, at, CHANNEL_UNIT, size, MREMAP_MAYMOVE | MREMAP_FIXED, place);
}

void thread_map_lane(struct thread *thread, uint32_t index)
{
    bool is_mapped = thread->has_lane && thread->lane_index == index;
    thread->lane_index = index;
    thread->lane_owner = thread->outer_tid ?: thread->tid;
    thread->has_lane = true;
    thread_restart_lane(thread);
    size_t size = agent.boot->lane_size;
    if (!size || is_mapped)
        return;
    long result = map_channel_part(thread->lane, CHANNEL_LANES_OFFSET + index * size, size);
    if (sys_failed(result))
        link_fail(thread, FAILURE_MEMORY, -result);
}

void thread_attach(struct thread *thread)
{
    thread_map_lane(thread, ASK(thread, REQUEST_ATTACH, .attach = {thread->lane_owner}).lane);
}

void thread_call(struct thread *thread, uint64_t function, uint64_t sp, call_continuation then)
{
    cpu_call(&thread->head.cpu, function, sp, (uint64_t)machine_call_done);
    thread->head.next = 0;
    thread->paused = true;
    thread->continuation = then;
}

void thread_call_done(struct thread *thread)
{
    call_continuation then = thread->continuation;
    thread->continuation = NULL;
    if (then)
        then(thread, cpu_result(&thread->head.cpu));
}
