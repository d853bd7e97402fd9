/* The settings in HWCOV_HEAP, which docs/checks.md lists. */
#pragma once

#include <limits.h>

#include "base/util.h"

enum guard_kind {
    GUARDS_AUTO,     /* guard regions (Linux 6.15) if they work, else mprotect() */
    GUARDS_MPROTECT, /* takes two mappings for each live block */
    GUARDS_INLINE,   /* none: translated code checks the shadow */
};

enum stack_kind {
    STACKS_FULL,
    STACKS_SITES,
};

/* When a request above MAX_BLOCK_SIZE is a finding. */
enum oversized_rule {
    OVERSIZED_IF_USED, /* once the program uses the NULL that it got */
    OVERSIZED_ALWAYS,
    OVERSIZED_NEVER,
};

/* All numbers are of one type, so that one table can set them. */
struct heap_settings {
    size_t guards;      /* enum guard_kind */
    size_t stacks;      /* enum stack_kind */
    size_t heap, stack; /* for hwcov to set */
    size_t symbolize, leaks, mismatch, overlap, exact;
    size_t oversized;   /* enum oversized_rule */
    size_t has_private; /* hwcov redirects a private allocator, so malloc() need not be ours */
    size_t budget;      /* granules handed out before an address is used again */
    size_t live;        /* small blocks that may have pages of their own at one time */
    char log[PATH_MAX];
};

extern struct heap_settings options;

/* Ends the process with code 125 if `text` is bad: a misspelt check must not pass for a clean
 * run. */
void options_parse(const char *text);
