/* Names for a report without hwcov. They come from libdw, which is loaded only then. Where it
 * cannot be, exported functions still have their names. */
#pragma once

#include "shadow/modules.h"

/* Fills in a frame from its address. */
void libdw_describe(const struct module *module, struct heap_frame *described);
size_t libdw_access_size(uintptr_t pc);
/* Calls `function` on a stack that is large enough for these. False if there is none. */
bool libdw_call(void (*function)(void));
