/* Counts by source file. Code that was compiled more than once, as templates and inline functions
 * are, has the sum of its copies. Set `maps`, and zero the rest. */
#pragma once

#include "base/table.h"
#include "base/vec.h"

struct source_place {
    uint32_t file; /* an index, unless the line is 0 */
    uint32_t line;
};

/* Instructions that come from one line. */
struct source_row {
    uint32_t start, end;
    struct source_place place;
};

struct source_line {
    uint32_t line;
    uint64_t count;
};

struct source_branch {
    uint32_t line;
    uint32_t order;     /* in which it was added */
    uint64_t counts[2]; /* by enum edge_kind */
};

struct source_function {
    char *name; /* mangled */
    uint32_t line;
    uint64_t calls;
    bool has_namesake; /* on another line of its file */
};

/* Once settled, each list is sorted, and holds a line or a function only once. */
struct source_file {
    char *path;
    bool is_readable;
    VEC(struct source_line) lines;
    VEC(struct source_branch) branches;
    VEC(struct source_function) functions; /* by line */
};

struct sources {
    text_list maps; /* borrowed; OLD=NEW */
    VEC(struct source_file) files;
    bool has_readable;  /* file with lines; set by analysis_init() */
    struct table index; /* by a hash of the path */
};

void sources_finish(struct sources *sources);

/* Finds or adds the file `name`, which is relative to `folder` if that is not NULL. */
int sources_find(struct sources *sources, const char *folder, const char *name, uint32_t *file);
int sources_add_line(struct sources *sources, struct source_place place, uint64_t count);
int sources_add_branch(struct sources *sources, struct source_place place,
                       const uint64_t counts[2]);
int sources_add_function(struct sources *sources, struct source_place place, const char *name,
                         uint64_t calls);
void sources_settle(struct sources *sources);

/* The indexes of the branches that a report lists for a line. lcov 2 refuses a line that ran though
 * none of its branches did, as happens in optimized code, so that has none. */
struct range sources_branches_of(const struct source_file *file, const struct source_line *line);
