/* Where a module's variables lie, and how its code comes to address them: all that --stack and
 * --globals know. What the file does not tell for certain is left out. Addresses are offsets.
 * One thread at a time may use a store. */
#pragma once

#include "abi/layouts.h"
#include "abi/operand.h"
#include "image/module.h"

enum address_kind {
    ADDRESS_POINTER,  /* a pointer and a constant */
    ADDRESS_SUM,      /* a pointer and a number of bytes */
    ADDRESS_INDEXED,  /* an element of some array */
    ADDRESS_RUNNING,  /* the same, moved on by a constant in each turn of a loop */
    ADDRESS_ANCHORED, /* an element of a known variable */
};

struct extent {
    int64_t start, end;
};

/* One access of an instruction, whose address is not fixed. */
struct access_site {
    uint64_t offset;
    uint8_t operand; /* its number */
    uint8_t kind;    /* enum address_kind */
    uint8_t run;     /* of ADDRESS_RUNNING: below RUN_SLOTS */
    /* Of ADDRESS_ANCHORED. What lies in `forbidden` but not in `variable` is a fault; further off
     * may be another variable, whose pointer is biased. For a local, both count from the register
     * `base`; else that is OPERAND_ABSENT. */
    uint8_t base;
    struct extent variable, forbidden;
};

enum event_kind {
    EVENT_ENTER, /* the stack pointer is where the call has left it, for these two */
    EVENT_LEAVE,
    EVENT_NEW_RUN,
};

/* What is due before an instruction. */
struct code_event {
    uint64_t offset;
    uint8_t kind; /* enum event_kind */
    uint8_t run;
};

struct frame_row {
    struct range offsets;
    struct frame_rule rule;
};

/* A member that a call passes to a string function. */
struct passed_member {
    uint64_t return_offset;
    unsigned argument;
    struct memory_object member;
};

typedef VEC(struct memory_object) object_list;

/* All lists are sorted. */
struct function_facts {
    struct range offsets;
    int32_t canary;      /* from the CFA, or 0 */
    struct extent guard; /* the largest of its rows, from the CFA */
    VEC(struct frame_row) rows;
    VEC(uint64_t) returns; /* where its calls come back to */
    object_list locals;    /* each followed by its members */
    VEC(struct access_site) sites;
    VEC(struct code_event) events;
    VEC(struct passed_member) passed;
};

struct object_store;

int object_store_create(struct object_store **store);
/* Accepts NULL. */
void object_store_destroy(struct object_store *store);

/* Of the function whose unwind table covers `offset`, or NULL; it lasts as long as the store.
 * Unless `is_in_scope`, only the rows and the returns are worked out. */
int objects_of_function(struct object_store *store, const struct module *module, uint64_t offset,
                        bool is_in_scope, const struct function_facts **facts);
/* Its `base` is FRAME_UNKNOWN where the table has no plain rule. */
struct frame_rule objects_frame_rule(const struct function_facts *facts, uint64_t offset);
/* Whether it has more symbols than it exports. */
bool objects_have_symbols(const struct module *module);
/* The offsets that hold all globals of known size; empty if there are none. */
int objects_global_range(struct object_store *store, const struct module *module,
                         struct range *offsets);
/* Appends those that overlap `offsets`, each followed by its members. */
int objects_list_globals(struct object_store *store, const struct module *module,
                         struct range offsets, object_list *globals);
