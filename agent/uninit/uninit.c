/* Where marks come from: new frames and blocks.
 *
 * In doubt, a value counts as written. That holds for what libraries' constructors allocate, the
 * part of a block past 16 MiB and a larger frame, the frames of Go programs, registers after a
 * signal handler, the results of x87, MMX, AVX-512 and rarer vector instructions, and the whole
 * run after io_uring_setup or io_setup. */
#include "agent/labels/internal.h"
#include "agent/uninit/internal.h"

enum {
    THREAD_CAPACITY = 1 << 14, /* at one time */
    LARGEST_MARKED = 16 * MIB, /* of a block or a frame. Marks take as much memory again. */
};

bool uninit_is_blind;

void uninit_start_thread(struct thread *thread)
{
    static uint8_t *zeros;
    static struct uninit_thread *states;
    static uint32_t state_count;
    if (!agent.boot->keeps_marks)
        return;
    if (!zeros) {
        states = labels_reserve(thread, THREAD_CAPACITY * sizeof *states);
        zeros = marks_init(thread);
    }
    if (!thread->uninit) {
        uint32_t index = __atomic_fetch_add(&state_count, 1, __ATOMIC_RELAXED);
        if (index >= THREAD_CAPACITY)
            link_fail(thread, FAILURE_MEMORY, ENOMEM);
        thread->uninit = &states[index];
    }
    thread->head.labels.marks = zeros;
    thread->head.labels.state = thread->uninit->registers;
    thread->uninit->return_slot = 0;
    machine_labels_start(&thread->head);
    machine_marks_clear(&thread->head);
}

void uninit_forget(struct thread *thread, struct range written)
{
    if (!agent.boot->keeps_marks)
        return;
    machine_marks_clear(&thread->head);
    marks_clear(written.start, written.end - written.start);
}

static void mark_frame(struct thread_head *head, const struct uninit_frame *frame)
{
    uint64_t top = *cpu_sp(&head->cpu) - frame->skipped, size = frame->size;
    if (!size)
        size = head->cpu.registers[frame->size_register];
    if (frame->has_end)
        size = top - size;
    if (frame->is_red_zone)
        head->labels.has_new_red_zone = false;
    if (size <= MIN(top, LARGEST_MARKED))
        marks_set(top - size, size, frame->site.pc);
}

static void mark_block(struct cpu_state *cpu)
{
    /* No block has been above this, so there is nothing to clear. */
    static uint64_t used_end;
    uint64_t start = *cpu_argument(cpu, 0), size = *cpu_argument(cpu, 1);
    uint64_t marked = *cpu_argument(cpu, 2) ? 0 : MIN(size, LARGEST_MARKED);
    if (start < used_end) {
        marks_clear(start + marked, size - marked);
        marks_clear_origins(start, marked);
    }
    used_end = MAX(used_end, start + size);
    marks_set(start, marked, 0);
}

void uninit_visit(struct thread *thread, const struct label_site *site)
{
    if (site->kind == UNINIT_SITE_INSTRUCTION)
        machine_marks_step(&thread->head, site);
    else if (site->kind == UNINIT_SITE_FRAME)
        mark_frame(&thread->head, (const struct uninit_frame *)site);
    else if (site->model == UNINIT_NEW_BLOCK)
        mark_block(&thread->head.cpu);
    else
        uninit_enter_routine(thread, site);
}
