/* A worker does runs: one and then it ends, or many, with a snapshot or a loop between them. */
#include "agent/agent.h"

/* The calls that the agent makes in the target before a turn of the loop, in their order. */
enum stage {
    STAGE_HOOK_INIT,
    STAGE_COPY_INPUT,
    STAGE_HOOK,
};

/* The state that every run starts in. */
static struct {
    struct cpu_state cpu;
    uint64_t next;
    uint32_t space;
    uint64_t return_pc, return_sp; /* of the looped function */
    uint64_t watched_pc;           /* `return_pc`, if a turn ends there */
    struct vector_state vectors;
} start;

static enum reset_way way;
static uint64_t runs_done;
static enum stage stage_under_way;
static uint64_t hook_block;
static bool hook_takes_input;

bool worker_watches(uint64_t pc)
{
    return pc == start.watched_pc;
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
    machine_vectors_save(&start.vectors);
    if (agent.boot->loop.enabled)
        cpu_return_point(&start.cpu, &start.return_pc, &start.return_sp);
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
    return MIN(agent.channel->input_size, INPUT_CAPACITY);
}

static void load_start(struct thread *thread)
{
    thread->head.cpu = start.cpu;
    thread->head.next = start.next;
    machine_vectors_restore(&start.vectors);
    if (start.return_pc)
        cpu_set_return_address(&thread->head.cpu, start.return_pc);
}

/* A hook is the user's code, so it runs as the target's does, on the target's stack. */
static void call_hook(struct thread *thread, enum stage stage)
{
    const struct loop_options *loop = &agent.boot->loop;
    struct cpu_state *cpu = &thread->head.cpu;
    hook_block = ALIGN_DOWN(*cpu_sp(cpu) - CPU_RED_ZONE - machine_hook_block_size(), 64);
    machine_hook_block_fill((void *)hook_block, cpu, &start.vectors);
    cpu_call(cpu, stage == STAGE_HOOK_INIT ? loop->hook_init : loop->hook, hook_block,
             (uint64_t)machine_call_done);
    bool has_input = hook_takes_input && loop->takes_input;
    *cpu_argument(cpu, 0) = hook_block;
    *cpu_argument(cpu, 1) = 0;
    *cpu_argument(cpu, 2) = has_input ? (uint64_t)agent.channel->input : 0;
    *cpu_argument(cpu, 3) = has_input ? input_size() : 0;
    thread->head.next = 0;
    stage_under_way = stage;
}

static bool passes_arguments(void)
{
    return agent.boot->loop.data_argument && agent.boot->loop.takes_input;
}

static void pass_buffer(struct thread *thread, uint64_t buffer)
{
    const struct loop_options *loop = &agent.boot->loop;
    struct cpu_state *cpu = &thread->head.cpu;
    if (passes_arguments()) {
        *cpu_argument(cpu, loop->data_argument - 1) = buffer;
        *cpu_argument(cpu, loop->size_argument - 1) = input_size();
    }
    if (loop->hook)
        call_hook(thread, STAGE_HOOK);
    probes_begin_run(thread);
}

static void pass_input(struct thread *thread)
{
    if (passes_arguments() && heap_begin_copy(thread, agent.channel->input, input_size()))
        stage_under_way = STAGE_COPY_INPUT;
    else
        pass_buffer(thread, (uint64_t)agent.channel->input);
}

static void take_hook_changes(struct thread *thread)
{
    struct vector_state vectors = start.vectors;
    machine_hook_block_apply((void *)hook_block, &thread->head.cpu, &vectors);
    machine_vectors_restore(&vectors);
    if (thread->head.cpu.pc != start.cpu.pc)
        thread->head.next = 0;
    probes_begin_run(thread);
}

void worker_call_done(struct thread *thread)
{
    if (heap_check_done(thread))
        return;
    uint64_t result = cpu_result(&thread->head.cpu);
    load_start(thread);
    thread->paused = true;
    switch (stage_under_way) {
    case STAGE_HOOK_INIT:
        hook_takes_input = (int)result != 0;
        pass_input(thread);
        break;
    case STAGE_COPY_INPUT:
        pass_buffer(thread, result ?: (uint64_t)agent.channel->input);
        break;
    case STAGE_HOOK:
        take_hook_changes(thread);
        break;
    }
}

static _Noreturn void exit_process(int status)
{
    for (;;)
        sys(exit_group, status);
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
    coverage_restart(thread);
    clock_begin_run();
    snapshot_rewind_files();
    thread->paused = true;
    /* A snapshot takes back what the hook set up, too. */
    if (agent.boot->loop.hook_init && (!runs_done || way == RESET_BY_SNAPSHOT))
        call_hook(thread, STAGE_HOOK_INIT);
    else
        pass_input(thread);
}

void worker_start(struct thread *thread, enum reset_way reset)
{
    agent.worker = thread;
    agent.in_run = true;
    way = reset;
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
    server_set_library_tid(thread);
    return true;
}

void worker_end_run(struct thread *thread, int status, bool by_exit)
{
    coverage_pause(thread, false);
    if (!by_exit && heap_begin_check(thread))
        return;
    bool resets = way != RESET_BY_FORK;
    if (resets && thread != agent.worker && agent.worker && thread->pid == agent.worker->pid)
        retire(RETIRE_TASK);
    if (thread != agent.worker || !resets || !reset(thread, by_exit))
        exit_process(status);
    load_start(thread);
    begin_run(thread, true, status);
}
