/* Conditions and switches. The comments say how each goes for the inputs "a1" and "c2". */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

volatile int sink;

static inline __attribute__((always_inline)) int is_one(char letter)
{
    if (letter == '1') /* both */
        return sink + 1;
    return 0;
}

NOINLINE void conditions(const char *input)
{
    if (input[0] != 'z') /* true */
        sink = 1;
    if (input[0] == 'y') { /* false */
        puts("the letter y");
    } else if (!(input[1] > '8')) { /* true */
        sink = 2;
    } else {
        puts("a large digit");
    }
    if (input[0] == 'a' || input[0] == 'c') /* true */
        sink = 3;
    if (input[2] == 0 && input[0] == 'x') /* false */
        puts("the letter x");
    if (input[3] == 0 && input[0] == 'a') /* both */
        sink = 4;
    if (is_one(input[1]) && input[4] == 0) /* both */
        sink = 5;
    while (input[5] == 'w') /* false */
        puts("again");
    for (int i = 0; i < input[1]; i++) /* both */
        sink = 0;
}

NOINLINE void table(const char *input)
{
    switch (input[0]) {
    case 'a':
        puts("first");
        __attribute__((fallthrough));
    case 'b':
        sink = getgid(); /* missed */
        break;
    case 'c':
        sink = 7;
        break;
    case 'd':
    case 'e':
        sink = getpid(); /* missed */
        break;
    case 'f':
        sink = getppid(); /* missed */
        break;
    case 'g':
        sink = 100 / input[1]; /* missed */
        break;
    default:
        sink = getuid(); /* missed */
        break;
    }
    sink = 0;
}

NOINLINE void chain(const char *input)
{
    switch (input[1]) {
    case '1':
        sink = 8;
        break;
    case 'z':
        sink = getpid(); /* missed */
        break;
    default:
        break;
    }
    sink = 0;
}

int main(void)
{
    static char input[16];
    if (read(STDIN_FILENO, input, sizeof input - 1) <= 0)
        return 1;
    conditions(input);
    table(input);
    chain(input);
    return 0;
}
