/* Quick tests that spare most instructions a full decoding. Only their "false" is certain. */
#pragma once

#include "arch/probing.h"

bool x86_may_compare(const uint8_t *bytes, size_t available);
/* Whether one of `count` instructions from `pc` on, before any call or return, may test eax. */
bool x86_may_test_result(const struct code_window *code, uint64_t pc, unsigned count);
