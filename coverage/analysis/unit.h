/* One DWARF compilation unit while its lines are being counted. */
#pragma once

#include <elfutils/libdw.h>

#include "coverage/analysis/analysis.h"

/* Evidence that a line ran `count` times in one copy of its code. */
struct sample {
    uint32_t offset;
    uint32_t function; /* an index */
    uint32_t copy;     /* 0, or the number of an inlined call */
    struct source_place place;
    uint64_t count;
    bool is_marker; /* a statement with no instruction of its own */
};

/* Where a function of the source starts. */
struct definition {
    struct source_place place;
    bool is_nested; /* in the text of another, as a lambda is */
};

struct unit {
    struct module_analysis *module;
    struct sources *sources;
    /* For each function, the unit that describes it. The linker keeps one copy of a template, but
     * may point every unit's lines at it. */
    uint32_t *owners;
    uint32_t number; /* from 1 */
    Dwarf_Die die;
    struct table file_index; /* by the address of libdw's name */
    VEC(struct sample) samples;
    uint32_t copies;
    unsigned open_functions; /* around the scope that is being read */
    VEC(struct definition) definitions;
    struct table inlined_calls; /* by the index of a function and the place of what it inlines */
};

/* The unit's function that holds `address`, or NULL. */
struct function *unit_function_at(const struct unit *unit, uint64_t address);
/* Gives line 0 if `name` is NULL. */
int unit_place(struct unit *unit, const char *name, uint64_t line, struct source_place *place);
/* After the rows of the line table are in `samples`, by offset: adds the unit's functions and the
 * lines of inlined calls, and tells inlined copies apart. */
int unit_read_scopes(struct unit *unit);
