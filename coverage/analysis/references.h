/* What the addresses in instructions stand for, and so what a function without a name may be. */
#pragma once

#include "coverage/analysis/analysis.h"

enum {
    HINT_SIZE = 192
};

/* The offset that an instruction goes to, reads, writes or takes the address of. */
struct reference {
    uint64_t offset; /* 0 if there is none */
    bool is_address; /* it is only taken */
    uint64_t next;   /* the offset of the instruction after it */
};

struct reference reference_at(const struct module_analysis *module, uint64_t offset);
/* The borrowed text whose address it takes, or NULL. */
const char *reference_string(const struct module_analysis *module, struct reference reference);

/* The most telling strings and callees of a function that has no symbol, as in
 * `"Bad section header", "%s: truncated"; calls fread, qsort`. Otherwise `hint` is empty. */
void reference_hint(const struct module_analysis *module, const struct function *function,
                    char hint[HINT_SIZE]);

static inline bool hint_has_strings(const char *hint)
{
    return *hint == '"';
}
