/* Call stacks, by unwind tables, so that no frame pointer is needed. */
#pragma once

#include "abi/heap.h"
#include "base/util.h"

/* A stored stack, or just the return address of one call. */
typedef uintptr_t stack_id;

void stacks_init(void);
/* Remembers who called the allocator, as fully as the options ask. Call it without the lock. */
stack_id stack_record(uintptr_t caller);
size_t stack_hash(stack_id id);
uintptr_t stack_site(stack_id id);
void stack_load(stack_id id, struct heap_stack *stack);

/* This thread's stack, from the replaced function that the program called; or in a signal
 * handler, from the interrupted instruction. */
void stack_capture(struct heap_stack *stack, bool in_handler);

/* Whether `address` is in a frame of one of this function's callers. */
bool stack_holds(uintptr_t address);
