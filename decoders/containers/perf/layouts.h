/* Places the mappings of many processes in few spaces.
 *
 * Processes share a layout for as long as their mappings do not clash, which address
 * randomization makes the rule. Then it does not matter which of them a piece of trace is from. */
#pragma once

#include "decoders/containers/perf/code.h"

enum {
    PERF_MAX_LAYOUTS = 4096,
    PERF_MAX_MAPPINGS = 65536, /* of one process, or of the kernel */
    PERF_MAX_CLAIMS = 4 << 20, /* mappings, counted for each layout that they enter */
};

struct perf_mapping {
    struct range addresses;
    uint64_t file_offset;
    uint64_t base; /* equal for the mappings of one load of a file; set when it is added */
    uint32_t file; /* an index into the code's files */
};

typedef VEC(struct perf_mapping) perf_mapping_list;

struct perf_layout {
    struct space *space;
    perf_mapping_list claims; /* sorted and disjoint; those of missing files too */
};

/* Zero it, then call perf_layouts_init(). */
struct perf_layouts {
    struct perf_code *code;
    size_t given;                 /* placements in the container's space that came from options */
    VEC(struct perf_layout) list; /* the first has the container's space */
    perf_mapping_list kernel;
    size_t claim_count;
};

int perf_layouts_init(struct perf_layouts *layouts, struct perf_code *code);
void perf_layouts_finish(struct perf_layouts *layouts);

/* Adds a mapping that all processes have. The kernel's own starts at the symbol `anchor`. */
int perf_layouts_add_kernel(struct perf_layouts *layouts, const struct perf_mapping *mapping,
                            const char *anchor);
/* Adds a mapping to `live`, those of a process, in place of what it covers. If the process's
 * layout has something else there, `*layout` changes to one that suits all of `live`. */
int perf_layouts_add(struct perf_layouts *layouts, struct perf_mapping mapping,
                     perf_mapping_list *live, uint32_t *layout);
/* The file that is mapped at `address`, or NULL. */
struct perf_code_file *perf_layouts_file_at(const struct perf_layouts *layouts,
                                            const struct space *space, uint64_t address);
