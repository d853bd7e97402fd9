/* A method for values to which each byte adds a share of its own: digits, weighted sums, hashes
 * that only multiply and add, and text that is mapped a byte at a time. Z3 is slow at all of them.
 */
#pragma once

#include "solver/formula.h"

/* Measures the share of every value of every byte, and searches for shares that add up. Gives
 * OUTCOME_SOLVED, OUTCOME_UNKNOWN or an error. `effort` multiplies its limit of work. */
int sums_solve(struct formula *formula, unsigned effort);
