/* Findings, in AddressSanitizer's words and layout. Each ends the process with SIGABRT. */
#pragma once

#include <ucontext.h>

#include "shadow/block.h"
#include "shadow/runtime.h"

enum access {
    ACCESS_READ,
    ACCESS_WRITE,
};

/* Blocks that were allocated from one stack, and that nothing leads to. */
struct leak {
    stack_id stack;
    bool indirect; /* reached from other leaked blocks */
    size_t bytes, count;
};

/* A replaced function was asked to access `size` bytes, not all of them in bounds. */
NORETURN void report_range(const void *pointer, size_t size, enum access access);
/* An instruction faulted. `size` is 0 if it was a guard that stopped it: then the context tells
 * the size and the kind of access. */
NORETURN void report_instruction(const ucontext_t *context, uintptr_t address, size_t size,
                                 enum access access);
/* The byte at `address`, in a block's slack or in a freed block, has changed. */
NORETURN void report_late_write(uintptr_t address);
NORETURN void report_double_free(const struct block *block);
NORETURN void report_bad_free(uintptr_t address);
NORETURN void report_mismatch(const struct block *block, enum family freed_with);
NORETURN void report_wrong_size(const struct block *block, size_t size);
NORETURN void report_leaks(const struct leak *leaks, size_t count);

bool report_under_way(void);
/* If this thread is writing a report, ends the process: it has faulted, or hung. */
void report_cut_short(void);
