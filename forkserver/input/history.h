/* The last inputs that one process ran, for a crash that needs them to recur. */
#pragma once

#include "base/util.h"
#include "base/vec.h"

/* In an instance's output folder. */
#define HISTORY_FOLDER "hwcov-unconfirmed"

enum {
    HISTORY_LENGTH = 1024,
    HISTORY_BYTES = 16 << 20
};

typedef VEC(uint8_t) history_input;

/* A zeroed history is empty. */
struct history {
    history_input inputs[HISTORY_LENGTH];
    uint64_t first, count; /* run numbers: the oldest that is kept, and one past the newest */
    size_t bytes;
};

int history_add(struct history *history, const void *input, size_t size);
int history_add_file(struct history *history, const char *folder, const char *name);
void history_clear(struct history *history);
void history_finish(struct history *history);
/* The input of a run, from `first` up to `count`. */
const history_input *history_at(const struct history *history, uint64_t run);
/* Writes the inputs to a folder within `parent` that is named for the last of them. Gives its name,
 * to be freed. */
int history_save(const struct history *history, const char *parent, int signal, char **folder);
/* Fills an empty history with what an afl-fuzz instance has kept for this crashing input, which
 * comes last. 1 if there is one, 0 if not. */
int history_load(struct history *history, const char *instance_folder, const void *input,
                 size_t size);
