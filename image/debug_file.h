/* The separate file that holds what was stripped from a module. */
#pragma once

#include "base/file.h"
#include "image/elf.h"

struct debug_file {
    char *path;
    struct file_view view;
    Elf *elf; /* NULL if there is none */
};

/* Searches where GDB does, by build id and by .gnu_debuglink, and then in usr/lib/debug of each
 * folder above. A file made from another build is passed over. The caller holds the module's lock.
 */
void debug_file_init(struct debug_file *file, const struct module *module);
void debug_file_finish(struct debug_file *file);
