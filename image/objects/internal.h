/* What the files behind objects.h share. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/frames.h"
#include "base/error.h"
#include "base/search.h"
#include "base/table.h"
#include "image/objects/objects.h"
#include "image/unwind.h"

enum {
    /* Values are followed through the registers, and through so many slots of the frame. */
    MAX_SLOTS = 32,
    LOCATIONS = REGISTER_COUNT + MAX_SLOTS,
    MAX_TERMS = 3,
};

struct variable {
    struct extent extent;
    const char *name;
    Dwarf_Die type;
    bool has_type;
    bool is_scalar;
    bool is_vague;         /* something is there, but its bounds are not known */
    uint32_t element_size; /* of an array of scalars, or 0 */
};

typedef VEC(struct variable) variable_list;

/* A variable that points to a struct, and where it is from one instruction on. */
struct typed_pointer {
    uint64_t offset; /* or 0, for all of the function */
    int reg;         /* or -1 */
    int64_t slot;
    Dwarf_Die target;
};

struct module_objects {
    const struct module *module;
    const struct frame_convention *convention;
    int dwarf_fd;
    Elf *files[2]; /* the module's, and the one with its DWARF */
    Dwarf_CFI *tables;
    Dwarf *dwarf;
    bool has_read_dwarf;
    listed_functions functions;
    struct table facts;       /* from a function's start, and whether it is in scope */
    struct table subprograms; /* from a function's start to its place in the DWARF */
    struct table global_dies; /* the same for a global */
    struct table results;     /* its keys are the sizes of the structs that functions return */
    variable_list globals;    /* sorted and disjoint */
    unsigned next_run;
};

/* ---- Values, as sums of multiples of symbols. ---- */

enum anchor {
    ANCHOR_NONE,
    ANCHOR_FRAME,
    ANCHOR_MODULE,
};

struct term {
    uint32_t symbol; /* 0 for no term */
    int32_t scale;
};

struct value {
    int64_t constant; /* from the CFA or the module, if it has such an anchor */
    int64_t origin;   /* the first address that the code made, on its way to this one */
    struct term terms[MAX_TERMS];
    uint8_t anchor;     /* enum anchor */
    bool has_origin;    /* the frame's registers have none */
    bool is_difference; /* an address has been subtracted, so it may lead anywhere */
};

struct state {
    struct value at[LOCATIONS];
};

/* A symbol is what an instruction leaves in a location, or what is there as paths meet at it. */
static inline uint32_t symbol_make(size_t step, unsigned location, bool is_join)
{
    return ((step * LOCATIONS + location) << 1 | is_join) + 1;
}

static inline size_t symbol_step(uint32_t symbol)
{
    return (symbol - 1) / 2 / LOCATIONS;
}

static inline unsigned symbol_location(uint32_t symbol)
{
    return (symbol - 1) / 2 % LOCATIONS;
}

static inline bool symbol_is_join(uint32_t symbol)
{
    return (symbol - 1) % 2;
}

/* ---- One function, while it is studied. ---- */

/* A register that points into the frame. */
struct frame_base_register {
    uint8_t number; /* or OPERAND_ABSENT */
    int32_t place;  /* from the CFA */
};

struct step {
    struct instruction op;
    struct operands operands;
    struct frame_rule rule;
    struct frame_base_register bases[2]; /* the first is the rule's */
    uint32_t block;
    bool leads, is_case; /* it starts a block; a table of an indirect jump has it */
    bool is_entered;     /* from outside, in any state */
};

struct flow_block {
    uint32_t first, end;
    VEC(uint32_t) sources;
    bool is_known;
    struct state *out;
};

struct study {
    struct module_objects *owner;
    struct function_facts *facts;
    VEC(struct step) steps;
    VEC(struct flow_block) blocks;
    VEC(uint32_t) order; /* of the blocks, each after its sources but for loops */
    struct state *states;
    bool is_whole; /* every way into its blocks is known */
    bool is_optimized, is_cpp;
    bool is_realigned;
    bool is_large;           /* the address of a variable may be made in steps */
    int64_t frame_size;      /* from the stack pointer to the CFA after the prologue, or 0 */
    variable_list variables; /* sorted and disjoint */
    VEC(struct typed_pointer) pointers;
    VEC(int64_t) exposed;       /* places in the frame whose address is taken */
    VEC(struct extent) touched; /* and those that are accessed directly */
    struct slot {
        int64_t start;
        uint8_t size;
        bool is_private; /* no pointer leads to it */
    } slots[MAX_SLOTS];
    size_t slot_count;
};

/* store.c */
const struct listed_function *store_function_at(const struct module_objects *owner,
                                                uint64_t offset);

/* frames.c */
int frames_read_rows(struct study *study);
/* Whether the stack pointer is where a call has left it. */
bool frames_is_unmade(const struct study *study, const struct step *step);
/* Whether a register points into the frame; and where, from the CFA. */
bool frames_register_place(const struct step *step, unsigned number, int64_t *place);
/* Whether a memory operand, less its index, lies in the frame; and where, from the CFA. */
bool frames_place(const struct step *step, const struct operand *operand, int64_t *place);
/* Finds the canary, the variables and the slots. */
int frames_survey(struct study *study);

/* bases.c: sets each step's `bases`, and the frame's size. */
void bases_find(struct study *study);
/* Whether the step only moves the stack pointer, or points the frame pointer to its record. */
bool bases_is_set_up(const struct study *study, const struct step *step);

/* graph.c */
int graph_decode(struct study *study, bool is_in_scope);
int graph_connect(struct study *study);
/* The step at `offset`, or NULL. */
struct step *graph_step_at(const struct study *study, uint64_t offset);

/* values.c: gives 1 if each block's `out` has settled. */
int values_solve(struct study *study);
void values_enter(const struct study *study, const struct flow_block *block, struct state *state);
void values_advance(const struct study *study, const struct step *step, struct state *state);
struct value values_address(const struct study *study, const struct step *step,
                            const struct state *state, const struct operand *operand);
/* Of a register or a slot; any other operand is taken for 0. */
struct value values_operand(const struct study *study, const struct step *step,
                            const struct state *state, const struct operand *operand);
/* The location of the slot at `place`, or -1. */
int values_slot(const struct study *study, int64_t place, unsigned size);

/* accesses.c: fills the sites, the events and the passed members. */
int accesses_classify(struct study *study);

/* variables.c */
int variables_index(struct module_objects *owner);
int variables_of_function(struct study *study);
void variables_set_type(struct variable *variable, Dwarf_Die *die);
/* Whether a function's result, which has no name, may lie over the variable and up to `end`. */
bool variables_may_hide_result(const struct module_objects *owner, const struct variable *variable,
                               int64_t end);
/* Sorts them, and makes one of those that overlap. */
void variables_merge(variable_list *variables);
/* Appends the variable, and perhaps its members. */
int variables_export(const struct variable *variable, enum object_kind kind, bool with_members,
                     object_list *objects);
/* Appends the arrays of characters in a type that lies at `start`, but for trailing ones. */
int variables_list_members(Dwarf_Die *type, int64_t start, object_list *members);

/* globals.c */
int globals_read(struct module_objects *owner);
