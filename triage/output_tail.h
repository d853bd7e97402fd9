/* The end of what a target writes, however much that is. Thread-safe. */
#pragma once

#include "base/util.h"

enum {
    OUTPUT_TAIL_SIZE = 64 << 10
};

struct output_tail;

int output_tail_create(struct output_tail **created);
void output_tail_destroy(struct output_tail *tail);
/* Borrowed: where the target is to write. */
int output_tail_fd(const struct output_tail *tail);
/* Forgets all that has been written. Unless `into` is NULL, first copies the end of it there, up to
 * OUTPUT_TAIL_SIZE bytes, and gives that number. */
size_t output_tail_take(struct output_tail *tail, char *into);
