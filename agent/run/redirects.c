/* Redirected functions, where no jump does the work. */
#include "agent/run/run.h"

uint64_t redirects_destination(uint32_t first)
{
    for (const struct probe_site *probe = probe_at(first); probe; probe = probe_at(probe->next))
        if (probe->kind == PROBE_REDIRECT)
            return probe->operands[0].constant;
    return 0;
}

static void note_loop_back(struct thread *thread, uint32_t first)
{
    struct cpu_state *cpu = &thread->head.cpu;
    for (const struct probe_site *probe = probe_at(first); probe; probe = probe_at(probe->next))
        if (probe->kind == PROBE_LOOP_BACK &&
            (!probe->size || machine_condition_holds(cpu, probe->condition)))
            thread->loop_back_sp = *cpu_sp(cpu);
}

/* The address that calls the original of the function at `cpu.pc`. */
static uint64_t tag_original(struct thread *thread)
{
    uint64_t pc = thread->head.cpu.pc;
    return CPU_WORD_SIZE == sizeof pc ? pc | ORIGINAL_TAG
                                      : (uint64_t)code_block(thread, pc, ENTRANCE_BODY);
}

void redirects_follow(struct thread *thread, uint32_t first)
{
    struct thread_head *head = &thread->head;
    uint64_t destination = redirects_destination(first);
    /* A signal's handler may call the function meanwhile, but lower on the stack. */
    if (destination && thread->loop_back_sp == *cpu_sp(&head->cpu)) {
        thread->loop_back_sp = 0;
        destination = agent_translates() ? tag_original(thread) : head->next;
    }
    note_loop_back(thread, first);
    if (!destination)
        return;
    coverage_pause(thread, false);
    head->cpu.pc = destination;
    head->next = 0;
}

bool redirects_is_original(uint64_t pc)
{
    if (CPU_WORD_SIZE == sizeof pc)
        return (pc & ORIGINAL_TAG_MASK) == ORIGINAL_TAG;
    const struct catalog_layout *layout = &agent.boot->catalog;
    return pc >= layout->blocks && pc + sizeof(struct block) <= layout->probes &&
           (pc - layout->blocks) % sizeof(struct block) == 0;
}

void redirects_enter_original(struct thread *thread)
{
    struct thread_head *head = &thread->head;
    uint64_t pc = CPU_WORD_SIZE == sizeof pc ? head->cpu.pc & ~ORIGINAL_TAG_MASK
                                             : ((const struct block *)head->cpu.pc)->pc;
    const struct block *block =
        code_is_executable(thread, pc) ? code_block(thread, pc, ENTRANCE_BODY) : NULL;
    /* Otherwise it is a wild pointer, and faults as one. */
    if (!block || !block->past_redirect)
        return;
    head->cpu.pc = pc;
    head->next = thread->enters_original = block->entrances[ENTRANCE_BODY] + block->past_redirect;
}

void redirects_retreat(struct thread *thread)
{
    struct thread_head *head = &thread->head;
    if (!head->next || head->next != thread->enters_original)
        return;
    coverage_pause(thread, false);
    head->cpu.pc = tag_original(thread);
    head->next = 0;
}
