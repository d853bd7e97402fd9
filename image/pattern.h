/* Modules as users name them. */
#pragma once

#include "image/module.h"

/* A glob matches the base name, soname or path. A plain name may leave out the ending (libxml2
 * for libxml2.so.2.9.14), or be that of a link to the file (readelf, ./lib/libz.so). */
bool pattern_matches(const char *pattern, const struct module *module);
/* Whether the module is the loader, the vDSO, or a C, C++ or sanitizer runtime. */
bool pattern_is_runtime(const struct module *module);
/* Whether both paths lead to one file. */
bool pattern_is_same_file(const char *path, const char *other);
