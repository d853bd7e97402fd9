/* A tool is one kind of instrumentation. The translator lays out control flow and knows no tool; it
 * calls their hooks where the code for an event belongs.
 *
 * - Hooks run in the supervisor, once for each translation. What they emit runs in the target.
 * - That code leaves registers, flags and the stack as it found them, since the program goes on
 *   with them. It gets room to work in from tool_borrow().
 * - It cannot fault or see a signal: signals wait for the start of the next original instruction.
 * - Its rare paths go to the cold emitter, and reach C code through codegen_callout(). */
#pragma once

#include "translator/unit.h"

enum {
    MAX_TOOLS = 16
};

/* A unit on its way into the code cache. */
struct translation {
    const struct translator_config *config;
    struct unit unit;
    struct code_area *area;
    struct emitter *out, *cold; /* the area's */
    void *state;                /* during a hook: the tool's own, for the life of the translator */

    /* A tool may set these in `begin`. */
    bool skips_lookup;     /* indirect branches and returns all go through the agent */
    uint32_t block_flags;  /* enum block_flag, for the agent */
    uint32_t counter_base; /* that most of the unit's counters have, from codegen_counter_base() */

    /* The rest is the translator's. */
    struct translator *translator;
    uint32_t active_tools; /* a bit for each */
    int error;             /* the first. Emission goes on, but its code is never published. */
};

/* Every hook but `begin` may be NULL. */
struct tool {
    size_t state_size; /* it starts as zeros */
    /* Whether the tool takes part in this unit. */
    bool (*begin)(struct translation *translation);
    /* Before each instruction, valid or not. */
    void (*on_instruction)(struct translation *translation, const struct instruction *op);
    /* After that, for each of its loads and stores; a copy's source comes first. */
    void (*on_access)(struct translation *translation, const struct instruction *op,
                      const struct operand *access);
    /* On each way out of a conditional branch, if both ends are in scope. */
    void (*on_edge)(struct translation *translation, const struct instruction *branch, bool taken);
    /* Before a call. With a new `route->reason` it is never linked, and goes to `on_dispatch`. */
    void (*on_call)(struct translation *translation, const struct instruction *call,
                    struct route *route);
    /* Where a look-up brings a return back to `pc`. */
    void (*on_return)(struct translation *translation, uint64_t pc);
    /* The two ends of a transfer by look-up: an indirect branch or call, or a direct one that
     * cannot be linked. The first may change the route but emits nothing; `branch` is NULL if
     * control only runs off the end of the unit. The second finds both scratch registers borrowed,
     * and the route's site in the thread's head. */
    void (*on_dispatch)(struct translation *translation, const struct instruction *branch,
                        struct route *route);
    void (*on_landing)(struct translation *translation, uint64_t pc);
    /* After all of the unit's code. Nothing falls into what this emits. */
    void (*on_end)(struct translation *translation);
    /* Frees what the state owns. */
    void (*finish)(void *state);
};

/* Saves what is `wanted` (enum scratch) of the state at `pc`, so that the tool's code may change
 * it. Flags that the program will not read need no saving. Gives the set for codegen_restore(). */
unsigned tool_borrow(struct translation *translation, uint64_t pc, unsigned wanted);
/* Adds 1 to the 1 or 8 bytes at `offset` in the lane's data, in the state at `pc`. */
void tool_count(struct translation *translation, uint64_t pc, size_t offset, unsigned size);
struct edge_end tool_edge_end(const struct translation *translation, uint64_t pc);
struct edge tool_edge(const struct translation *translation, const struct instruction *branch,
                      bool taken);

/* Takes the result of a step, and says whether the translation is still sound. */
static inline bool translation_check(struct translation *translation, int result)
{
    if (result < 0 && !translation->error)
        translation->error = result;
    return !translation->error;
}
