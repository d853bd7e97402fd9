/* The code sequences that an architecture gives the translator. None changes the flags unless told
 * that it may, or the memory below the stack pointer: leaf functions keep data there. */
#pragma once

#include "arch/instruction.h"
#include "arch/thread_head.h"

/* Code being written. Past `end` nothing is stored, and `overflowed` is set. */
struct emitter {
    uint8_t *cursor, *end;
    uint64_t address; /* of `cursor`, in the target */
    bool overflowed;
    /* No instruction here uses SCRATCH_SECOND, so the program's value stays in the thread's head,
     * and sequences neither save nor restore it. */
    bool scratch_stays_saved;
    bool is_guarded;           /* as the region of the original is */
    uint32_t counter_base;     /* what the code here can count from, with no more ado; or 0 */
    struct code_point *points; /* NULL for code that needs none */
    size_t point_count, point_capacity;
    uint64_t points_base;
    enum isa isa;   /* of the program */
    bool is_native; /* the code runs among the program's own, and not among translations */
};

static inline void emitter_add_point(struct emitter *out, uint64_t pc, uint32_t flags)
{
    if (!out->points)
        return;
    uint32_t offset = out->address - out->points_base;
    /* A later claim on the same code is the more exact one. */
    if (out->point_count && out->points[out->point_count - 1].offset == offset)
        out->point_count--;
    if (out->point_count == out->point_capacity)
        out->overflowed = true;
    else
        out->points[out->point_count++] = (struct code_point){offset, flags, pc};
}

/* A branch whose destination is set later. */
struct branch {
    uint8_t *field;
    uint64_t origin;
};

/* The code that all translations in one area share. */
struct lookup_stubs {
    uint64_t lookup;              /* struct lookup_tables */
    uint64_t miss[LANDING_KINDS]; /* after the first table */
};

/* How a translated branch finds its way by look-up. */
struct route {
    enum exit_reason reason; /* for the agent, if the look-up is skipped */
    uint32_t site;           /* tells the landing or the agent where it comes from */
    uint64_t destination;    /* if it is a constant */
};

/* Masks for `flags_read` and `flags_killed`: all, and those that a counter's increment changes. */
extern const uint16_t ARITHMETIC_FLAGS, COUNTER_FLAGS;
/* The most instructions that are translated at once. */
extern const size_t UNIT_CAPACITY;
/* Two addresses of the same code have one place in the instruction cache if they are a multiple of
 * this apart. */
extern const size_t CODE_ALIAS_SPAN;
/* Whether code in `area` can address all of `addresses` relative to itself. */
bool codegen_reaches(struct range area, struct range addresses);

/* Records that the cursor stands for the original state at `pc`. */
void codegen_point(struct emitter *out, uint64_t pc, uint32_t flags);
/* Atomic for threads that run the code meanwhile. */
void codegen_link(struct branch branch, uint64_t destination);
void codegen_align(struct emitter *out, unsigned alignment);
struct lookup_stubs codegen_lookup_stubs(struct emitter *out, uint64_t lookup);

/* What a sequence can borrow. It is saved in the thread's head, never on the stack. */
enum scratch {
    SCRATCH_FIRST = 1,
    SCRATCH_SECOND = 2, /* the one that can stay saved */
    SCRATCH_BOTH = SCRATCH_FIRST | SCRATCH_SECOND,
    SCRATCH_FLAGS = 4, /* saving them may take a further register of the program's */
};

void codegen_save(struct emitter *out, unsigned scratch);
void codegen_restore(struct emitter *out, unsigned scratch);
/* Emits a word for code in the same area to read, and gives its address. */
uint64_t codegen_literal(struct emitter *cold, uint64_t value);

/* Any instruction that does not branch. */
void codegen_copy(struct emitter *out, const struct instruction *op);
/* Raises the signal that an invalid instruction would. */
void codegen_invalid(struct emitter *out);
struct branch codegen_jump(struct emitter *out);
/* Comes before a jump to other code, which may expect SCRATCH_SECOND in either place. */
void codegen_sync_scratch(struct emitter *out);
struct branch codegen_conditional(struct emitter *out, const struct instruction *op);

/* A call goes to a prologue, which puts the original return address on the stack. The landing for
 * the return comes next, where the CPU predicts it. */
struct branch codegen_call(struct emitter *out, const struct instruction *op);
void codegen_prologue(struct emitter *out);
/* For a call to the next instruction, by which 32-bit x86 code learns its address. As a real call
 * it would make the CPU mispredict the returns after it. False if it is left to codegen_call(). */
bool codegen_call_in_place(struct emitter *out, const struct instruction *op);
/* Comes after a call that has no landing. `pc` is where it returns to. */
void codegen_no_landing(struct emitter *out, uint64_t pc);
/* An indirect call is codegen_load_target(), then codegen_call_loaded() to a stub that holds
 * codegen_store_return() and codegen_dispatch(). A jump is the first and the last. */
void codegen_load_target(struct emitter *out, const struct instruction *op);
void codegen_load_constant(struct emitter *out, uint64_t target);
struct branch codegen_call_loaded(struct emitter *out, const struct instruction *op);
void codegen_store_return(struct emitter *out, const struct instruction *op);
void codegen_dispatch(struct emitter *out, const struct lookup_stubs *stubs, struct route route,
                      bool looks_up);
void codegen_return(struct emitter *out, const struct lookup_stubs *stubs,
                    const struct instruction *op, bool looks_up);
/* Where a look-up arrives. It leaves SCRATCH_BOTH to be restored. */
void codegen_landing(struct emitter *out, const struct lookup_stubs *stubs, enum entrance kind,
                     uint64_t pc);
/* After that of a jump, in guarded code: leaves it to the agent if the branch may not land on the
 * instruction that starts with `bytes`. */
void codegen_guard(struct emitter *out, const uint8_t *bytes);

/* Goes to the agent with the state at `pc`. It goes on from there by look-up. */
void codegen_exit(struct emitter *out, enum exit_reason reason, uint64_t pc);
/* The same, coming back to what is emitted next. */
void codegen_callout(struct emitter *out, enum exit_reason reason, uint64_t pc, uint32_t site);
/* A callout with EXIT_PROBE, which is passed by while the byte at the address `gate` is not 0. */
void codegen_probe(struct emitter *out, uint64_t pc, uint32_t site, uint64_t gate);
/* Goes on only if `size` bytes at `pc` are still `bytes`. */
void codegen_check(struct emitter *out, struct emitter *cold, uint64_t pc, const uint8_t *bytes,
                   size_t size);

/* Adds 1 to the 1 or 8 bytes at `offset` in the lane. */
void codegen_count(struct emitter *out, uint32_t offset, unsigned size, bool keep_flags);
/* Where a counter's address takes an instruction of its own, neighbours can share that. The first
 * gives the base for an offset, or 0 if there is no such need. The second emits the instruction,
 * unless the emitter has that base. */
uint32_t codegen_counter_base(uint32_t offset);
void codegen_set_counter_base(struct emitter *out, uint32_t base);
/* As codegen_count(), in a landing, for the byte at `offset` plus the route's site. */
void codegen_count_by_site(struct emitter *out, uint32_t offset, bool keep_flags);
/* Appends an outcome to the lane's bits. `pc` is where the branch went. */
void codegen_outcome(struct emitter *out, struct emitter *cold, bool taken, uint64_t pc);

/* Whether the address of a memory operand can be worked out; not so for thread-local data. */
bool codegen_can_address(const struct operand *access);
/* Puts that address, plus `bias`, into SCRATCH_SECOND. No register may have changed since `pc`. */
void codegen_load_address(struct emitter *out, uint64_t pc, const struct operand *access,
                          int32_t bias);
/* After that, with the margin as the bias and all scratch borrowed: goes to `failure` if the access
 * is in the arena, but not in a live block. `literal` holds the shadow's address. */
void codegen_check_bounds(struct emitter *out, const struct heap_control *heap, uint64_t literal,
                          struct heap_access access, uint64_t failure);
/* Goes to the agent with EXIT_BAD_ACCESS. Gives the branch by which it comes back. */
struct branch codegen_report_access(struct emitter *cold, uint64_t pc, struct heap_access access);

/* For --stack and --globals. These need all scratch borrowed, and but for the first two an address
 * in SCRATCH_SECOND. `literal` holds the address of the marks. */

/* Sets or clears the marks of `count` words, from `offset` bytes above the stack pointer. */
void codegen_mark(struct emitter *out, uint64_t literal, int32_t offset, unsigned count, bool set);
/* Needs no scratch. */
void codegen_end_run(struct emitter *out, unsigned run);
/* Gives the branch that is taken if the word at the address is marked. */
struct branch codegen_if_marked(struct emitter *out, uint64_t literal);
/* The same if it is outside the bounds of the thread's run. */
struct branch codegen_if_off_run(struct emitter *out, unsigned run);
/* Lets the run go anywhere. */
void codegen_free_run(struct emitter *out, unsigned run);

/* Bytes from the value of a register, or with OPERAND_ABSENT from 0. */
struct span {
    uint8_t base;
    int64_t start;
    uint32_t size;
};

/* Gives the branch that is taken if the address is in the span, or if it is not. */
struct branch codegen_if_within(struct emitter *out, struct span span, bool is_within);
/* Stores it as the thread's `left`. */
void codegen_note_left(struct emitter *out, struct span span);
/* Goes to the agent with EXIT_OBJECT. Gives the branch by which it comes back. */
struct branch codegen_report_object(struct emitter *cold, uint64_t pc, union object_access access);
