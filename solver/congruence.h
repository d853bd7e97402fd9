/* Remainders by a constant. A compiler turns them into products and shifts, which have no inverse
 * one at a time, and which Z3 does not see through. What is found here is a guess, to be checked.
 */
#pragma once

#include "solver/formula.h"

/* The value `label` is to leave `residue` when divided by `modulus`. */
struct congruence {
    label_id label;
    uint64_t residue, modulus;
};

/* If the node is `(a * x + b) % m`, gives what x must be for that to be `wanted`. */
bool congruence_of_remainder(const struct formula *formula, label_id label, uint64_t wanted,
                             struct congruence *found);
/* The same if `label <= bound` is a test of such a remainder, by the inverse of an odd m. */
bool congruence_of_test(const struct formula *formula, label_id label, uint64_t bound,
                        struct congruence *found);
/* Makes `into` meet `other` too, if it can. */
void congruence_merge(struct congruence *into, struct congruence other);
