/* What the translator needs of an architecture: decoded instructions, and the code sequences that
 * stand for them. No sequence changes the flags unless told that it may, or the memory below the
 * stack pointer. A host without a code generator has only codegen_available(), false. */
#pragma once

#include "agent/shared.h"
#include "arch/insn.h"

/* An instruction, with what it takes to move it. */
struct op {
    uint64_t pc;
    const uint8_t *bytes;
    struct insn insn;
    bool is_syscall;
    bool is_padding;      /* does nothing, so needs no copy */
    bool may_use_scratch; /* the register that sequences borrow most */
    uint8_t stem_size;    /* so many of its bytes decide all here but `pc` and the target */
    uint8_t opcode_offset, modrm_offset;
    uint8_t relative_offset; /* of a displacement from the program counter, or 0 */
    /* Of the arithmetic flags: */
    uint16_t flags_read, flags_killed;
};

static inline uint64_t op_next(const struct op *op)
{
    return op->pc + op->insn.size;
}

/* Code being written. Past `end` nothing is stored, and `overflowed` is set. */
struct emitter {
    uint8_t *cursor, *end;
    uint64_t address; /* of `cursor`, in the target */
    bool overflowed;
    /* No instruction here uses the scratch register, so its value stays parked in the thread's
     * head, and sequences neither save nor restore it. */
    bool parks_scratch;
    struct code_point *points; /* NULL for code that needs none */
    size_t point_count, point_capacity;
    uint64_t points_base;
};

/* A branch whose destination is set later. */
struct branch {
    uint8_t *field;
    uint64_t origin;
};

/* The code that all translations in one area share. */
struct glue {
    uint64_t lookup;              /* struct lookup_tables */
    uint64_t miss[LANDING_KINDS]; /* after the first table */
};

/* How a translated indirect branch finds its way. */
struct route {
    enum exit_reason reason;
    uint32_t site;
    bool looks_up; /* otherwise it always asks the agent */
};

bool codegen_available(void);
/* The flags that a plain counter increment would change. */
uint16_t codegen_counter_flags(void);
/* All that `flags_read` and `flags_killed` can hold. */
uint16_t codegen_arithmetic_flags(void);
bool codegen_decode(const uint8_t *bytes, size_t available, uint64_t pc, struct op *op);
/* Whether it may write to memory other than the top of the stack. */
bool codegen_may_store(const struct op *op);
/* Whether code in `area` can address all of `addresses` relative to itself. */
bool codegen_reaches(struct range area, struct range addresses);

/* Records that the cursor stands for the original state at `pc`. */
void codegen_point(struct emitter *out, uint64_t pc, uint32_t flags);
/* Atomic for threads that run the code meanwhile. */
void codegen_link(struct branch branch, uint64_t destination);
void codegen_align(struct emitter *out, unsigned alignment);
void codegen_glue(struct emitter *out, struct glue *glue);

/* Any instruction that does not branch. */
void codegen_copy(struct emitter *out, const struct op *op);
/* Raises the signal that the bytes at `pc` would. */
void codegen_invalid(struct emitter *out);
struct branch codegen_jump(struct emitter *out);
/* Comes before a jump to other code, which may or may not park the scratch register. */
void codegen_hand_over(struct emitter *out);
struct branch codegen_conditional(struct emitter *out, const struct op *op);

/* A call goes to a prologue, which puts the original return address on the stack. The landing for
 * the return comes next, where the CPU predicts it. */
struct branch codegen_call(struct emitter *out, const struct op *op);
void codegen_prologue(struct emitter *out);
/* An indirect call is codegen_load_target(), then codegen_call_loaded() to a stub that holds
 * codegen_store_return() and codegen_dispatch(). A jump is the first and the last. */
void codegen_load_target(struct emitter *out, const struct op *op);
void codegen_load_constant(struct emitter *out, uint64_t target);
struct branch codegen_call_loaded(struct emitter *out, const struct op *op);
void codegen_store_return(struct emitter *out, const struct op *op);
void codegen_dispatch(struct emitter *out, const struct glue *glue, struct route route);
void codegen_return(struct emitter *out, const struct glue *glue, const struct op *op,
                    bool looks_up);
/* Where a look-up arrives. If `map_offset` is not 0, it counts the lane's byte at that offset plus
 * the site. */
void codegen_landing(struct emitter *out, const struct glue *glue, enum entrance kind, uint64_t pc,
                     uint32_t map_offset, bool keep_flags);

/* Goes to the agent with the state at `pc`. `resume` is the code to come back to, or 0. */
void codegen_exit(struct emitter *out, enum exit_reason reason, uint64_t pc, uint64_t resume);
/* The same, coming back to what is emitted next. */
void codegen_visit(struct emitter *out, enum exit_reason reason, uint64_t pc, uint32_t site);
/* Goes on only if `size` bytes at `pc` are still `bytes`. */
void codegen_check(struct emitter *out, struct emitter *cold, uint64_t pc, const uint8_t *bytes,
                   size_t size);

/* Adds 1 to the 1 or 8 bytes at `offset` in the lane. */
void codegen_count(struct emitter *out, uint32_t offset, unsigned size, bool keep_flags);
/* Appends an outcome to the lane's bits. `pc` is where the branch went. */
void codegen_outcome(struct emitter *out, struct emitter *cold, bool taken, uint64_t pc);

/* A load or store that may reach the heap. */
struct op_access {
    struct heap_access kind;
    int base, index; /* register numbers, or -1 */
    unsigned scale;
    int32_t displacement;
};

enum {
    OP_MAX_ACCESSES = 2
};

struct shadow_check {
    const struct heap_control *heap;
    uint64_t constant; /* from codegen_shadow_constant(), in the same area */
    bool keep_flags;
};

/* Fills `accesses`, and says how many there are. */
size_t codegen_accesses(const struct op *op, struct op_access *accesses);
uint64_t codegen_shadow_constant(struct emitter *cold, const struct heap_control *heap);
/* Goes to the agent with EXIT_BAD_ACCESS if the access is in the arena, but not in a live block. */
void codegen_check_access(struct emitter *out, struct emitter *cold, const struct op *op,
                          const struct op_access *access, const struct shadow_check *check);
