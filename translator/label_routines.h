/* Where a module has the library routines whose effect on labels is modelled. */
#pragma once

#include "abi/labels.h"
#include "base/table.h"
#include "image/module.h"

struct known_routine {
    const char *name;
    uint8_t model, variant;
};

/* A zeroed one is empty. */
struct label_routines {
    const struct known_routine *known;
    struct table searched; /* the modules */
    struct table entries;  /* from a module and an offset to a routine's index */
};

/* Does nothing the second time. */
int label_routines_search(struct label_routines *routines, const struct module *module);
/* The same for other routines than those of labels. `wanted` is borrowed, and the same each time.
 */
int label_routines_search_for(struct label_routines *routines, const struct module *module,
                              const struct known_routine *wanted, size_t count);
/* Sets the site's model and variant, if a routine starts at `offset`. */
bool label_routines_find(const struct label_routines *routines, const struct module *module,
                         uint64_t offset, struct label_site *site);
void label_routines_finish(struct label_routines *routines);
