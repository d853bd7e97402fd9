/* What the kernel leaves on the stack of a new program, for the tracer to change before any of its
 * code has run. The strings that are there stay where they are. */
#pragma once

#include <sys/types.h>

#include "base/util.h"
#include "base/vec.h"

typedef VEC(uint64_t) word_list;

struct initial_stack {
    pid_t pid;
    unsigned word_size;
    word_list arguments, variables; /* the addresses of strings */
    word_list auxiliary;            /* a type and a value in turn, without AT_NULL */
    uint64_t end;                   /* of the room for those lists */
};

/* Finish it whatever the result. */
int initial_stack_init(struct initial_stack *stack, pid_t pid, uint64_t sp, unsigned word_size);
void initial_stack_finish(struct initial_stack *stack);
int initial_stack_add_text(struct initial_stack *stack, const char *text, uint64_t *address);
/* Does nothing if the kernel has not given that type. */
void initial_stack_set_auxiliary(struct initial_stack *stack, uint64_t type, uint64_t value);
/* Writes the lists back, and gives the new stack pointer. */
int initial_stack_write(const struct initial_stack *stack, uint64_t *sp);
