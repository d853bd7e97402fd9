/* A profile laid over its binaries: functions, blocks and source lines, covered or not. */
#pragma once

#include "arch/instruction.h"
#include "coverage/analysis/sources.h"
#include "coverage/profile/profile.h"

enum metric {
    METRIC_FUNCTIONS,
    METRIC_BLOCKS,
    METRIC_BRANCHES, /* each side of a conditional branch counts as one */
    METRIC_LINES,
    METRIC_COUNT,
};

/* In the order above, then NULL. */
extern const char *const metric_names[];

struct ratio {
    uint32_t covered, total;
};

/* Instructions that are entered at the top. Every transfer of control ends one, calls too. */
struct block {
    uint64_t count;            /* of its first instruction */
    uint32_t start, last, end; /* `last` is where its last instruction starts */
    uint32_t target;           /* of a direct transfer, or PROFILE_NONE */
    uint32_t first_input;
    uint8_t class;   /* of the last instruction: enum insn_class */
    bool falls_into; /* the instruction at `end` may come next, perhaps after a call returns */
};

struct function_line {
    struct source_place place;
    uint64_t count;
};

struct function {
    struct range offsets;
    struct range blocks, lines; /* indexes */
    const char *symbol;         /* borrowed; NULL if it has none */
    uint64_t calls;
    uint32_t first_input;
    struct source_place place; /* of its definition */
    struct ratio ratios[METRIC_COUNT];
};

struct module_analysis {
    const struct profile_module *counts;
    const struct module *module;
    char *name;             /* the end of its path, as much as tells it from the other modules */
    uint64_t runtime_start; /* see code_runtime_start() */
    VEC(struct function) functions; /* sorted */
    VEC(struct block) blocks;       /* sorted */
    VEC(struct source_row) rows;    /* sorted; empty without DWARF */
    VEC(struct function_line) lines;
    struct ratio ratios[METRIC_COUNT];
};

/* All borrowed. */
struct analysis_options {
    text_list binaries;    /* files, and folders of files, to try before a module's own path */
    text_list source_maps; /* OLD=NEW, for the start of a source path */
};

struct analysis {
    const struct profile *profile;
    struct module_store *store;
    VEC(struct module_analysis) modules; /* by name */
    struct sources sources;
    struct ratio ratios[METRIC_COUNT];
};

/* Refuses a binary of another build. One that is missing is left out with a warning, unless all
 * are. Finish `analysis` whatever the result. */
int analysis_init(struct analysis *analysis, const struct profile *profile,
                  const struct analysis_options *options);
void analysis_finish(struct analysis *analysis);

/* Each gives the one that holds `offset`, or NULL. */
const struct function *analysis_function_at(const struct module_analysis *module, uint64_t offset);
const struct block *analysis_block_at(const struct module_analysis *module, uint64_t offset);
/* The line of the instruction at `offset`; line 0 if there is none. */
struct source_place analysis_place_at(const struct module_analysis *module, uint64_t offset);

/* A new string: the demangled symbol, or sub_ADDRESS. NULL, with the error set, without memory. */
char *analysis_function_name(const struct module_analysis *module, const struct function *function);
/* Whether the block ends in a branch with two sides in scope. If so, sets how often it took each,
 * by enum edge_kind. */
bool analysis_branch_counts(const struct module_analysis *module, const struct block *block,
                            uint64_t counts[2]);

/* Both show addresses as the file gives them. */
void analysis_insn_text(const struct module_analysis *module, uint64_t offset,
                        char text[DISASSEMBLY_MAX_SIZE]);
void analysis_decode(const struct module_analysis *module, uint64_t offset, struct instruction *op,
                     struct operands *operands);

static inline void ratio_count(struct ratio *ratio, bool is_covered)
{
    ratio->covered += is_covered;
    ratio->total++;
}

static inline double ratio_percent(struct ratio ratio)
{
    return ratio.total ? 100.0 * ratio.covered / ratio.total : 0;
}

#define function_each_block(block, module, function)                                    \
    for (const struct block *block = (module)->blocks.items + (function)->blocks.start; \
         block < (module)->blocks.items + (function)->blocks.end; block++)
