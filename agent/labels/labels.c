/* The labels of threads, through their starts, runs and signals. */
#include "agent/labels/internal.h"

enum {
    THREAD_CAPACITY = CPU_WORD_SIZE == sizeof(uint64_t) ? 1 << 14 : 1 << 9, /* at one time */
};

struct label_store *label_store;
uint32_t label_generation = 1;

static uint8_t *marks;
static struct label_thread *states;
static uint32_t state_count;

void *labels_reserve(struct thread *thread, size_t size)
{
    size = ALIGN_UP(size, CHANNEL_UNIT);
    char *memory = agent_map(size);
    if (!memory)
        link_fail(thread, FAILURE_MEMORY, ENOMEM);
    ASK(thread, REQUEST_OWN, .own = {{(uint64_t)memory, (uint64_t)memory + size}});
    return memory;
}

static void init(struct thread *thread)
{
    label_store = (struct label_store *)agent.boot->labels;
    states = labels_reserve(thread, THREAD_CAPACITY * sizeof *states);
    marks = cells_init(thread);
    nodes_init(thread);
    events_init(thread);
    tables_init(thread);
    texts_init(thread);
    input_labels_init(thread);
}

static void clear_thread(struct thread *thread)
{
    struct label_head *head = &thread->head.labels;
    machine_labels_clear(&thread->head);
    head->depth = 0;
    memset(head->contexts, 0, sizeof head->contexts);
    memset(head->watched, 0, sizeof head->watched);
    thread->labels->call.model = MODEL_NONE;
    thread->labels->interrupted_count = 0;
}

void labels_start_thread(struct thread *thread)
{
    if (!labels_are_followed())
        return;
    if (!label_store)
        init(thread);
    if (!thread->labels) {
        uint32_t index = __atomic_fetch_add(&state_count, 1, __ATOMIC_RELAXED);
        if (index >= THREAD_CAPACITY)
            link_fail(thread, FAILURE_MEMORY, ENOMEM);
        thread->labels = &states[index];
    }
    thread->head.labels.marks = marks;
    thread->head.labels.state = thread->labels->registers;
    machine_labels_start(&thread->head);
    clear_thread(thread);
}

void labels_begin_run(void)
{
    if (!labels_are_followed())
        return;
    label_generation++;
    cells_reset();
    for (struct thread *thread = agent.threads; thread; thread = thread->next)
        if (thread->head.labels.state)
            clear_thread(thread);
}

void labels_enter_handler(struct thread *thread, uint64_t sp, uint64_t top)
{
    if (!labels_are_followed())
        return;
    struct label_thread *state = thread->labels;
    struct label_head *head = &thread->head.labels;
    /* Handlers that leave by longjmp never come back for theirs, so the oldest make room. */
    struct interrupted *kept =
        &state->interrupted[state->interrupted_count++ % INTERRUPTED_CAPACITY];
    kept->sp = sp;
    kept->labelled = head->registers;
    kept->has_flags = head->has_flags;
    kept->depth = head->depth++;
    kept->call = state->call;
    memcpy(kept->registers, state->registers, sizeof kept->registers);
    head->contexts[head->depth] = 0;
    state->call.model = MODEL_NONE;
    machine_labels_clear(&thread->head);
    uint64_t frame = *cpu_sp(&thread->head.cpu);
    cells_clear(frame, top - frame);
}

void labels_leave_handler(struct thread *thread)
{
    if (!labels_are_followed())
        return;
    struct label_thread *state = thread->labels;
    struct label_head *head = &thread->head.labels;
    machine_labels_clear(&thread->head);
    for (unsigned back = 1; back <= MIN(state->interrupted_count, INTERRUPTED_CAPACITY); back++) {
        const struct interrupted *kept =
            &state->interrupted[(state->interrupted_count - back) % INTERRUPTED_CAPACITY];
        if (kept->sp != *cpu_sp(&thread->head.cpu))
            continue;
        head->registers = kept->labelled;
        head->has_flags = kept->has_flags;
        head->depth = kept->depth;
        state->call = kept->call;
        memcpy(state->registers, kept->registers, sizeof kept->registers);
        state->interrupted_count -= back;
        return;
    }
}

void labels_visit(struct thread *thread, const struct label_site *site)
{
    if (site->kind == LABEL_SITE_INSTRUCTION)
        machine_follow(&thread->head, site,
                       thread->labels->call.model && routines_are_active(thread));
    else if (site->kind == LABEL_SITE_ROUTINE)
        routines_enter(thread, site);
    else
        routines_leave(thread);
}
