/* Prints stacks for a report. Names and lines come from hwcov, or else from libdw.h. */
#pragma once

#include "shadow/stacks.h"

/* One line for each frame, inlined ones too, then a blank line. */
void symbols_print_stack(const struct heap_stack *stack);
/* The place of the first frame outside the checker, to end a SUMMARY line. */
void symbols_print_summary(const struct heap_stack *stack);
/* How many bytes the instruction accesses, or 0 if unknown. */
size_t symbols_access_size(uintptr_t pc);
/* Calls `print`, which alone may use the above. */
void symbols_call(void (*print)(void));
