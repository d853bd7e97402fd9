/* The agent's side of the heap checker.
 *
 * The part of its arena that is still unused at the entry point is kept out of snapshots, and put
 * back here in one step. So the checker may change it behind the journal's back, which on native
 * code spares it a trap for every guard. */
#include <sys/mman.h>

#include "agent/tools/tools.h"

/* Without guards, pages stay for the next run, unless this one has spread over more than this. */
#define KEPT_ADDRESSES GIB
/* Keeping pages only pays in a worker that lasts. */
#define RESETS_BEFORE_KEEPING 3

static uint8_t pages[HEAP_KEPT_PAGES]; /* enum heap_page */

void heap_adopt(void)
{
    struct heap_control *control = agent.heap;
    if (!control)
        return;
    control->has_agent = true;
    control->layouts.table = agent.boot->layouts;
    control->news = (uint64_t)&agent.channel->heap;
    control->counts_lifetimes = agent.boot->counts_lifetimes;
    /* The gate is 64-bit code. */
    if (!agent_translates() && CPU_WORD_SIZE == sizeof(uint64_t))
        control->system_call = (uint64_t)machine_gate;
}

void heap_reach_entry(void)
{
    struct heap_control *control = agent.heap;
    if (!control || agent.boot->role != ROLE_SERVER)
        return;
    control->fresh_start = control->frontier;
    if (control->fence == HEAP_FENCE_REGIONS)
        control->pages = (uint64_t)pages;
}

/* Neighbours get different advice, so that each stays a mapping of its own, which mprotect() need
 * not split off. */
static void keep_page(size_t index, uint64_t start, uint64_t granule)
{
    if (index % 2)
        sys(madvise, start, granule, MADV_RANDOM);
    if (sys(madvise, start + granule / 4, agent.boot->page_size, MADV_GUARD_REMOVE) == 0)
        pages[index] = HEAP_PAGE_KEPT;
}

/* Guards the first `count` granules of the run's part of the arena, but for the kept pages. */
static long guard_again(const struct heap_control *control, size_t count)
{
    static unsigned resets;
    uint64_t granule = 1ULL << control->granule_shift, start = control->fresh_start;
    size_t first = 0, keepable = MIN(count, HEAP_KEPT_PAGES);
    long result = 0;
    for (size_t i = 0; i <= keepable && result == 0; i++) {
        if (i < keepable && pages[i] != HEAP_PAGE_KEPT)
            continue;
        size_t end = i < keepable ? i : count;
        if (first < end)
            result =
                sys(madvise, start + first * granule, (end - first) * granule, MADV_GUARD_INSTALL);
        first = i + 1;
    }
    resets += resets < RESETS_BEFORE_KEEPING;
    for (size_t i = 0; i < keepable && resets == RESETS_BEFORE_KEEPING; i++)
        if (pages[i] == HEAP_PAGE_WANTED)
            keep_page(i, start + i * granule, granule);
    return result;
}

uint64_t heap_undo(void)
{
    const struct heap_control *control = agent.heap;
    if (!control)
        return 0;
    uint64_t start = control->fresh_start, size = control->frontier - start;
    uint64_t used_end = MAX(control->used_end, control->frontier);
    long result = 0;
    if (size && control->fence == HEAP_FENCE_MAPPINGS) {
        result = sys(mmap, start, size, PROT_NONE,
                     MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    } else if (size) {
        /* The program may have protected a block. */
        result = sys(mprotect, start, size, PROT_READ | PROT_WRITE);
        if (result == 0 && control->fence == HEAP_FENCE_REGIONS)
            result = guard_again(control, size >> control->granule_shift);
    }
    if (result == 0 && control->fence == HEAP_FENCE_NONE && size > KEPT_ADDRESSES) {
        result = sys(madvise, start, used_end - start, MADV_DONTNEED);
        used_end = 0;
    }
    if (sys_failed(result))
        journal_invalidate(RETIRE_MAPPING, 0);
    code_forget((struct range){start, start + size});
    return used_end;
}

void heap_restored(uint64_t used_end)
{
    if (agent.heap)
        agent.heap->used_end = used_end;
}

static uint64_t free_stack(struct thread *thread)
{
    return *cpu_sp(&thread->head.cpu) - CPU_RED_ZONE;
}

void heap_copy_input(struct thread *thread, const void *bytes, uint64_t size,
                     call_continuation then)
{
    thread_call(thread, (uint64_t)agent.heap->copy_input, free_stack(thread), then);
    *cpu_argument(&thread->head.cpu, 0) = (uint64_t)bytes;
    *cpu_argument(&thread->head.cpu, 1) = size;
}

void heap_check(struct thread *thread, call_continuation then)
{
    thread_call(thread, (uint64_t)agent.heap->end_run, free_stack(thread), then);
}

static bool holds(struct heap_bounds bounds, uint64_t address, uint64_t size, uint64_t margin)
{
    return bounds.end && address + margin >= bounds.start && address + size >= address &&
           address + size <= bounds.end + margin;
}

/* A packed block that holds the access goes into the shadow, where the next check finds it. */
static bool is_in_bounds(uint64_t address, uint64_t size, uint64_t margin)
{
    const struct heap_control *control = agent.heap;
    uint64_t index = (address + margin - control->arena) >> control->granule_shift;
    if (address + margin - control->arena >= control->arena_size)
        return true;
    struct heap_bounds *shadow = (struct heap_bounds *)control->shadow + index;
    const struct heap_cells *cells = ((const struct heap_cells **)control->cells)[index];
    if (!cells)
        return holds(*shadow, address, size, margin);
    uint64_t first = (MAX(address - margin, cells->start) - cells->start) / cells->size;
    for (uint64_t i = first; i < cells->count && cells->start + i * cells->size <= address + margin;
         i++) {
        if (holds(cells->bounds[i], address, size, margin)) {
            *shadow = cells->bounds[i];
            return true;
        }
    }
    return false;
}

/* Moves `address` on to the first chosen element that is out of bounds, and gives its size or 0. */
static uint64_t find_bad_element(const struct cpu_state *cpu, struct heap_access access,
                                 uint64_t *address)
{
    int8_t mask[OPERAND_MAX_SIZE];
    struct operand vector = {.kind = OPERAND_VECTOR, .base = access.mask};
    machine_read_operand(cpu, &vector, mask, access.size);
    for (size_t end = access.element_size; end <= access.size; end += access.element_size) {
        if (mask[end - 1] < 0 && !is_in_bounds(*address, access.element_size, 0))
            return access.element_size;
        *address += access.element_size;
    }
    return 0;
}

void heap_bad_access(struct thread *thread)
{
    struct thread_head *head = &thread->head;
    struct heap_access access = (union heap_access_word){.word = head->site}.access;
    uint64_t address = head->spare[1] - access.margin, size = access.size;
    if (access.element_size) {
        size = find_bad_element(&head->cpu, access, &address);
    } else if (access.repeat != HEAP_ONCE) {
        uint64_t count = cpu_repeat_count(&head->cpu);
        size *= access.repeat == HEAP_REPEATED ? count : !!count;
    }
    if (!size || (!access.element_size && is_in_bounds(address, size, access.margin)))
        return;
    agent.heap->bad_size = size;
    delivery_raise(thread, SIGSEGV, access.writes ? HEAP_BAD_WRITE : HEAP_BAD_READ, address);
}

bool heap_takes_call(struct thread *thread, const struct syscall *call)
{
    if (agent.heap && call->number == HEAP_DESCRIBE_CALL)
        ASK(thread, REQUEST_DESCRIBE, .describe = {call->arguments[0]});
    else if (agent.heap && call->number == LAYOUT_CALL)
        ASK(thread, REQUEST_LAYOUT,
            .layout = {(uint32_t)call->arguments[0] | call->arguments[1] << 32});
    else
        return false;
    cpu_finish_syscall(&thread->head.cpu, 0);
    return true;
}
