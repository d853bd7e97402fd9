/* Modules that have no file: a program has unpacked them into its own memory. */
#pragma once

#include "base/table.h"
#include "image/loaded.h"
#include "image/scope.h"

/* A zeroed one is empty. */
struct unpacked_modules {
    const char *folder;    /* to save them in, for reports; or NULL. Borrowed */
    struct table by_image; /* from loaded_hash() to a module, or to NULL for a damaged one */
};

/* Takes the file that `image` was unpacked from. It takes the name of the packer that `pid` runs,
 * and what is left of the packer stays out of `scope`. */
int unpacked_add(struct unpacked_modules *unpacked, struct module_store *store, struct scope *scope,
                 pid_t pid, const struct loaded_image *image, const uint8_t *bytes, size_t size);
/* Replaces a module whose file is deleted, as a memfd is, with a saved copy, if there is a folder.
 */
int unpacked_keep_deleted(struct unpacked_modules *unpacked, struct module_store *store,
                          const struct module **module);
/* `*module` is NULL unless `address` lies in the code of an ELF image. If it does, `mapping` is cut
 * down to that segment, and gets the offset that a mapping of the module's file would have.
 * A new module is named after the file that holds its header, or else after `program`. */
int unpacked_find(struct unpacked_modules *unpacked, struct module_store *store, pid_t pid,
                  const struct mappings *mappings, const char *program, uint64_t address,
                  struct mapping *mapping, const struct module **module, uint64_t *base);
void unpacked_finish(struct unpacked_modules *unpacked);
