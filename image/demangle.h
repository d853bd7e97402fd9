/* C++ and Rust names as users write them. */
#pragma once

#include <stdbool.h>

/* Whether `mangled` is `written`, which may leave out spaces, the parameters and the return type.
 */
bool demangle_matches(const char *mangled, const char *written);
/* A new string, without the hashes that differ from build to build. NULL if it is no Rust name. */
char *demangle_rust(const char *name);
