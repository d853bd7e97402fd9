#include "base/vec.h"

#include <string.h>

#include "base/error.h"
#include "base/util.h"

int vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = MAX(MAX(wanted, *capacity * 2), 8);
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = grown > PTRDIFF_MAX / item_size ? NULL : realloc(memory, grown * item_size);
    if (!memory)
        return fail_memory();
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return 0;
}
