/* The cheap methods. Each leaves its solution in the formula's values. */
#pragma once

#include "solver/formula.h"

enum {
    INVERT_MAX_BYTES = 3
};

/* Tries every value of a formula's only variable, if that is a byte. */
enum solvability invert_by_trial(struct formula *formula);
/* Where all demands but the last are met, tries for that one the values of these bytes that each
 * keep the others met. The other variables stay as they are now. */
enum solvability invert_last_demand(struct formula *formula, const label_id *bytes, size_t count);
/* Takes the value that an unmet demand asks for back through its expression, one inverse at a
 * time, down to the variables; and again for the demands that this upsets. */
enum solvability invert_by_propagation(struct formula *formula);
