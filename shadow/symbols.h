/* Prints stacks for a report. Names and lines come from libdw, which is loaded only then; without
 * it, frames keep their module and offset, and exported functions their names. */
#pragma once

#include "shadow/stacks.h"

/* One line for each frame, inlined ones too, then a blank line. */
void symbols_print_stack(const struct heap_stack *stack);
/* The place of the first frame outside the checker, to end a SUMMARY line. */
void symbols_print_summary(const struct heap_stack *stack);
