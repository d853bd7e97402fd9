/* The little of A32 and T32 that turns OpenCSD's instruction ranges into edges. A word holds the
 * instruction's bytes in memory order, so the first half of a T32 instruction is its low half. */
#pragma once

#include "base/util.h"

/* Where the direct branch at `address` goes. */
uint32_t a32_branch_target(uint32_t word, uint32_t address);
uint32_t t32_branch_target(uint32_t word, uint32_t address);

unsigned t32_insn_size(uint32_t word);
/* How many of the instructions that follow are conditional: 0 unless this is an `it`. */
unsigned t32_it_length(uint32_t word);
