/* Walks the stack of a process that still stands, with libdw. An unwinder keeps the unwind tables
 * from crash to crash. One thread at a time may use it. */
#pragma once

#include "forkserver/runner.h"
#include "forkserver/stack/frame.h"

enum unwind_end {
    UNWIND_DONE,    /* as far as the tables or the limit allow */
    UNWIND_SMASHED, /* the last frame's return address leads to no code */
};

struct source_line {
    const char *file;    /* or NULL */
    const char *inlined; /* the innermost inlined function, or NULL */
    int line;
};

struct unwinder;

int unwinder_create(struct unwinder **created);
void unwinder_destroy(struct unwinder *unwinder);

/* Makes the functions below work on this code. It keeps no pointer to the space. */
void unwinder_load(struct unwinder *unwinder, const struct space *space);
/* Appends frames, from the pc and registers in `state`, until there are `limit`. Gives an
 * enum unwind_end, or an error. */
int unwinder_walk(struct unwinder *unwinder, const struct runner_crash *state, size_t limit,
                  frame_list *frames);
/* The strings last until the next load. */
struct source_line unwinder_source_line(struct unwinder *unwinder, uint64_t address);
/* The same, then the line of each call that was inlined, outwards. Gives their number. C++ names
 * are mangled. */
size_t unwinder_source_lines(struct unwinder *unwinder, uint64_t address, struct source_line *lines,
                             size_t limit);
