/* The last inputs that one process ran, for a crash that needs them to recur. */
#pragma once

#include "base/util.h"
#include "base/vec.h"

enum {
    HISTORY_LENGTH = 256,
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
void history_clear(struct history *history);
void history_finish(struct history *history);
/* Writes the inputs to a new folder within `parent`, and gives its name, to be freed. */
int history_save(const struct history *history, const char *parent, int signal, char **folder);
