/* Lists of ranges. */
#pragma once

#include "base/util.h"
#include "base/vec.h"

typedef VEC(struct range) range_list;

bool range_list_holds(const range_list *sorted, uint64_t offset);
/* Sorts the ranges, drops empty ones, and joins those that touch. */
void range_list_normalize(range_list *ranges);
