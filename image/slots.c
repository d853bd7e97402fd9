/* The log is text: a counter in hex on each line. Appends are atomic and nothing else changes the
 * file, so all readers see one order without a lock. They also skip the same damaged lines. */
#include "image/slots.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cache.h"
#include "base/error.h"

#define MAX_LOG_SIZE (128 * MIB)
#define NO_COUNTER UINT32_MAX

enum {
    READ_SIZE = 16 << 10,
    MAX_LINE = sizeof "\nffffffff\n",
};

struct slots {
    uint32_t counter_count, size;
    uint8_t *counters;
    uint8_t *is_marked; /* by line */
    uint32_t *slot_of;  /* by counter; 0 for none yet */
    uint8_t *at_home;   /* by counter; all bits are set if its slot is the folded one */
    uint8_t *is_taken;  /* by slot */
    claim_list claims;
    claim_list fresh; /* counters of this run that have no slot */
    int log;          /* or negative */
    char *log_path;
    uint64_t log_offset;
    uint64_t partial; /* the value of the line that is being read */
};

int slots_create(uint32_t counters, uint32_t size, struct slots **slots)
{
    struct slots *made = *slots = calloc(1, sizeof *made);
    if (!made)
        return fail_memory();
    *made = (struct slots){counters, size, .log = -1};
    made->counters = calloc(counters, 1);
    made->is_marked = calloc(counters / SLOTS_LINE, 1);
    made->slot_of = calloc(counters, sizeof *made->slot_of);
    made->at_home = calloc(counters, 1);
    made->is_taken = calloc(size, 1);
    if (!made->counters || !made->is_marked || !made->slot_of || !made->at_home ||
        !made->is_taken || vec_reserve(&made->claims, size) < 0) {
        slots_destroy(made);
        *slots = NULL;
        return fail_memory();
    }
    memset(made->is_taken, true, SLOTS_RESERVED);
    return 0;
}

void slots_destroy(struct slots *slots)
{
    if (!slots)
        return;
    if (slots->log >= 0)
        close(slots->log);
    free(slots->log_path);
    free(slots->counters);
    free(slots->is_marked);
    free(slots->slot_of);
    free(slots->at_home);
    free(slots->is_taken);
    vec_finish(&slots->claims);
    vec_finish(&slots->fresh);
    free(slots);
}

static bool is_full(const struct slots *slots)
{
    return slots->claims.count == slots->size - SLOTS_RESERVED;
}

static void give_slot(struct slots *slots, uint32_t counter, uint32_t slot)
{
    slots->slot_of[counter] = slot;
    slots->at_home[counter] = slot == counter % slots->size ? UINT8_MAX : 0;
}

/* Not the next free slot after its own: its neighbours in the code will want those. */
static uint32_t other_slot(const struct slots *slots, uint32_t counter)
{
    uint32_t start = (uint64_t)(counter * 0x9e3779b1U) * slots->size >> 32;
    const uint8_t *found = memchr(slots->is_taken + start, false, slots->size - start)
                               ?: memchr(slots->is_taken, false, start);
    return found - slots->is_taken;
}

void slots_claim(struct slots *slots, uint64_t counter)
{
    if (counter < SLOTS_RESERVED || counter >= slots->counter_count || slots->slot_of[counter] ||
        is_full(slots))
        return;
    uint32_t slot = counter % slots->size;
    if (slots->is_taken[slot])
        slot = other_slot(slots, counter);
    slots->is_taken[slot] = true;
    give_slot(slots, counter, slot);
    slots->claims.items[slots->claims.count++] = counter;
}

const claim_list *slots_claims(const struct slots *slots)
{
    return &slots->claims;
}

static void leave_log(struct slots *slots)
{
    log_warning("%s; other hwcov processes will give a few edges of this large program other "
                "slots. Set XDG_CACHE_HOME to a folder that you can write",
                error_message());
    if (slots->log >= 0)
        close(slots->log);
    slots->log = -1;
}

static void read_character(struct slots *slots, char character)
{
    static const char digits[16] = "0123456789abcdef";
    const char *digit = memchr(digits, character, sizeof digits);
    if (character == '\n') {
        slots_claim(slots, slots->partial);
        slots->partial = 0;
    } else if (digit && slots->partial < NO_COUNTER) {
        slots->partial = slots->partial * 16 + (digit - digits);
    } else {
        slots->partial = NO_COUNTER;
    }
}

/* Repeats the claims that have been added since the last time. */
static int read_log(struct slots *slots)
{
    char text[READ_SIZE];
    for (ssize_t count; (count = pread(slots->log, text, sizeof text, (off_t)slots->log_offset));) {
        if (count < 0)
            return fail_errno("cannot read %s", slots->log_path);
        if ((slots->log_offset += count) > MAX_LOG_SIZE)
            return fail(ERROR_LIMIT, "%s has more than %zu MiB, so remove it", slots->log_path,
                        MAX_LOG_SIZE / MIB);
        for (ssize_t i = 0; i < count; i++)
            read_character(slots, text[i]);
    }
    return 0;
}

void slots_share(struct slots *slots, uint64_t hash)
{
    slots->log = cache_open_log((struct cache_key){"map", "slots", hash}, &slots->log_path);
    if (slots->log < 0 || read_log(slots) < 0)
        leave_log(slots);
}

/* In one write, which starts with a line break in case an earlier one was cut short. */
static int append_claims(struct slots *slots)
{
    char *text = malloc(slots->fresh.count * MAX_LINE), *end = text;
    if (!text)
        return fail_memory();
    vec_each (counter, &slots->fresh)
        if (!slots->slot_of[*counter] && !is_full(slots))
            end += snprintf(end, MAX_LINE, "%s%x\n", end == text ? "\n" : "", *counter);
    struct rlimit limit;
    bool fits =
        getrlimit(RLIMIT_FSIZE, &limit) == 0 && slots->log_offset + (end - text) <= limit.rlim_cur;
    errno = fits ? ENOSPC : EFBIG; /* the first is what a short write means */
    int result = fits && write(slots->log, text, end - text) == end - text
                     ? 0
                     : file_fail_to_write(slots->log_path);
    free(text);
    return result;
}

static void claim_fresh(struct slots *slots)
{
    if (slots->log >= 0 && (read_log(slots) < 0 || append_claims(slots) < 0 || read_log(slots) < 0))
        leave_log(slots);
    vec_each (counter, &slots->fresh) {
        slots_claim(slots, *counter);
        if (slots->slot_of[*counter])
            continue;
        give_slot(slots, *counter, MAX(*counter % slots->size, SLOTS_RESERVED));
        log_warning_once("the map folds: runs have reached more edges than its %u bytes hold; "
                         "raise --map-size, or narrow the scope%s%s",
                         slots->size, slots->log >= 0 ? ". To forget earlier runs, remove " : "",
                         slots->log >= 0 ? slots->log_path : "");
    }
}

uint8_t *slots_counters(const struct slots *slots)
{
    return slots->counters;
}

void slots_mark(const struct slots *slots, uint32_t counter)
{
    __atomic_store_n(&slots->is_marked[counter / SLOTS_LINE], true, __ATOMIC_RELAXED);
}

uint32_t slots_next_line(const struct slots *slots, uint32_t start)
{
    size_t line = start / SLOTS_LINE, count = slots->counter_count / SLOTS_LINE;
    const uint8_t *found = memchr(slots->is_marked + line, true, count - line);
    return found ? (found - slots->is_marked) * SLOTS_LINE : slots->counter_count;
}

/* Nearly all counters are at home, and move a line at a time. True if others are left. */
static bool move_home(struct slots *slots, uint32_t line, uint8_t *map)
{
    typedef uint8_t bytes __attribute__((vector_size(16), aligned(1), may_alias));
    typedef uint64_t words __attribute__((vector_size(16)));
    bytes *counts = (bytes *)(slots->counters + line);
    words any = (words)(counts[0] | counts[1] | counts[2] | counts[3]);
    if (!(any[0] | any[1]))
        return false;
    const bytes *at_home = (const bytes *)(slots->at_home + line);
    bytes *home = (bytes *)(map + line % slots->size);
    words left = {0};
    for (size_t i = 0; i < SLOTS_LINE / sizeof(bytes); i++) {
        home[i] += counts[i] & at_home[i];
        counts[i] &= ~at_home[i];
        left |= (words)counts[i];
    }
    return left[0] | left[1];
}

/* A counter without a slot stays, and is listed. */
static int move_others(struct slots *slots, uint32_t line, uint8_t *map)
{
    for (uint32_t counter = MAX(line, SLOTS_RESERVED); counter < line + SLOTS_LINE; counter++) {
        if (!slots->counters[counter])
            continue;
        if (slots->slot_of[counter]) {
            map[slots->slot_of[counter]] += slots->counters[counter];
            slots->counters[counter] = 0;
        } else if (vec_push(&slots->fresh, counter) < 0) {
            return -ERROR_MEMORY;
        }
    }
    return 0;
}

/* Claims are made here, in the order of the counters, so they are the same with every source. */
int slots_move(struct slots *slots, uint8_t *map)
{
    int result = 0;
    slots->fresh.count = 0;
    for (uint32_t line = slots_next_line(slots, 0); line < slots->counter_count;
         line = slots_next_line(slots, line + SLOTS_LINE))
        if (result == 0 && move_home(slots, line, map))
            result = move_others(slots, line, map);
    if (slots->fresh.count)
        claim_fresh(slots);
    vec_each (counter, &slots->fresh) {
        map[slots->slot_of[*counter]] += slots->counters[*counter];
        slots->counters[*counter] = 0;
    }
    return result;
}
