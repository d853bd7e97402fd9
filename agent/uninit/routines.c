/* String routines, checked as if they read one byte at a time and no more than they need. */
#include "agent/uninit/internal.h"

enum {
    WORD = sizeof(uint64_t),
    CASE_BIT = 'a' - 'A',
};

/* Reads the target's bytes by aligned words. */
struct reader {
    uint64_t start;
    uint64_t word_address, word;
    uint64_t address; /* of the last byte */
    uint8_t byte, marks;
};

static struct reader reader_at(uint64_t start)
{
    return (struct reader){start, .word_address = 1};
}

/* False if it faults. The routine will then do so itself. */
static inline bool read_byte(struct reader *reader, uint64_t index)
{
    uint64_t address = reader->address = reader->start + index;
    if (ALIGN_DOWN(address, WORD) != reader->word_address) {
        reader->word_address = ALIGN_DOWN(address, WORD);
        if (!machine_load(reader->word_address, WORD, &reader->word))
            return false;
    }
    reader->byte = reader->word >> 8 * (address % WORD);
    reader->marks = marks_of_byte(address);
    return true;
}

/* A finding, if the marked bits decide whether the last byte is `value`. */
static bool is_byte(struct thread *thread, const struct reader *reader, uint8_t value)
{
    if (reader->marks && !((reader->byte ^ value) & ~reader->marks))
        marks_report(&thread->head, HEAP_USE_ARGUMENT, marks_search(reader->address, 1));
    return reader->byte == value;
}

static void find(struct thread *thread, uint64_t start, uint8_t wanted, uint64_t limit,
                 unsigned traits)
{
    struct reader reader = reader_at(start);
    for (uint64_t i = 0; i < limit; i++)
        if (!read_byte(&reader, traits & MODEL_BACKWARDS ? limit - 1 - i : i) ||
            is_byte(thread, &reader, wanted) ||
            ((traits & MODEL_TEXT) && is_byte(thread, &reader, 0)))
            return;
}

static uint8_t folded(uint8_t byte, unsigned traits)
{
    return (traits & MODEL_FOLDS_CASE) && byte >= 'A' && byte <= 'Z' ? byte | CASE_BIT : byte;
}

/* True if they are equal up to `limit`, or to the end of the second. */
static bool compare(struct thread *thread, uint64_t first, uint64_t second, uint64_t limit,
                    unsigned traits)
{
    struct reader a = reader_at(first), b = reader_at(second);
    for (uint64_t i = 0; i < limit; i++) {
        if (!read_byte(&a, i) || !read_byte(&b, i))
            return false;
        if ((a.marks || b.marks) && !((a.byte ^ b.byte) & ~a.marks & ~b.marks))
            marks_report(&thread->head, HEAP_USE_ARGUMENT,
                         marks_search(a.marks ? a.address : b.address, 1));
        if ((traits & MODEL_TEXT) && !b.byte)
            return true;
        if (folded(a.byte, traits) != folded(b.byte, traits))
            return false;
    }
    return true;
}

static void span(struct thread *thread, uint64_t text, uint64_t set, bool is_complement)
{
    bool is_member[UINT8_MAX + 1] = {0};
    struct reader reader = reader_at(set);
    for (uint64_t i = 0; read_byte(&reader, i) && !is_byte(thread, &reader, 0); i++)
        is_member[reader.byte] = true;
    reader = reader_at(text);
    for (uint64_t i = 0; read_byte(&reader, i) && !is_byte(thread, &reader, 0); i++)
        if (is_member[reader.byte] == is_complement)
            return;
}

/* Past a budget the text goes unchecked, as this search is quadratic at worst. */
static void search(struct thread *thread, uint64_t text, uint64_t part)
{
    const uint64_t budget = 1 << 24;
    struct reader reader = reader_at(part);
    uint64_t length = 0;
    while (read_byte(&reader, length) && !is_byte(thread, &reader, 0))
        length++;
    reader = reader_at(text);
    for (uint64_t i = 0; length && i < budget / length; i++)
        if (!read_byte(&reader, i) || is_byte(thread, &reader, 0) ||
            compare(thread, text + i, part, length, 0))
            return;
}

static uint64_t argument(struct thread *thread, unsigned index, unsigned size)
{
    struct cpu_state *cpu = &thread->head.cpu;
    const uint64_t *value = (const uint64_t *)cpu_argument(cpu, index);
    uint64_t origin = machine_marks_origin(&thread->head, value - cpu->registers, size);
    if (origin)
        marks_report(&thread->head, HEAP_USE_ARGUMENT, origin);
    return *value;
}

static void check_strings(struct thread *thread, unsigned model, unsigned traits)
{
    uint64_t first = argument(thread, 0, WORD), limit = UINT64_MAX;
    if (traits & MODEL_BOUNDED)
        limit = argument(thread, model == UNINIT_MEASURE ? 1 : 2, WORD);
    if (model == UNINIT_MEASURE || model == UNINIT_APPEND)
        find(thread, first, 0, model == UNINIT_MEASURE ? limit : UINT64_MAX, 0);
    if (model == UNINIT_COPY || model == UNINIT_APPEND)
        find(thread, argument(thread, 1, WORD), 0, limit, 0);
    else if (model == UNINIT_FIND)
        find(thread, first, argument(thread, 1, 1), limit, traits);
    else if (model == UNINIT_COMPARE)
        compare(thread, first, argument(thread, 1, WORD), limit, traits);
    else if (model == UNINIT_SPAN)
        span(thread, first, argument(thread, 1, WORD), traits & MODEL_COMPLEMENT);
    else if (model == UNINIT_SEARCH)
        search(thread, first, argument(thread, 1, WORD));
}

/* Its return is not watched. Once it has returned, its return address lies below the stack pointer,
 * or has been overwritten, or is marked as part of a new frame. */
bool uninit_is_in_routine(struct thread *thread)
{
    const struct uninit_thread *state = thread->uninit;
    uint64_t found;
    return *cpu_sp(&thread->head.cpu) <= state->return_slot &&
           machine_load(state->return_slot, WORD, &found) && found == state->return_pc &&
           !marks_of_byte(state->return_slot);
}

void uninit_enter_routine(struct thread *thread, const struct label_site *site)
{
    struct uninit_thread *state = thread->uninit;
    if (site->model == UNINIT_ARGUMENTS) {
        for (unsigned i = 0; i < site->variant; i++)
            argument(thread, i, WORD);
        return;
    }
    uint64_t sp = *cpu_sp(&thread->head.cpu);
    if (sp != state->return_slot && uninit_is_in_routine(thread))
        return;
    state->return_slot = 0;
    check_strings(thread, site->model, site->variant);
    if (machine_load(sp, WORD, &state->return_pc))
        state->return_slot = sp;
}
