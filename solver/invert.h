/* The cheap methods. Each leaves its solution in the formula's values. */
#pragma once

#include "solver/formula.h"

/* Tries every value of a formula's only variable, if that is a byte. */
enum solvability invert_by_trial(struct formula *formula);
/* The same for one byte among several. The others keep the values that they have now. */
enum solvability invert_byte(struct formula *formula, label_id byte);
/* Takes the value that an unmet demand asks for back through its expression, one inverse at a
 * time, down to the variables; and again for the demands that this upsets. */
enum solvability invert_by_propagation(struct formula *formula);
