/* Memory checks at a fraction of their cost. Runs stay unchecked, and an input whose map, counts
 * aside, is new runs once more in a second process that has every check. A zeroed one does nothing.
 */
#pragma once

#include "forkserver/runner.h"

/* In the client's output folder, beside its own `crashes`. */
#define SCREENING_FOLDER "crashes.checked"

struct screening {
    struct runner_options options;
    struct target target;
    struct runner *runner; /* started for the first input */
    char *folder;          /* NULL once it has given up */
    struct table maps;     /* the hashes of those that have been checked */
    uint8_t *fault_slots;
    VEC(uint8_t) input; /* that is due */
    bool is_due;
    uint64_t last_input, next_turn;
    uint64_t runs;
    /* --uninit costs more, so it has a third process, for the inputs that bring a new slot. */
    struct {
        struct target target;
        struct runner *runner;
        uint8_t *seen_slots, *fault_slots;
        bool is_left_out;
    } uninit;
};

/* `plain` is borrowed. Finish `screening` whatever the result. */
int screening_init(struct screening *screening, const struct runner_options *plain,
                   const char *output_folder);
void screening_finish(struct screening *screening);

/* After each plain run that has ended well. May set `is_due`. */
int screening_look(struct screening *screening, const uint8_t *map, size_t map_size,
                   const uint8_t *input, size_t size);
/* Checks the input that is due, if any. The client's clock must be stopped. */
int screening_check(struct screening *screening, uint64_t timeout_ms);
