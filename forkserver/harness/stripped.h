/* Finds LLVMFuzzerTestOneInput in a libFuzzer executable that has no symbols. */
#pragma once

#include "image/module.h"

/* False unless the program has libFuzzer's own main(). */
bool stripped_find_harness(const struct module *module, uint64_t *offset);
