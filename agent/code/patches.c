/* When system calls of native code are patched, and when patches are taken back. The supervisor
 * writes them (forkserver/process/patches.c), while this process's lock is held: so no fork copies
 * half a patch, and a thread that meets one waits for the rest.
 *
 * A place is patched once it has trapped 32 times, in all runs together. rt_sigreturn, writable
 * or generated code, a place with a probe and places past the 1,024th never are. Patches are
 * taken back before the program makes that code writable, moves it, or has it debugged. */
#include "agent/code/code.h"

/* A released thread has no agent to jump to. */
static bool has_stopped;

/* Counts are shared, as a worker may do a single run. */
static uint8_t count_trap(uint64_t pc)
{
    return ++agent.channel->trap_counts[trap_count_index(pc)];
}

/* The code is hidden first, as another thread may be reading it. */
static void ask_for_patch(struct thread *thread, uint64_t pc, uint32_t region)
{
    const struct range place = {pc, pc + 1};
    union request request = {.patch = {pc, machine_patch_entrance(), region, PATCH_PREPARE}};
    if (!hiding_span(place).end && hiding_is_possible()) {
        struct range code = link_ask(thread, REQUEST_PATCH, request).answer.patch.code;
        if (range_holds(code, pc))
            hiding_add(code);
    }
    request.patch.step = hiding_span(place).end ? PATCH_WRITE_HIDDEN : PATCH_WRITE_VISIBLE;
    link_ask(thread, REQUEST_PATCH, request);
}

void patches_note_trap(struct thread *thread)
{
    uint64_t pc = thread->head.cpu.pc;
    uint32_t region;
    /* Unwinders know a signal frame by the bytes of that call. */
    if (!agent.boot->patches_calls ||
        cpu_wide_syscall_number(&thread->head.cpu) == SYS_rt_sigreturn ||
        count_trap(pc) != TRAPS_BEFORE_PATCH || !code_find_region(pc, &region))
        return;
    agent_lock();
    if (!has_stopped)
        ask_for_patch(thread, pc, region);
    agent_unlock();
}

void patches_withdraw(struct thread *thread, struct range addresses)
{
    const struct catalog *catalog = agent.catalog.catalog;
    bool is_needed = false;
    for (uint32_t i = 0; !agent_translates() && i < catalog_patch_count(catalog); i++)
        is_needed |= range_holds(addresses, catalog->patches[i].jump);
    if (!is_needed)
        return;
    agent_lock();
    ASK(thread, REQUEST_UNPATCH, .unpatch = {addresses});
    agent_unlock();
}

bool patches_reveal(struct thread *thread, struct range addresses)
{
    if (!hiding_is_in_use())
        return false;
    agent_lock();
    struct range code = hiding_span(addresses);
    if (code.end) {
        ASK(thread, REQUEST_UNPATCH, .unpatch = {code, .reveals = true});
        hiding_lift(code);
    }
    agent_unlock();
    return code.end != 0;
}

void patches_stop(struct thread *thread)
{
    agent_lock();
    has_stopped = true;
    agent_unlock();
    patches_reveal(thread, (struct range){0, UINT64_MAX});
    patches_withdraw(thread, (struct range){0, UINT64_MAX});
}

/* Whether the patch is in this process, and whole. */
static bool is_applied(const struct patched_call *patch)
{
    agent_lock();
    bool leads_to_stub = machine_is_jump(patch->jump);
    agent_unlock();
    return leads_to_stub;
}

static bool is_breakpoint(uint64_t pc)
{
    agent_lock();
    bool is_there = machine_is_breakpoint(pc);
    agent_unlock();
    return is_there;
}

bool patches_pass_breakpoint(struct thread *thread)
{
    const struct catalog *catalog = agent.catalog.catalog;
    uint64_t pc = thread->head.cpu.pc;
    /* The newest first, as other code may have been at that address. */
    for (uint32_t i = catalog_patch_count(catalog); i-- > 0;) {
        const struct patched_call *patch = &catalog->patches[i];
        if (patch->covered == pc && is_applied(patch)) {
            thread->head.next = patch->covered_copy;
            /* A loop may begin there, and would be far slower than with the call's trap. */
            if (count_trap(pc) == UINT8_MAX)
                patches_withdraw(thread, (struct range){patch->jump, pc});
            return true;
        }
        if ((patch->jump == pc || patch->covered == pc) && !is_breakpoint(pc))
            return true;
    }
    return false;
}
