/* Where a module has the library routines whose effect on labels is modelled. */
#pragma once

#include "abi/labels.h"
#include "base/table.h"
#include "image/module.h"

/* A zeroed one is empty. */
struct label_routines {
    struct table searched; /* the modules */
    struct table entries;  /* from a module and an offset to a routine's index */
};

/* Does nothing the second time. */
int label_routines_search(struct label_routines *routines, const struct module *module);
/* Sets the site's model and variant, if a routine starts at `offset`. */
bool label_routines_find(const struct label_routines *routines, const struct module *module,
                         uint64_t offset, struct label_site *site);
void label_routines_finish(struct label_routines *routines);
