/* Compilers turn loops into calls of this. memcpy and memset are the architecture's. */
#include <stddef.h>
#include <stdint.h>

void *memmove(void *into, const void *from, size_t size);

/* Volatile, or these loops would become such calls too. */
void *memmove(void *into, const void *from, size_t size)
{
    if (((uintptr_t)into | (uintptr_t)from | size) % sizeof(uint64_t) == 0) {
        volatile uint64_t *words = into;
        for (size_t i = 0, count = size / sizeof *words; i < count; i++) {
            size_t index = into < from ? i : count - 1 - i;
            words[index] = ((const uint64_t *)from)[index];
        }
        return into;
    }
    volatile char *bytes = into;
    for (size_t i = 0; i < size; i++) {
        size_t index = into < from ? i : size - 1 - i;
        bytes[index] = ((const char *)from)[index];
    }
    return into;
}
