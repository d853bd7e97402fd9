/* A profile laid over its binaries: functions, blocks and source lines, covered or not. */
#pragma once

#include "arch/instruction.h"
#include "coverage/analysis/selection.h"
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
    uint8_t class;     /* of the last instruction: enum insn_class */
    bool falls_into;   /* the instruction at `end` may come next, perhaps after a call returns */
    bool is_hidden;    /* by a filter or a marker, so it counts in no ratio */
    bool hides_branch; /* the same for its last instruction alone */
    bool is_changed;   /* since an old version; see changes_mark() */
};

struct function_line {
    struct source_place place;
    uint64_t count;
};

struct function {
    struct range offsets;
    struct range blocks, lines; /* indexes */
    /* The code that the compiler moved away as unlikely to run; empty if there is none. */
    struct {
        struct range offsets, blocks;
    } cold;
    const char *symbol; /* borrowed; NULL if it has none */
    uint64_t calls;
    uint32_t first_input;
    struct source_place place; /* of its definition */
    struct ratio ratios[METRIC_COUNT];
};

struct cold_part {
    struct range offsets;
    uint32_t owner; /* where its function starts */
};

struct switch_case {
    uint32_t target;
    int64_t value; /* only if the table was read */
};

/* An indirect jump within a function. Where its table cannot be read, the cases are the blocks that
 * nothing else leads to, and all such jumps of a function share them. */
struct switch_jump {
    uint32_t offset;
    uint32_t default_target; /* or PROFILE_NONE */
    struct range cases;      /* indexes; by target, then by value */
    bool was_read;
};

/* In the order of the reports. */
enum module_role {
    ROLE_PROGRAM,
    ROLE_LIBRARY,
    ROLE_UNUSED, /* nothing of it ran but constructors, destructors and what they call */
};

extern const char *const role_names[];

struct module_analysis {
    const struct profile_module *counts;
    const struct module *module;
    char *name;             /* the end of its path, as much as tells it from the other modules */
    uint64_t runtime_start; /* see code_runtime_start() */
    enum module_role role;
    VEC(struct function) functions;   /* sorted */
    VEC(struct cold_part) cold_parts; /* sorted */
    VEC(struct switch_jump) switches; /* sorted */
    VEC(struct switch_case) cases;
    VEC(struct block) blocks;    /* sorted */
    VEC(struct source_row) rows; /* sorted; empty without DWARF */
    VEC(struct function_line) lines;
    struct ratio ratios[METRIC_COUNT];
};

/* All borrowed. */
struct analysis_options {
    text_list binaries;     /* files, and folders of files, to try before a module's own path */
    text_list source_maps;  /* OLD=NEW, for the start of a source path */
    text_list symbol_lists; /* [MODULE=]FILE, with names for functions that have none */
    struct globs sources, functions; /* what to report on */
    bool no_markers;                 /* LCOV_EXCL comments have no effect */
    bool skips_lines;                /* DWARF is not read */
};

static inline bool analysis_is_filtered(const struct analysis_options *options)
{
    return globs_are_given(&options->sources) || globs_are_given(&options->functions);
}

struct analysis {
    const struct profile *profile;
    struct module_store *store;
    VEC(struct module_analysis) modules; /* by role, then by the blocks that ran */
    text_list names;                     /* of functions, from symbol lists */
    struct sources sources;
    struct ratio ratios[METRIC_COUNT];
};

/* Refuses a binary of another build. One that is missing is left out with a warning, unless all
 * are. Finish `analysis` whatever the result. */
int analysis_init(struct analysis *analysis, const struct profile *profile,
                  const struct analysis_options *options);
void analysis_finish(struct analysis *analysis);

/* How many modules, from the first, a summary is about: those that were used, or else all. */
size_t analysis_leading_modules(const struct analysis *analysis);
/* Whether any of those has source lines. */
bool analysis_leads_with_lines(const struct analysis *analysis);

/* Each gives the one that holds `offset`, or NULL. */
const struct function *analysis_function_at(const struct module_analysis *module, uint64_t offset);
const struct block *analysis_block_at(const struct module_analysis *module, uint64_t offset);
/* The switch that ends the block, or NULL. */
const struct switch_jump *analysis_switch_of(const struct module_analysis *module,
                                             const struct block *block);
/* The line of the instruction at `offset`; line 0 if there is none. */
struct source_place analysis_place_at(const struct module_analysis *module, uint64_t offset);

/* A new string: the demangled symbol, or sub_ADDRESS. NULL, with the error set, without memory. */
char *analysis_function_name(const struct module_analysis *module, const struct function *function);
/* As code_callee_name(), with the names from symbol lists too. */
const char *analysis_callee_name(const struct module_analysis *module, uint64_t offset);
/* Whether a filter or a marker leaves out the instruction. */
bool analysis_hides(const struct module_analysis *module, uint64_t offset);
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

static inline bool function_holds(const struct function *function, uint64_t offset)
{
    return range_holds(function->offsets, offset) || range_holds(function->cold.offsets, offset);
}

/* The end of that part of the function which holds `offset`. */
static inline uint64_t function_part_end(const struct function *function, uint64_t offset)
{
    return range_holds(function->offsets, offset) ? function->offsets.end
                                                  : function->cold.offsets.end;
}

static inline const struct block *function_next_block(const struct module_analysis *module,
                                                      const struct function *function,
                                                      const struct block *block)
{
    size_t next = block + 1 - module->blocks.items;
    if (next == function->blocks.end && function->cold.blocks.end)
        return &module->blocks.items[function->cold.blocks.start];
    return next == function->blocks.end || next == function->cold.blocks.end ? NULL : block + 1;
}

/* From its entry on; those of its cold part come last. */
#define function_each_block(each, module, function)                                          \
    for (const struct block *each = (module)->blocks.items + (function)->blocks.start; each; \
         each = function_next_block(module, function, each))
