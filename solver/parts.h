/* An equality, taken apart into the smaller ones that make it up, such as the bytes of a string. */
#pragma once

#include "solver/formula.h"

enum {
    PARTS_MAX = 64
};

struct parts {
    struct demand items[PARTS_MAX];
    size_t count;
};

/* Gives false unless the formula's goal asks for two values to be equal. */
bool parts_split(const struct formula *formula, struct parts *parts);
