/* What a set of runs executed: the content of a coverage file. It holds counts and offsets alone,
 * so profiles can be added up without the binaries. A zeroed profile is empty. */
#pragma once

#include <stdio.h>

#include "decoders/edges.h"

#define PROFILE_FILE_NAME "coverage.hwcov"
/* For an index that refers to nothing. It sorts last. */
#define PROFILE_NONE UINT32_MAX

struct profile_input {
    char *path;
    uint64_t time_ms; /* as in struct corpus_input */
};

/* A bit for each index of an input. The last word is never 0. */
typedef VEC(uint64_t) input_set;

/* Adjacent instructions, each of which ran `count` times. */
struct profile_span {
    uint32_t start, end;
    uint64_t count;
    uint32_t first_input;
};

typedef VEC(struct profile_span) span_list;

struct profile_edge {
    uint32_t from, to, to_module;
    enum edge_kind kind;
    uint64_t count;
    uint32_t inputs; /* an index in `sets`, only for a branch that has gone no other way */
};

/* Names, by enum edge_kind. */
extern const char *const profile_edge_kinds[];

struct profile_module {
    char *path, *build_id;
    range_list scope;               /* sorted and disjoint */
    span_list spans;                /* sorted and disjoint */
    VEC(struct profile_edge) edges; /* by source, kind, target module and target */
};

struct profile_totals {
    uint64_t runs, crashes, timeouts;
    uint64_t skipped;   /* inputs that could not be read */
    uint64_t not_run;   /* inputs that were left when the user interrupted */
    uint64_t inferred;  /* runs whose source gave only edges */
    uint64_t gaps;      /* in the trace */
    uint64_t generated; /* runs that executed code which is in no module */
};

/* The fields above, for code that treats them alike. */
enum {
    PROFILE_TOTAL_COUNT = sizeof(struct profile_totals) / sizeof(uint64_t)
};
extern const char *const profile_total_names[PROFILE_TOTAL_COUNT];
uint64_t profile_total(const struct profile_totals *totals, size_t index);
void profile_total_add(struct profile_totals *totals, size_t index, uint64_t amount);

struct profile {
    char *origin; /* the file that it was read from, or NULL */
    struct profile_totals totals;
    VEC(struct profile_input) inputs;   /* by time, then by path */
    VEC(struct profile_module) modules; /* by build id */
    VEC(input_set) sets;
};

void profile_finish(struct profile *profile);

/* Both copy their strings. */
int profile_add_input(struct profile *profile, const char *path, uint64_t time_ms);
int profile_add_module(struct profile *profile, const char *path, const char *build_id);

/* Makes an empty profile one in which all of the module is in scope, and none of it ran. */
int profile_of_no_runs(struct profile *profile, const struct module *module);

/* `path` is a coverage file, or a folder that holds one. Finish `profile` whatever the result. */
int profile_read(struct profile *profile, const char *path);
int profile_parse(struct profile *profile, FILE *stream);
int profile_write(const struct profile *profile, const char *path);

/* Fails, naming both files, if a module has one build in `a` and another in `b`. Otherwise gives
 * the number of modules that they share. */
int profile_check_builds(const struct profile *a, const struct profile *b);
/* Adds up `count` profiles into an empty one. Neither order nor grouping changes the result. The
 * modules and edges of a part may be in any order. */
int profile_merge(struct profile *sum, const struct profile *parts, size_t count);

/* NULL for PROFILE_NONE. */
const char *profile_input_path(const struct profile *profile, uint32_t input);
const struct profile_module *profile_find_module(const struct profile *profile,
                                                 const char *build_id);
/* The first span that ends after `offset`, or NULL. */
const struct profile_span *profile_span_from(const struct profile_module *module, uint64_t offset);
/* How often the instruction at `offset` ran. */
uint64_t profile_count_at(const struct profile_module *module, uint64_t offset);
/* The index of the first edge whose source is not below `offset`. */
size_t profile_edges_from(const struct profile_module *module, uint64_t offset);
/* One side of the conditional branch at `offset`, or NULL if it never went that way. */
const struct profile_edge *profile_find_side(const struct profile_module *module, uint64_t offset,
                                             enum edge_kind kind);
int profile_compare_edges(const void *left, const void *right);

/* Counts stop here, so that every format can hold them. */
static inline uint64_t count_add(uint64_t a, uint64_t b)
{
    return MIN(a + b, (uint64_t)INT64_MAX);
}

/* Appends a span, or lengthens the last one if they are alike. */
int span_list_append(span_list *spans, struct profile_span span);

int input_set_add(input_set *set, size_t input);
/* The least member that is not below `input`, or PROFILE_NONE. */
uint32_t input_set_next(const input_set *set, size_t input);

#define input_set_each(input, set)                                       \
    for (uint32_t input = input_set_next(set, 0); input != PROFILE_NONE; \
         input = input_set_next(set, input + 1))
