#include "forkserver/afl/screening.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "forkserver/feedback/crash_slots.h"

#define MEMORY_LIMIT (2 * GIB)

enum {
    PAUSE = 12, /* times what a look or a check took */
    UNINIT_SLOWDOWN = 4,
    MAX_MAPS = 1 << 20, /* then they are all new again */
};

int screening_init(struct screening *screening, const struct runner_options *plain,
                   const char *output_folder)
{
    struct target *target = &screening->target;
    *screening = (struct screening){.target = target_with_checks(plain->target)};
    /* The clean-up has faults too. */
    target->exits = (text_list){0};
    int result = 0;
    vec_each (exit, &plain->target->exits)
        if (strcmp(*exit, TARGET_EXIT_AUTO) != 0)
            result = result ?: vec_push(&target->exits, *exit);
    screening->options = (struct runner_options){target, .memory_limit = MEMORY_LIMIT,
                                                 .skips_startup = plain->skips_startup,
                                                 .environment = plain->environment};
    screening->folder = text_format("%s/" SCREENING_FOLDER, output_folder);
    return screening->folder ? result : -ERROR_MEMORY;
}

void screening_finish(struct screening *screening)
{
    runner_destroy(screening->runner);
    runner_destroy(screening->uninit.runner);
    free(screening->uninit.seen_slots);
    free(screening->uninit.fault_slots);
    vec_finish(&screening->target.exits);
    free(screening->folder);
    table_finish(&screening->maps);
    free(screening->fault_slots);
    vec_finish(&screening->input);
}

/* Of which slots are hit. A map's size is a multiple of eight. */
static uint64_t hash_slots(const uint8_t *map, size_t size)
{
    const uint64_t low = UINT64_C(0x7f7f7f7f7f7f7f7f);
    uint64_t hash = 0;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, map + at, sizeof word);
        if (word) {
            uint64_t hit = (((word & low) + low) | word) & ~low;
            hash = (hash ^ hash >> 29 ^ (hit >> 7) ^ at << 1) * UINT64_C(0x9e3779b97f4a7c15) + at;
        }
    }
    return hash;
}

static void pause_after(struct screening *screening, uint64_t start)
{
    screening->next_turn = MAX(screening->next_turn, start) + (clock_now() - start) * PAUSE;
}

/* Most runs of a real program have a new map, so they take turns. An input that comes twice in a
 * row has no need to: the client is measuring it for its queue. */
int screening_look(struct screening *screening, const uint8_t *map, size_t map_size,
                   const uint8_t *input, size_t size)
{
    if (!screening->folder)
        return 0;
    uint64_t start = clock_now(), before = screening->last_input;
    screening->last_input = XXH3_64bits(input, size);
    if (start < screening->next_turn && screening->last_input != before)
        return 0;
    if (screening->maps.count == MAX_MAPS)
        table_clear(&screening->maps);
    uint64_t *meetings = table_insert(&screening->maps, hash_slots(map, map_size), 0);
    if (!meetings || vec_reserve(&screening->input, size + 1) < 0)
        return -ERROR_MEMORY;
    screening->is_due = !(*meetings)++;
    if (screening->is_due)
        memcpy(screening->input.items, input, screening->input.count = size);
    pause_after(screening, start);
    return 0;
}

static int start(struct screening *screening)
{
    if (runner_create(&screening->options, &screening->runner) < 0) {
        log_info("going on without the memory checks: %s", error_message());
        screening->runner = NULL;
        free(screening->folder);
        screening->folder = NULL;
        return 0;
    }
    screening->fault_slots = calloc(1, runner_map_size(screening->runner));
    screening->uninit.seen_slots = calloc(1, runner_map_size(screening->runner));
    return screening->fault_slots && screening->uninit.seen_slots ? 0 : fail_memory();
}

/* Named by its content, so that a resumed campaign neither repeats nor replaces one. */
static int save_fault(const struct screening *screening, int status)
{
    const char *extension = strchr(screening->target.input_name ?: "", '.');
    char *path = text_format("%s/id:%016" PRIx64 ",sig:%02d%.32s", screening->folder,
                             XXH3_64bits(screening->input.items, screening->input.count),
                             WIFSIGNALED(status) ? WTERMSIG(status) : 0, extension ?: "");
    int result = path ? file_make_folder(screening->folder) : -ERROR_MEMORY;
    result = result ?: file_write(path, screening->input.items, screening->input.count);
    free(path);
    return result;
}

static int start_uninit(struct screening *screening)
{
    struct runner_options options = screening->options;
    options.target = &screening->uninit.target;
    screening->uninit.target = screening->target;
    screening->uninit.target.heap.uninit = true;
    screening->uninit.target.reset = RESET_FORK;
    if (runner_create(&options, &screening->uninit.runner) < 0) {
        log_info("going on without --uninit: %s", error_message());
        screening->uninit.runner = NULL;
        screening->uninit.is_left_out = true;
        return 0;
    }
    screening->uninit.fault_slots = calloc(1, runner_map_size(screening->uninit.runner));
    return screening->uninit.fault_slots ? 0 : fail_memory();
}

/* `map` is that of the run with the other checks, which has passed. */
static int check_uninit(struct screening *screening, const uint8_t *map, uint64_t timeout_ms)
{
    if (screening->target.heap.uninit || screening->uninit.is_left_out ||
        !crash_slots_add(screening->uninit.seen_slots, map, runner_map_size(screening->runner)))
        return 0;
    int result = screening->uninit.runner ? 0 : start_uninit(screening);
    struct runner *runner = screening->uninit.runner;
    if (result < 0 || !runner)
        return result;
    struct run_result run;
    result = runner_run(runner, screening->input.items, screening->input.count,
                        timeout_ms * UNINIT_SLOWDOWN, &run);
    if (result < 0 || !run_has_failed(&screening->target, &run) ||
        !crash_slots_add(screening->uninit.fault_slots, run.map, runner_map_size(runner)))
        return result;
    return save_fault(screening, run.status);
}

int screening_check(struct screening *screening, uint64_t timeout_ms)
{
    if (!screening->is_due)
        return 0;
    screening->is_due = false;
    int result = screening->runner ? 0 : start(screening);
    if (result < 0 || !screening->runner)
        return result;
    uint64_t began = clock_now();
    struct run_result run;
    result = runner_run(screening->runner, screening->input.items, screening->input.count,
                        timeout_ms, &run);
    /* The first run translates the program, which says nothing of the others. */
    if (screening->runs++)
        pause_after(screening, began);
    if (result == 0 && run.was_crowded)
        return 0;
    if (result == 0 && !run.timed_out && !run_has_failed(&screening->target, &run))
        return check_uninit(screening, run.map, timeout_ms);
    if (result < 0 || !run_has_failed(&screening->target, &run) ||
        !crash_slots_add(screening->fault_slots, run.map, runner_map_size(screening->runner)))
        return result;
    return save_fault(screening, run.status);
}
