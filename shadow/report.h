/* Findings, in AddressSanitizer's words and layout. Each ends the process with SIGABRT. */
#pragma once

#include <signal.h>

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

/* A request for `count` items of `size` bytes, which make more than MAX_BLOCK_SIZE. */
struct refusal {
    const char *function;
    size_t count, size;
    stack_id stack;
};

/* A replaced function was asked to access `size` bytes, not all of them in bounds. */
NORETURN void report_range(const void *pointer, size_t size, enum access access);
/* The same, where it is known which object they leave. */
NORETURN void report_object(const struct memory_object *object, const void *pointer, size_t size,
                            enum access access);
/* The handler of a SIGSEGV that heap_claims_fault(), or that stands for a failed inline check. */
NORETURN void report_fault(int number, siginfo_t *info, void *context);
NORETURN void report_overlap(const char *function, struct range to, struct range from);
/* Returns unless the options make the request itself a finding. */
void report_oversized(const struct refusal *refusal);
/* The byte at `address`, in a block's slack or in a freed block, has changed. */
NORETURN void report_late_write(uintptr_t address);
NORETURN void report_double_free(const struct block *block);
NORETURN void report_bad_free(uintptr_t address);
NORETURN void report_mismatch(const struct block *block, enum family freed_with);
NORETURN void report_wrong_size(const struct block *block, size_t size);
NORETURN void report_leaks(const struct leak *leaks, size_t count);

bool report_under_way(void);
