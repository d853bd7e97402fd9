/* What happens when execution reaches a probe. */
#include "agent/agent.h"

/* A --exit that is passed before the entry point has to work afterwards. */
static uint64_t passed_exit;

/* The probes that steer runs act once, so a breakpoint that is passed comes out. */
static void pass(struct thread *thread)
{
    if (!agent_translates())
        link_ask(thread, REQUEST_UNPLANT, thread->head.cpu.pc, 0, 0, 0);
}

static void reach_entry(struct thread *thread)
{
    if (passed_exit && !agent_translates())
        link_ask(thread, REQUEST_RESOLVE, passed_exit, 0, 0, 0);
    passed_exit = 0;
    server_reach_entry(thread);
}

void probes_run(struct thread *thread, uint32_t index)
{
    bool is_entry = false;
    for (index++; index; index = agent.boot->catalog.probes[index - 1].next) {
        enum probe_kind kind = agent.boot->catalog.probes[index - 1].kind;
        if ((kind == PROBE_EXIT && agent.in_run) ||
            (kind == PROBE_LOOP_END && worker_loop_returned(thread))) {
            worker_end_run(thread, 0, false);
            return;
        }
        if (kind == PROBE_EXIT)
            passed_exit = thread->head.cpu.pc;
        is_entry |= kind == PROBE_ENTRY;
    }
    pass(thread);
    if (is_entry)
        reach_entry(thread);
}

void probes_handle_breakpoint(struct thread *thread)
{
    struct cpu_state *cpu = &thread->head.cpu;
    uint32_t probe = code_find_breakpoint(thread, cpu->pc);
    if (probe) {
        probes_run(thread, probe - 1);
        return;
    }
    bool had_pending = thread->head.pending;
    delivery_raise(thread, SIGTRAP, CPU_BREAKPOINT_CODE, CPU_BREAKPOINT_ADVANCE ? 0 : cpu->pc);
    if (!had_pending && thread->head.pending == SIGTRAP)
        cpu->pc += CPU_BREAKPOINT_ADVANCE;
}
