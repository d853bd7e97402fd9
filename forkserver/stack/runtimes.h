/* The language runtimes and standard libraries that get linked into programs. */
#pragma once

#include "image/module.h"

enum runtime_part {
    RUNTIME_NONE,
    RUNTIME_CLOSED, /* holds none of the program's code: a sanitizer, or Go's runtime */
    RUNTIME_OPEN,   /* generic, so the program's code may be inlined into it: C++'s and Rust's */
};

/* What a function belongs to, by its name in the symbol table. */
enum runtime_part runtimes_part_of(const char *symbol);
/* Whether the module holds the code by which C++ or Rust gives up. Needs no symbols. */
bool runtimes_are_linked_into(const struct module *module);
