/* Judges the accesses that the inline checks of --stack and --globals cannot.
 *
 * A function that takes addresses in its frame marks its guards on entry: the canary, saved
 * registers and the return address. A mark only makes the agent look at the real frames, by the
 * unwind tables, so longjmp, exceptions and coroutines need no bookkeeping. It looks up to 16
 * MiB above the stack pointer, and not beyond a signal handler, generated code or a realigned
 * frame. A program that asks for the stack's bounds, as garbage collectors do, is spared for its
 * reads of words. */
#include "agent/tools/tools.h"

enum {
    /* A run that turns up further from its object has been led elsewhere. */
    LONGEST_STRIDE = 256,
};

struct access {
    struct thread *thread;
    struct layout_search search;
    union object_access how;
    uint64_t address, size;
    uint64_t needed; /* of those bytes, how many have to be in bounds */
};

static void ask(void *thread, uint64_t key)
{
    ASK(thread, REQUEST_LAYOUT, .layout = {key});
}

static void report(const struct access *access, const struct memory_object *left)
{
    agent.heap->layouts.left = *left;
    agent.heap->bad_size = access->size;
    delivery_raise(access->thread, SIGSEGV, access->how.writes ? HEAP_BAD_WRITE : HEAP_BAD_READ,
                   access->address);
}

static bool fits(const struct access *access, const struct memory_object *object)
{
    return object->kind != OBJECT_GUARD &&
           access->needed <= object->start + object->size - access->address;
}

static void judge_marked(const struct access *access)
{
    uint64_t last = access->address + access->needed - 1;
    struct memory_object object;
    if (!layout_may_be_local(access->search.control, access->search.sp, last))
        return;
    if (layout_find_local(&access->search, last, &object) && object.kind == OBJECT_GUARD)
        report(access, &object);
    else
        ((uint8_t *)agent.heap->layouts.marks)[last / CPU_WORD_SIZE % (1 << GUARD_MARK_BITS)] = 0;
}

/* Reports an access that does not fit where it starts. False if nothing is known of that. */
static bool judge_alone(const struct access *access, struct memory_object *object)
{
    if (!layout_find(&access->search, access->address, object))
        return false;
    if (!fits(access, object))
        report(access, object);
    return true;
}

/* A run belongs to the object of its first access, wherever its pointer has started. */
static void judge_run(const struct access *access)
{
    struct run_bounds *run = &access->thread->head.runs[access->how.run];
    struct memory_object object;
    /* The loop may have called its own function, whose run has then taken the slot. */
    uint64_t owner = access->search.pc ^ access->search.sp << 20;
    if (run->limit && run->owner == owner &&
        access->address - run->start + LONGEST_STRIDE < run->limit + 2 * LONGEST_STRIDE &&
        layout_find(&access->search, run->start, &object) && object.kind >= OBJECT_LOCAL &&
        (uint64_t)object.start == run->start) {
        report(access, &object);
        return;
    }
    *run = (struct run_bounds){0, UINT64_MAX};
    if (judge_alone(access, &object) && fits(access, &object))
        *run = (struct run_bounds){object.start, object.size - access->needed + 1,
                                   object.kind >= OBJECT_LOCAL ? owner : 0};
}

static void judge_failed(const struct access *access)
{
    struct range left = access->thread->head.left;
    struct memory_object object;
    if (!layout_find(&access->search, left.start, &object) || object.kind < OBJECT_LOCAL) {
        bool is_local = layout_may_be_local(access->search.control, access->search.sp, left.start);
        object = (struct memory_object){(int64_t)left.start, left.end - left.start,
                                        is_local ? OBJECT_LOCAL : OBJECT_GLOBAL, "<unknown>"};
    }
    report(access, &object);
}

void objects_judge(struct thread *thread)
{
    struct cpu_state *cpu = &thread->head.cpu;
    struct access access = {
        thread,
        {&agent.heap->layouts, cpu->pc, *cpu_sp(cpu), cpu_frame_pointer(cpu), false, ask, thread,
         cpu_link(cpu)},
        {.word = thread->head.site},
        thread->head.spare[1],
    };
    access.size = access.how.size * (access.how.check == CHECK_WHOLE ? cpu_repeat_count(cpu) : 1);
    access.needed = access.how.may_overhang ? 1 : access.size;
    if (access.how.check == CHECK_MARKED) {
        access.address -= access.needed - 1;
        judge_marked(&access);
    } else if (access.how.check == CHECK_RUN) {
        judge_run(&access);
    } else if (access.how.check == CHECK_FAILED) {
        judge_failed(&access);
    } else if (access.size) {
        judge_alone(&access, &(struct memory_object){0});
    }
}
