/* Which code is counted. By default: executables and all their libraries, except the loader, the
 * vDSO, the C and C++ runtimes and hwcov's own. Thread-safe. */
#pragma once

#include "base/ranges.h"
#include "image/module.h"

/* As on the command line. */
struct scope_options {
    text_list modules;  /* GLOB */
    text_list ranges;   /* A-B: locations, end exclusive */
    text_list excludes; /* GLOB or A-B */
};

struct scope;

/* Copies what it needs. */
int scope_create(const struct scope_options *options, struct scope **scope);
void scope_destroy(struct scope *scope);

/* Keeps a file out whatever the options say, as for a hook. */
int scope_forbid(struct scope *scope, const char *path);
/* Replaces `offsets` with the module's executable offsets in scope: sorted, disjoint, or none. */
int scope_select(struct scope *scope, const struct module *module, bool is_executable,
                 range_list *offsets);
/* Fails, naming the modules seen, if a --module or --range has matched none of them so far. */
int scope_check_matched(struct scope *scope);
