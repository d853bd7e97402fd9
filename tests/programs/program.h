/* What the target programs share. Each shows one behaviour, and takes the same decisions on every
 * run unless it says otherwise. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))

#define CHECK(condition)                                                    \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            _exit(99);                                                      \
        }                                                                   \
    } while (0)

/* Work with branches of its own wherever it is used: the length of a Collatz sequence. */
static inline __attribute__((always_inline)) int work(unsigned start)
{
    volatile unsigned value = start;
    int steps = 0;
    for (; value != 1; steps++) {
        if (value % 2)
            value = 3 * value + 1;
        else
            value /= 2;
    }
    return steps;
}

/* Unbuffered, so that it may be mixed with fork, exec and crashes. */
#define say(...) dprintf(STDOUT_FILENO, __VA_ARGS__)

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    CHECK(sigaction(number, &action, NULL) == 0);
}

static inline int status_of(pid_t child)
{
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static inline uint8_t *map_memory(size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return (uint8_t *)memory;
}

/* For programs whose argument chooses what they do. The table ends with a zeroed entry. */
struct behaviour {
    const char *name;
    void (*show)(void);
};

static inline void show_behaviour(const struct behaviour *table, const char *name)
{
    CHECK(name);
    for (; !table->name || strcmp(table->name, name) != 0; table++)
        CHECK(table->name);
    table->show();
}
