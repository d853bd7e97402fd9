/* A program made of named cases. It runs the one that its argument names, or lists them all. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct test_case {
    const char *name;
    void (*run)(void);
};

static struct test_case cases[256];
static size_t case_count;

#define CASE(function)                                            \
    __attribute__((noinline)) static void function(void);         \
    __attribute__((constructor)) static void add_##function(void) \
    {                                                             \
        cases[case_count].name = #function;                       \
        cases[case_count++].run = function;                       \
    }                                                             \
    static void function(void)

#define REQUIRE(condition)                                          \
    do {                                                            \
        if (!(condition)) {                                         \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            exit(3);                                                \
        }                                                           \
    } while (0)

/* Keeps a value from the optimizer, which would otherwise remove the fault or warn of it. */
#define HIDE(value)                                    \
    ({                                                 \
        __typeof__((value) + 0) hidden = (value);      \
        __asm__ volatile("" : "+r"(hidden)::"memory"); \
        hidden;                                        \
    })

#define USE(value) ({ __asm__ volatile("" : : "r"(value) : "memory"); })

/* `size` letters, with no terminator. */
static inline char *letters(size_t size)
{
    return (char *)memset(HIDE((char *)malloc(size)), 'a', size);
}

static inline int run_case(int argc, char **argv)
{
    for (size_t i = 0; i < case_count; i++) {
        if (argc < 2) {
            puts(cases[i].name);
        } else if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return argc < 2 ? 0 : 2;
}
