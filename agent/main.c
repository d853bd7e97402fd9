/* The agent's start, and its one loop. */
#include <elf.h>

#include "agent/adoption.h"
#include "agent/handler.h"
#include "agent/syscall/syscall.h"
#include "agent/uninit/uninit.h"

#pragma GCC visibility push(hidden)
extern const Elf64_Dyn dynamic_section[] __asm__("_DYNAMIC");
extern char image_start[] __asm__("__ehdr_start"), code_end[] __asm__("_etext");
#pragma GCC visibility pop

_Noreturn void agent_start(struct agent_boot *boot, const struct boot_thread *other);

/* No loader has seen this image. Its relocations are all relative. */
static void relocate(void)
{
    const Elf64_Rela *table = NULL;
    size_t size = 0;
    for (const Elf64_Dyn *entry = dynamic_section; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_RELA)
            table = (const Elf64_Rela *)(image_start + entry->d_un.d_ptr);
        if (entry->d_tag == DT_RELASZ)
            size = entry->d_un.d_val;
    }
    for (size_t i = 0; table && i < size / sizeof *table; i++)
        *(char **)(image_start + table[i].r_offset) = image_start + table[i].r_addend;
}

/* The supervisor starts this in place of the program's entry point, on a small stack; and with
 * `other` in each other thread. */
_Noreturn void agent_start(struct agent_boot *boot, const struct boot_thread *other)
{
    if (other)
        adoption_join(other);
    relocate();
    agent.boot = boot;
    agent.channel = (struct channel_block *)boot->channel;
    if (boot->version != ABI_VERSION || agent.channel->version != ABI_VERSION)
        link_fail(&(struct thread){.pid = (int)sys(getpid)}, FAILURE_VERSION, ABI_VERSION);
    agent.catalog = catalog_view_of(&boot->catalog);
    agent.lookup = (struct lookup_tables *)boot->lookup;
    agent.findings = (struct findings *)boot->findings.memory;
    agent.heap = (struct heap_control *)boot->heap;
    agent.code = (struct range){(uint64_t)image_start, (uint64_t)code_end};
    agent.signal_handler = (uint64_t)agent_handle_signal;
    machine_init(agent_translates());
    ids_init();
    syscall_table_init();
    descriptors_init();
    output_init();
    code_init();
    heap_adopt();
    struct thread *thread = thread_allocate();
    if (!thread)
        link_fail(&(struct thread){.pid = (int)sys(getpid)}, FAILURE_MEMORY, ENOMEM);
    memcpy(&thread->head.cpu, boot->cpu, sizeof thread->head.cpu);
    thread->paused = true;
    thread->filters = (const struct filters *)boot->filters;
    thread->owns_memory = true;
    thread->rseq = boot->rseq;
    thread->pid = thread->tid = boot->pid;
    agent.is_nested = sys(getpid) != boot->pid;
    agent.hosted_tid = boot->is_hosted ? boot->pid : 0;
    thread->random.state = boot->inheritance.random;
    cpu_time_init();
    debuggers_init();
    signals_adopt(thread);
    thread_start(thread);
    thread_map_lane(thread, boot->lane);
    labels_start_thread(thread);
    uninit_start_thread(thread);
    for (int signal = 1; signal < SIGNAL_LIMIT; signal++)
        signals_install(thread, signal);
    signals_set_mask(thread, thread->signals.mask);
    files_init(thread);
    network_init(thread);
    /* No call but a wait on the socket depends on its input. */
    agent.awaits_start = boot->start == START_AT_INPUT && !network_is_simulated();
    adoption_admit(thread);
    if (boot->start == START_AT_ENTRY)
        server_reach_entry(thread, -1);
    agent.awaits_start |= boot->stops_at_input && boot->role == ROLE_SINGLE;
    agent_dispatch(&thread->head, EXIT_RESUME);
}

/* A look-up that missed is worth a landing, unless the agent has to see it every time. */
static void transfer(struct thread *thread, enum exit_reason reason)
{
    if (compat_is_vsyscall(thread)) {
        coverage_transfer(thread, reason, NULL);
        thread->head.next = 0;
        if (compat_run_vsyscall(thread))
            transfer(thread, EXIT_RETURN);
        return;
    }
    uint64_t pc = thread->head.cpu.pc;
    if (redirects_is_original(pc)) {
        coverage_transfer(thread, reason, NULL);
        thread->paused = true;
        thread->head.next = 0;
        return;
    }
    enum entrance wanted = reason == EXIT_LINK_CALL ? ENTRANCE_CALL : ENTRANCE_BODY;
    enum entrance kind = reason == EXIT_RETURN ? ENTRANCE_RETURN : ENTRANCE_JUMP;
    bool missed = (reason == EXIT_RETURN || reason == EXIT_INDIRECT) && !thread->pt.tracing &&
                  pc != worker_watched_pc();
    if (missed && agent.boot->coverage == COVERAGE_MAP)
        wanted = kind;
    const struct block *block = reason == EXIT_STALE ? code_refresh(thread, pc, thread->head.next)
                                                     : code_block(thread, pc, wanted);
    coverage_transfer(thread, reason, block);
    if (block && missed && coverage_allows_landing(block, kind))
        code_remember(thread, block, kind);
    thread->head.next = block ? block->entrances[ENTRANCE_BODY] : 0;
    if (block && (block->flags & BLOCK_GUARDED) &&
        (reason == EXIT_INDIRECT || reason == EXIT_TRACED_CALL) && !machine_may_land(&thread->head))
        delivery_raise(thread, SIGILL, ILL_ILLOPC, pc);
}

static void handle_return(struct thread *thread)
{
    cpu_finish_return(&thread->head.cpu);
    if (thread->head.cpu.pc == (uint64_t)machine_call_done) {
        coverage_transfer(thread, EXIT_RETURN, NULL);
        thread_call_done(thread);
    } else if (worker_loop_returned(thread)) {
        coverage_transfer(thread, EXIT_RETURN, NULL);
        worker_end_run(thread, 0, false);
    } else {
        transfer(thread, EXIT_RETURN);
    }
}

static void handle_opaque(struct thread *thread)
{
    if (machine_syscall_at(thread->head.cpu.pc) == SYSCALL_COMPAT) {
        compat_handle_syscall(thread);
        return;
    }
    journal_invalidate(RETIRE_SYSCALL, -1);
    pt_disable(thread, true);
}

static void handle(struct thread *thread, enum exit_reason reason)
{
    switch (reason) {
    case EXIT_RESUME:
        break;
    case EXIT_TRAPPED_CALL:
        patches_note_trap(thread);
        syscalls_handle(thread);
        break;
    case EXIT_SYSCALL:
        syscalls_handle(thread);
        break;
    case EXIT_READS_CODE:
        patches_reveal(thread, (struct range){thread->head.spare[1], thread->head.spare[1] + 1});
        break;
    case EXIT_RETURN:
        handle_return(thread);
        break;
    case EXIT_FLUSH:
        pt_flush(thread);
        break;
    case EXIT_PROBE:
        locations_visit(thread, thread->head.site);
        break;
    case EXIT_BREAKPOINT:
        locations_handle_breakpoint(thread);
        break;
    case EXIT_OPAQUE:
        handle_opaque(thread);
        break;
    case EXIT_BAD_ACCESS:
        heap_bad_access(thread);
        break;
    case EXIT_OBJECT:
        objects_judge(thread);
        break;
    case EXIT_UNSUPPORTED:
        link_fail(thread, FAILURE_INSTRUCTION, thread->head.site);
    case EXIT_CALL_DONE:
        thread_call_done(thread);
        break;
    default:
        transfer(thread, reason);
    }
}

/* A thread that steps itself must see its own instructions. The trap after each brings it back. */
static bool prepare_step(struct thread *thread)
{
    static bool is_told;
    if (!is_told)
        link_notice(thread, NOTICE_STEPS_ITSELF);
    is_told = true;
    coverage_pause(thread, false);
    enum syscall_instruction instruction = machine_syscall_at(thread->head.cpu.pc);
    thread->head.next = instruction == SYSCALL_NONE ? thread->head.cpu.pc : 0;
    if (instruction == SYSCALL_NATIVE)
        syscalls_handle(thread);
    else if (instruction == SYSCALL_COMPAT)
        compat_handle_syscall(thread);
    return instruction == SYSCALL_NONE;
}

/* Finds the code for `cpu.pc`. False if a signal has to be delivered first, or that has moved. */
static bool prepare_resume(struct thread *thread)
{
    struct thread_head *head = &thread->head;
    thread->awaits_step = cpu_steps_itself(&head->cpu);
    if (!agent_translates()) {
        head->next = head->next ?: head->cpu.pc;
        debuggers_release_if_due(thread);
        return true;
    }
    if (thread->awaits_step)
        return prepare_step(thread);
    if (!head->next && compat_is_vsyscall(thread)) {
        compat_run_vsyscall(thread);
        return false;
    }
    if (!head->next && redirects_is_original(head->cpu.pc))
        redirects_enter_original(thread);
    /* A map needs no telling, and a forked worker would fault the catalog in for nothing. */
    if (head->next && agent.boot->coverage == COVERAGE_MAP)
        thread->paused = false;
    if (head->next && !thread->paused)
        return true;
    const struct block *block = code_block(thread, head->cpu.pc, ENTRANCE_BODY);
    if (!block)
        return false;
    coverage_resume(thread, block);
    head->next = head->next ?: block->entrances[ENTRANCE_BODY];
    return true;
}

_Noreturn void agent_dispatch(struct thread_head *head, enum exit_reason reason)
{
    struct thread *thread = thread_of(head);
    redirects_retreat(thread);
    handle(thread, reason);
    for (;;) {
        thread_order order = thread->order;
        if (order) {
            thread->order = NULL;
            handle(thread, order(thread));
        } else if (parking_park_if_due(thread)) {
            continue;
        } else if (__atomic_load_n(&head->pending, __ATOMIC_ACQUIRE)) {
            coverage_pause(thread, false);
            delivery_deliver(thread);
        } else if (network_is_simulated() && !scheduler_await_turn(thread)) {
            continue;
        } else if (prepare_resume(thread)) {
            break;
        }
    }
    machine_resume();
}
