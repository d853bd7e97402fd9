/* A place on a stack, and what the code there tells. */
#pragma once

#include "image/space.h"

/* A caller's frame lies at the last byte of its call, as in sanitizer reports. */
struct frame {
    uint64_t address;
    const struct module *module; /* borrowed from the runner; NULL where there is no known code */
    uint64_t offset;             /* in the module */
    bool in_scope;               /* never in libc, Go's runtime or a sanitizer, even if linked in */
    bool is_runtime;             /* in scope, but taken for the standard library of C++ or Rust */
};

/* Innermost first. */
typedef VEC(struct frame) frame_list;

struct frame frame_at(const struct space *space, uint64_t address);
/* The offsets of the function around it; where none is known, its own byte. */
struct range frame_function(const struct frame *frame);
/* The name in the symbol tables, or NULL. */
const char *frame_symbol(const struct frame *frame);
/* The instruction that starts there. Its target is an offset. */
bool frame_insn(const struct frame *frame, struct insn *insn);

/* Whether a call of that class ends with the frame's byte. */
bool frame_ends_call(const struct frame *frame, enum insn_class class);
/* Where the call that ends there leads, or with `is_slot`, the fixed place that holds that. */
bool frame_call_operand(const struct frame *frame, uint64_t *address, bool *is_slot);
/* Whether that is a direct call of an import, or of the C library in a static program. */
bool frame_calls_runtime(const struct frame *frame);
/* Whether its function holds a return instruction. */
bool frame_function_returns(const struct frame *frame);
/* Whether it ends a direct call of such a function. */
bool frame_callee_returns(const struct frame *frame);
/* Whether its function has a direct jump into those offsets of the same module. */
bool frame_function_jumps_to(const struct frame *frame, struct range offsets);
/* Whether control comes back to a caller's frame with no decision on the way. */
bool frame_loops_blindly(const struct frame *frame);
/* A hash of its function's instruction classes and of its place among them: the same in another
 * build that has only moved the function. */
uint64_t frame_shape(const struct frame *frame);
