#include "show.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile uint8_t seed;
static uint64_t count;

/* It has a model by its name, and the C library never calls it. */
__attribute__((noinline)) void *valloc(size_t size)
{
    __asm__ volatile("" : : "r"(size));
    return NULL;
}

static void *(*volatile observe)(size_t) = valloc;

/* The numbers must all come from one place. */
__attribute__((noinline)) static void show_word(const char *name, size_t value)
{
    observe(count++ << 8 | seed);
    observe(value);
    printf("%zx %s\n", value, name);
}

void show(const char *name, uint64_t value)
{
    show_word(name, value);
    if (sizeof(size_t) < sizeof value)
        show_word(name, value >> 32);
}

void show_begin(uint8_t labelled)
{
    seed = labelled;
    count = 0;
}

void show_read(void *input, size_t size)
{
    if (read(0, input, size) != (ssize_t)size)
        exit(2);
    show_begin(*(uint8_t *)input);
}
