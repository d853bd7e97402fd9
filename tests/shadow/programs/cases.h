/* A program made of named cases. It runs the one that its argument names. With "all", it runs each
 * in a child whose standard error is a file of the case's name, and prints names and codes. */
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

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

/* One start of hwcov for all costs a fraction of one for each. */
static inline void run_in_child(const struct test_case *test)
{
    int status;
    fflush(stdout);
    if (fork() == 0) {
        dup2(creat(test->name, 0600), STDERR_FILENO);
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        test->run();
        exit(0);
    }
    REQUIRE(wait(&status) > 0);
    printf("%s %d\n", test->name, WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static inline int run_case(int argc, char **argv)
{
    for (size_t i = 0; argc == 2 && i < case_count; i++) {
        if (strcmp(argv[1], "all") == 0) {
            run_in_child(&cases[i]);
        } else if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    }
    return argc < 2 || strcmp(argv[1], "all") == 0 ? 0 : 2;
}
