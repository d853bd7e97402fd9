/* Files whose only job is to start another program in their own process. */
#pragma once

#include "image/module.h"

/* A dynamic loader, of glibc or musl, under any name. */
bool starter_is_loader(const struct module *module);
/* The program among a loader's arguments, or NULL if it is to run none. `argv` ends with NULL. */
const char *starter_loaded_program(const char *const *argv);
/* A program that UPX has packed. */
bool starter_is_packer(const struct module *module);
/* The same for a library, which unpacks itself in its constructor. */
bool starter_is_packed_library(const struct module *module);
