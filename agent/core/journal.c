/* Each part of the agent journals what a run changes in it. Any of them may find a change that it
 * cannot take back. The call is then carried out as usual, and the worker ends with that run. */
#include "agent/core/core.h"

enum {
    STEP_CAPACITY = 64,
};

/* A system call, or with the number -1 a copy of `data` to the first argument. */
struct step {
    struct journal_call call;
    uint8_t data[JOURNAL_DATA_SIZE];
};

struct steps {
    struct step items[STEP_CAPACITY];
    uint32_t count;
};

static bool is_recording;
static struct steps undoing, postponed;

void journal_begin(void)
{
    is_recording = true;
}

bool journal_is_recording(void)
{
    return is_recording;
}

static bool is_same_call(const struct journal_call *a, const struct journal_call *b)
{
    bool is_same = a->number == b->number;
    for (size_t i = 0; i < COUNT_OF(a->arguments); i++)
        is_same &= a->arguments[i] == b->arguments[i];
    return is_same;
}

static struct step *find_step(struct steps *steps, const struct journal_call *call)
{
    for (uint32_t i = 0; i < MIN(steps->count, STEP_CAPACITY); i++)
        if (is_same_call(&steps->items[i].call, call))
            return &steps->items[i];
    return NULL;
}

static void add_step(struct steps *steps, struct journal_call call)
{
    uint32_t index = __atomic_fetch_add(&steps->count, 1, __ATOMIC_RELAXED);
    if (index < STEP_CAPACITY) {
        steps->items[index].call = call;
        memcpy(steps->items[index].data, call.data, call.size);
    }
    /* The last place is filled first, so that a postponed call is still made. */
    if (index >= STEP_CAPACITY - 1)
        journal_invalidate(RETIRE_TOO_MUCH, 0);
}

static long take_step(const struct step *step)
{
    uint64_t a[COUNT_OF(step->call.arguments)];
    for (size_t i = 0; i < COUNT_OF(a); i++)
        a[i] = step->call.arguments[i] == JOURNAL_DATA ? (uint64_t)step->data
                                                       : step->call.arguments[i];
    if (step->call.number >= 0)
        return sys_marked(step->call.number, a[0], a[1], a[2], a[3], 0, 0);
    memcpy((void *)a[0], step->data, step->call.size);
    return 0;
}

void journal_undo_by(struct journal_call call)
{
    if (is_recording && !find_step(&undoing, &call))
        add_step(&undoing, call);
}

void journal_keep(void *variable, size_t size)
{
    journal_undo_by((struct journal_call){-1, {(uint64_t)variable}, variable, size});
}

void journal_postpone(struct journal_call call)
{
    struct step *earlier = find_step(&postponed, &call);
    if (earlier)
        memcpy(earlier->data, call.data, call.size);
    else
        add_step(&postponed, call);
}

void journal_undo_calls(void)
{
    postponed.count = 0;
    while (is_recording && undoing.count) {
        const struct step *step = &undoing.items[--undoing.count];
        long result = take_step(step);
        /* A thread that has ended needs nothing. */
        if (sys_failed(result) && result != -ESRCH)
            journal_invalidate(RETIRE_UNDO_REFUSED, step->call.number);
    }
}

static struct thread *calling_thread(void)
{
    struct thread *thread = agent.threads;
    while (thread && !range_holds(thread_block(thread), (uint64_t)&thread))
        thread = thread->next;
    return thread;
}

void journal_invalidate(enum retire_reason reason, long detail)
{
    if (!__atomic_exchange_n(&is_recording, false, __ATOMIC_RELAXED))
        return;
    agent.channel->retire_reason = reason;
    agent.channel->retire_detail = (uint32_t)detail;
    for (uint32_t i = 0; i < MIN(postponed.count, STEP_CAPACITY); i++)
        take_step(&postponed.items[i]);
    struct thread *thread = calling_thread();
    if (thread && reason < RETIRE_ROUTINE)
        link_report_retirement(thread);
}
