/* What probes need of the host's instruction set: finding comparisons, and running an instruction
 * whose place a breakpoint has taken. */
#pragma once

#include "abi/operand.h"
#include "arch/codegen.h"
#include "arch/host.h"

/* Code as a file has it. */
struct code_window {
    const uint8_t *bytes;
    struct range addresses;
    enum isa isa;
};

/* ---- Comparisons ---- */

enum comparison_kind {
    COMPARISON_INTEGER, /* of 2, 4 or 8 bytes */
    COMPARISON_FLOAT,   /* of 4 or 8 */
    COMPARISON_VECTOR,  /* of up to 32 bytes: an inlined memcmp, or a long double */
    COMPARISON_MEMORY,  /* the same by a string instruction: two pointers, then a length */
};

/* The condition that consumes a comparison, as a set. "Not equal" is 0. */
enum relation {
    RELATION_EQUAL = 1,
    RELATION_GREATER = 2,
    RELATION_LESS = 4,
};

struct comparison {
    enum comparison_kind kind;
    uint8_t size, relation;
    /* A test for equality is merged with another before the branch. An ordered comparison is the
     * upper half of one of two words. */
    bool is_piece;
    struct operand operands[3];
};

/* Whether the instruction at `pc` compares two values for a branch, or a conditional set or move,
 * that follows. It is asked of every instruction of INSN_OTHER, so most must be quick to refuse. */
bool probing_find_comparison(const struct code_window *code, uint64_t pc, struct comparison *found);
/* Whether the code from `pc` on, just after a call, soon tests what the call returned. */
bool probing_tests_result(const struct code_window *code, uint64_t pc);

enum constant_role {
    CONSTANT_NONE,
    CONSTANT_USED,   /* by the instruction itself */
    CONSTANT_LOADED, /* into a register, for those that follow */
};

/* Whether a mutator is unlikely to hit on this number. Its arithmetic reaches the small ones, and
 * it knows limits and masks, which are one run of ones or of zeros. */
static inline bool probing_is_magic(uint64_t value, unsigned size)
{
    const int64_t small = 1024;
    unsigned unused = 64 - 8 * size;
    int64_t number = (int64_t)(value << unused) >> unused;
    return (number > small || number < -small) &&
           __builtin_popcountll((uint64_t)(number ^ number >> 1)) > 2;
}

/* The size, of 2 bytes at least, that a number had before it was widened to be compared. */
static inline unsigned probing_field_size(uint64_t value, unsigned size)
{
    while (size > 2 && !(value << (64 - 8 * size) >> (64 - 4 * size)))
        size /= 2;
    return size;
}

/* A quick guess at whether the instruction holds a magic number or an address. It may see one
 * where there is none. */
enum constant_role probing_constant_role(const struct code_window *code, uint64_t pc);
/* `starts` has a bit for each instruction from `pc` on. Clears most of those that have no role. */
uint64_t probing_screen_constants(const struct code_window *code, uint64_t pc, uint64_t starts);

/* A general register by its name in lower case, and how many bytes that name covers. */
bool probing_find_register(const char *name, struct operand *operand, unsigned *size);

/* ---- Stepping over a probe ---- */

/* False unless the instruction at `pc` is a conditional branch, or an indirect jump or call. */
bool probing_find_decision(const struct code_window *code, uint64_t pc, struct decision *found);

/* Emits code that does what the instruction at `pc` does, of whatever class, and goes on in the
 * original code. It has a point wherever it may fault. With `is_traced`, it leaves so that a trace
 * unit shows where it goes on. False if there is no valid instruction. */
bool probing_emit_step(struct emitter *out, const struct code_window *code, uint64_t pc,
                       bool is_traced);

/* Emits a callout to the agent with EXIT_PROBE, `site` and the state at `pc`, which comes back to
 * what is emitted next. It is passed by while the byte at the address `gate` is not 0. */
void probing_emit_callout(struct emitter *out, uint64_t pc, uint32_t site, uint64_t gate);

/* A jump to put in place of the `room` bytes at `pc`. False if none fits, or reaches. */
bool probing_make_jump(enum isa isa, uint64_t pc, size_t room, uint64_t destination,
                       struct host_code *jump);

/* ---- Redirecting a function. All but the first emit whole functions, for the host's ABI. ---- */

/* As probing_make_jump(), for the start of a function. `jump` says how much room it takes. */
bool probing_make_entry_jump(const struct code_window *code, uint64_t pc, uint64_t destination,
                             struct host_code *jump);
/* As probing_emit_step(), for the instructions up to `end`, of which only the last may branch. A
 * signal's handler never returns to any of their addresses. */
bool probing_emit_original(struct emitter *out, const struct code_window *code, uint64_t pc,
                           uint64_t end, bool is_traced);
void probing_emit_far_jump(struct emitter *out, uint64_t destination);
/* To the address that `slot` holds by then. */
void probing_emit_slot_jump(struct emitter *out, uint64_t slot);
void probing_emit_return(struct emitter *out, uint64_t value);
/* Calls `original`, stores its result at `slot`, and returns `value`. */
void probing_emit_resolver(struct emitter *out, uint64_t original, uint64_t slot, uint64_t value);

/* The registers that a function may change; a bit for each. */
struct clobbers {
    uint32_t general, vectors;
    bool writes_others;      /* of a kind that the decoder does not describe */
    bool has_unknown_result; /* it may come from code that was not seen */
};

enum {
    PROBING_STACK_ARGUMENTS = 16 /* words */
};

/* Calls `destination` with the same arguments, and keeps all other registers than `clobbers`. It
 * has a frame pointer, but no unwind table. */
void probing_emit_guarded_call(struct emitter *out, uint64_t destination, struct clobbers clobbers);
