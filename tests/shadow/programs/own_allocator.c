/* A program whose malloc() is its own. */
#include <stdlib.h>
#include <string.h>

static _Alignas(16) char pool[1 << 20];

__attribute__((noinline)) void *malloc(size_t size)
{
    static size_t used;
    used += (size + 15) / 16 * 16;
    return pool + sizeof(pool) - used;
}

__attribute__((noinline)) void free(void *ptr)
{
    if (ptr && (size_t)((char *)ptr - pool) >= sizeof(pool))
        abort();
}

int main(int argc, char **argv)
{
    /* The C library calls an allocator only if it is exported. */
    char *volatile copy = argc > 1 ? strdup(argv[1]) : malloc(1);
    free(copy);
    return 0;
}
