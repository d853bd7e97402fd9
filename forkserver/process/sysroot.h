/* --sysroot, for the supervisor's own use. abi/sysroot.h has the rules for paths. `folder` is
 * canonical throughout. */
#pragma once

#include <limits.h>

#include "abi/sysroot.h"
#include "forkserver/process/environment.h"
#include "image/module.h"

/* Points the option, if it is set, at its canonical form in `folder`. The machine's own root
 * becomes NULL. */
int sysroot_settle(const char **option, char folder[PATH_MAX]);
/* As sysroot_locate(), with the machine's real links. */
long sysroot_find_in(const struct sysroot_view *view, const char *path, bool follows_last,
                     char found[PATH_MAX]);
/* The real path of what a program of the sysroot calls `path`. `folder` may be NULL. */
void sysroot_find(const char *folder, const char *path, char found[PATH_MAX]);
/* The real path of `name` taken from `directory`, where either may lead into the sysroot. */
void sysroot_find_from(const char *folder, const char *directory, const char *name,
                       char found[PATH_MAX]);
/* A new string by which a program of the sysroot gets to a file of the machine. */
char *sysroot_name_outside(const char *folder, const char *path);
/* Finds a library by its bare name. `*path` is to be freed. */
int sysroot_find_library(const char *folder, const char *name, char **path);
/* Gives NULL if the sysroot has the `usual` loader, or no other; else a new string. */
int sysroot_find_other_loader(const char *folder, const char *usual, char **path);
/* Lets the loader of `executable` find what is preloaded, and the folders of ld.so.conf where
 * ldconfig has never run. */
int sysroot_adapt_environment(const char *folder, const struct module *executable,
                              struct module_store *modules, struct environment *environment);
