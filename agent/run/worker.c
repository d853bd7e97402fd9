/* A worker does runs: one and then it ends, or many, with a snapshot or a loop between them. */
#include "agent/run/run.h"
#include "agent/uninit/uninit.h"

/* The state that every run starts in. */
static struct {
    struct cpu_state cpu;
    uint64_t next;
    uint32_t space;
    bool is_at_call;                        /* in native code, where going back to it might trap */
    uint64_t return_pc, return_sp;          /* of the looped function */
    uint64_t watched_pc;                    /* `return_pc`, if a turn ends there */
    uint8_t arguments[LOOP_STACK_CAPACITY]; /* on the stack, where the function may change them */
    struct vector_state vectors;
} start;

static enum reset_way way;
static uint64_t runs_done;
static int exit_status; /* while the heap checker has its last word */
static uint64_t hook_block;
static bool hook_takes_input;

uint64_t worker_watched_pc(void)
{
    return start.watched_pc;
}

bool worker_loop_returned(const struct thread *thread)
{
    struct cpu_state cpu = thread->head.cpu;
    return thread == agent.worker && cpu.pc == start.watched_pc && cpu.pc &&
           *cpu_sp(&cpu) == start.return_sp;
}

void worker_prepare(struct thread *thread)
{
    const struct block *block = agent_translates() && !thread->head.next
                                    ? code_block(thread, thread->head.cpu.pc, ENTRANCE_BODY)
                                    : NULL;
    if (block)
        thread->head.next = block->entrances[ENTRANCE_BODY];
    start.cpu = thread->head.cpu;
    start.next = thread->head.next;
    start.space = agent.space;
    start.is_at_call = !agent_translates() && agent.boot->start == START_AT_INPUT &&
                       interception_is_call_at(start.cpu.pc);
    machine_vectors_save(&start.vectors);
    timeline_prepare();
    cpu_time_prepare();
    random_prepare();
    if (agent.boot->loop.enabled) {
        cpu_return_point(&start.cpu, &start.return_pc, &start.return_sp);
        memcpy(start.arguments, (void *)start.return_sp, agent.boot->loop.stack_size);
    }
    if (!agent.boot->loop.enabled || agent.boot->loop.has_end)
        return;
    /* The return address stays on the stack, for unwinders. Instead, its code is watched. */
    start.watched_pc = start.return_pc;
    code_forget_address(start.return_pc);
    if (!agent_translates())
        ASK(thread, REQUEST_PLANT, .plant.address = start.return_pc);
}

static uint64_t input_size(void)
{
    return MIN(agent.channel->input_state.size, INPUT_CAPACITY);
}

static void load_start(struct thread *thread)
{
    thread->head.cpu = start.cpu;
    thread->head.next = start.next;
    thread->paused = true;
    machine_vectors_restore(&start.vectors);
    if (start.return_pc)
        cpu_set_return_address(&thread->head.cpu, start.return_pc);
}

typedef int wide_hook(uint64_t registers, uint64_t guest_base, uint64_t input, uint32_t size);

/* A hook is the user's code, so it runs as the target's does, on the target's stack. But one that
 * was built for QEMU mode is 64-bit code whatever the program is, and then runs here. */
static void call_hook(struct thread *thread, uint64_t function, call_continuation then)
{
    struct cpu_state *cpu = &thread->head.cpu;
    hook_block = ALIGN_DOWN(*cpu_sp(cpu) - CPU_RED_ZONE - machine_hook_block_size(), 64);
    machine_hook_block_fill((void *)hook_block, cpu, &start.vectors);
    uninit_forget(thread, (struct range){hook_block, hook_block + machine_hook_block_size()});
    bool has_input = hook_takes_input && agent.boot->loop.takes_input;
    uint64_t input = has_input ? (uint64_t)agent.channel->input : 0;
    uint64_t size = has_input ? input_size() : 0;
    if (agent.boot->loop.is_hook_wide) {
        then(thread, ((wide_hook *)function)(hook_block, 0, input, size));
        return;
    }
    thread_call(thread, function, hook_block, then);
    /* The guest's base is 0, and has 64 bits. */
    const unsigned after_base = 1 + sizeof(uint64_t) / CPU_WORD_SIZE;
    *cpu_argument(cpu, 0) = hook_block;
    *cpu_argument(cpu, 1) = *cpu_argument(cpu, after_base - 1) = 0;
    *cpu_argument(cpu, after_base) = input;
    *cpu_argument(cpu, after_base + 1) = size;
    if (has_input)
        labels_pass_input(thread, cpu_argument(cpu, after_base), cpu_argument(cpu, after_base + 1));
}

/* A turn of the loop may begin with calls in the target: the hook's set-up, the heap checker's copy
 * of the input, and the hook. The last is first here, as each goes on to the next. */
static void after_hook(struct thread *thread, UNUSED uint64_t result)
{
    struct vector_state vectors = start.vectors;
    load_start(thread);
    machine_hook_block_apply((void *)hook_block, &thread->head.cpu, &vectors);
    machine_vectors_restore(&vectors);
    if (thread->head.cpu.pc != start.cpu.pc)
        thread->head.next = 0;
    locations_begin_run(thread);
}

static bool passes_arguments(void)
{
    return agent.boot->loop.data_argument && agent.boot->loop.takes_input;
}

/* `number` is from 1. */
static cpu_word *looped_argument(struct cpu_state *cpu, unsigned number)
{
    const struct loop_options *loop = &agent.boot->loop;
    return number <= loop->register_count ? (cpu_word *)&cpu->registers[loop->registers[number - 1]]
                                          : cpu_argument(cpu, number - 1 - loop->register_count);
}

static void pass_buffer(struct thread *thread, uint64_t buffer)
{
    const struct loop_options *loop = &agent.boot->loop;
    struct cpu_state *cpu = &thread->head.cpu;
    if (passes_arguments()) {
        cpu_word *data = looped_argument(cpu, loop->data_argument);
        cpu_word *size = looped_argument(cpu, loop->size_argument);
        *data = buffer;
        *size = input_size();
        labels_pass_input(thread, data, size);
    }
    if (loop->hook)
        call_hook(thread, loop->hook, after_hook);
    else
        locations_begin_run(thread);
}

static void after_copy(struct thread *thread, uint64_t copy)
{
    load_start(thread);
    pass_buffer(thread, copy ?: (uint64_t)agent.channel->input);
}

static void pass_input(struct thread *thread)
{
    if (passes_arguments() && agent.heap)
        heap_copy_input(thread, agent.channel->input, input_size(), after_copy);
    else
        pass_buffer(thread, (uint64_t)agent.channel->input);
}

static void after_hook_init(struct thread *thread, uint64_t result)
{
    hook_takes_input = (int)result != 0;
    load_start(thread);
    pass_input(thread);
}

static _Noreturn void exit_process(int status)
{
    for (;;)
        sys(exit_group, status);
}

static enum exit_reason make_first_call(UNUSED struct thread *thread)
{
    return EXIT_SYSCALL;
}

static void begin_run(struct thread *thread, bool follows_one, int status)
{
    union answer answer =
        ASK(thread, REQUEST_READY, .ready = {follows_one, (status & 0xff) << 8}).answer;
    uint64_t number = answer.ready.run;
    agent.is_muted = answer.ready.is_muted;
    if (!number)
        exit_process(0);
    agent.channel->run_taken = number;
    thread_restart_lane(thread);
    labels_begin_run();
    uninit_forget(thread, (struct range){0});
    bool goes_on = follows_one && way == RESET_BY_LOOP;
    timeline_begin_run(goes_on);
    cpu_time_begin_run(!follows_one, goes_on);
    random_begin_run(goes_on);
    if (!goes_on) {
        objects_renew(thread, !follows_one);
        shared_memory_restore();
    }
    deferred_restore(thread);
    descriptor_journal_rewind();
    input_begin_run(thread, way == RESET_BY_LOOP && runs_done);
    output_begin_run();
    network_begin_run(thread);
    threads_begin_run(thread);
    thread->paused = true;
    if (start.is_at_call)
        thread->order = make_first_call;
    /* A snapshot takes back what the hook set up, too. */
    if (agent.boot->loop.hook_init && (!runs_done || way == RESET_BY_SNAPSHOT))
        call_hook(thread, agent.boot->loop.hook_init, after_hook_init);
    else
        pass_input(thread);
}

void worker_start(struct thread *thread, enum reset_way reset)
{
    agent.worker = thread;
    agent.in_run = true;
    way = reset;
    journal_memory_start_worker();
    if (way == RESET_BY_SNAPSHOT)
        snapshot_begin();
    begin_run(thread, false, 0);
}

static bool retire(enum retire_reason reason)
{
    agent.channel->retire_reason = reason;
    return false;
}

static bool reset(struct thread *thread, bool by_exit)
{
    if (++runs_done == agent.boot->loop.count)
        return retire(RETIRE_ROUTINE);
    if (way == RESET_BY_LOOP)
        return !by_exit || retire(RETIRE_LEFT_LOOP);
    if (!snapshot_restore(thread))
        return false;
    agent.space = start.space;
    return true;
}

static void end_run(struct thread *thread, int status, bool by_exit);

static enum exit_reason take_over_end(struct thread *thread)
{
    end_run(thread, threads_take_over(thread), true);
    return EXIT_RESUME;
}

/* False if the thread has to park instead, as the run ends in another. */
static bool stop_threads(struct thread *thread, int status)
{
    if (way == RESET_BY_LOOP)
        return thread != agent.worker || threads_end_turn(thread);
    return !journal_is_recording() || threads_end_run(thread, status, take_over_end);
}

static void end_run(struct thread *thread, int status, bool by_exit)
{
    coverage_pause(thread, false);
    if (way == RESET_BY_FORK || !agent.worker || thread->pid != agent.worker->pid)
        exit_process(status);
    if (!stop_threads(thread, status))
        return;
    if (thread != agent.worker && way == RESET_BY_LOOP)
        retire(RETIRE_LEFT_LOOP);
    if (thread != agent.worker || !reset(thread, by_exit))
        exit_process(status);
    load_start(thread);
    if (agent.boot->loop.stack_size)
        memcpy((void *)start.return_sp, start.arguments, agent.boot->loop.stack_size);
    begin_run(thread, true, status);
}

static void after_checks(struct thread *thread, UNUSED uint64_t result)
{
    end_run(thread, 0, false);
}

void worker_end_run(struct thread *thread, int status, bool by_exit)
{
    coverage_pause(thread, false);
    /* The checks may come by a location that ends runs. */
    if (!by_exit && agent.heap && thread->continuation != after_checks) {
        heap_check(thread, after_checks);
        return;
    }
    thread->continuation = NULL;
    end_run(thread, status, by_exit);
}

static void after_checks_at_exit(struct thread *thread, UNUSED uint64_t result)
{
    end_run(thread, exit_status, true);
}

void worker_skip_clean_up(struct thread *thread, int status)
{
    exit_status = status;
    coverage_pause(thread, false);
    if (agent.heap && thread->continuation != after_checks_at_exit)
        heap_check(thread, after_checks_at_exit);
    else
        worker_end_run(thread, status, true);
}
