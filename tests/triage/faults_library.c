#include <stdlib.h>

#include "faults.h"

FAULT void write_null(void)
{
    int *pointer = NULL;
    HIDE(pointer);
    if (!IS_FIXED)
        *pointer = 1; // NOLINT(clang-analyzer-core.NullDereference)
}

/* By so little that a native run does not notice. */
FAULT void overflow_heap(size_t extra)
{
    char *block = malloc(IS_FIXED ? 64 : 10);
    HIDE(block);
    block[10 + extra % 12] = 1;
    USE(block);
    free(block);
}
