/* Compilers turn loops into calls of this. memcpy and memset are the architecture's. */
#include <stddef.h>

void *memmove(void *into, const void *from, size_t size);

void *memmove(void *into, const void *from, size_t size)
{
    /* Volatile, or this loop would become such a call too. */
    volatile char *bytes = into;
    for (size_t i = 0; i < size; i++) {
        size_t index = into < from ? i : size - 1 - i;
        bytes[index] = ((const char *)from)[index];
    }
    return into;
}
