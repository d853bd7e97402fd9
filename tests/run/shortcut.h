/* Lets a thread run at full speed through the system's libraries, whose decisions no test judges,
 * and which would be nine steps in ten. Meanwhile every byte of the program's own code is a
 * breakpoint, so the thread stops however it comes back. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    SHORTCUT_MAPPINGS = 16
};

struct code_mapping {
    uint64_t start, end;
    bool is_system;
    void *original; /* while it is covered with breakpoints */
};

/* Zeroed, it has yet to read the mappings. */
struct shortcut {
    struct code_mapping mappings[SHORTCUT_MAPPINGS];
    size_t count;
};

/* False if `pc` is not in a system library. No other thread may run in that memory, and this one
 * may not complete a system call, until shortcut_end(). */
bool shortcut_begin(struct shortcut *shortcut, pid_t thread, uint64_t pc);
/* Puts the code back. Says whether `address` was covered. */
bool shortcut_end(struct shortcut *shortcut, pid_t thread, uint64_t address);
