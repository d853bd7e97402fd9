/* Calls from the agent into the target, and the list of threads. */
#include <pthread.h>

#include "tests/agent/host.h"

TestSuite(calls, .init = host_init);

static _Alignas(16) uint8_t stack[256];
static uint64_t results[2];
static unsigned result_count;

static void note_result(UNUSED struct thread *thread, uint64_t result)
{
    results[result_count++] = result;
}

static void call_again(struct thread *thread, uint64_t result)
{
    note_result(thread, result);
    thread_call(thread, 0x2000, (uint64_t)stack + sizeof stack, note_result);
}

static void finish(struct thread *thread, long result)
{
    cpu_finish_syscall(&thread->head.cpu, result); /* which sets the register of results */
    thread_call_done(thread);
}

Test(calls, a_function_starts_as_the_abi_demands_and_returns_to_the_agent)
{
    for (uint64_t top = (uint64_t)stack + 128; top < (uint64_t)stack + 144; top++) {
        host_thread.head.next = 1;
        thread_call(&host_thread, 0x1000, top, note_result);
        uint64_t sp = *cpu_sp(&host_thread.head.cpu), return_pc, return_sp;
        cpu_return_point(&host_thread.head.cpu, &return_pc, &return_sp);
        cr_assert(host_thread.head.cpu.pc == 0x1000 && !host_thread.head.next);
        cr_assert_eq((sp + CPU_ENTRY_MISALIGNMENT) % 16, 0);
        cr_assert(return_pc == (uint64_t)machine_call_done && return_sp <= top);
    }
}

Test(calls, a_continuation_runs_once_and_may_call_again)
{
    thread_call(&host_thread, 0x1000, (uint64_t)stack + sizeof stack, call_again);
    finish(&host_thread, 7);
    cr_assert_eq(host_thread.head.cpu.pc, 0x2000);
    finish(&host_thread, 8);
    finish(&host_thread, 9);
    cr_assert(result_count == 2 && results[0] == 7 && results[1] == 8);
}

Test(calls, each_thread_has_its_own)
{
    static struct thread other;
    thread_call(&host_thread, 0x1000, (uint64_t)stack + 128, call_again);
    thread_call(&other, 0x3000, (uint64_t)stack + sizeof stack, note_result);
    finish(&other, 1);
    cr_assert(!other.continuation && host_thread.continuation == call_again);
    cr_assert(result_count == 1 && results[0] == 1);
}

static bool is_walking;

/* Gives NULL if the list has ever ended at that block. */
static void *walk_on_from(void *block)
{
    struct thread *thread = block;
    while (__atomic_load_n(&is_walking, __ATOMIC_RELAXED))
        if (!__atomic_load_n(&thread->next, __ATOMIC_RELAXED))
            return NULL;
    return block;
}

Test(threads, the_list_stays_whole_while_a_block_is_used_again, .init = host_init)
{
    static struct thread block;
    pthread_t walker;
    void *result;
    block.next = agent.threads;
    agent.threads = &block;
    is_walking = true;
    cr_assert_eq(pthread_create(&walker, NULL, walk_on_from, &block), 0);
    for (int i = 0; i < 200000; i++) {
        block.gone = true;
        thread_allocate();
    }
    __atomic_store_n(&is_walking, false, __ATOMIC_RELAXED);
    pthread_join(walker, &result);
    cr_assert_not_null(result);
}
