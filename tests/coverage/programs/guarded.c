/* One guard hides a little risky code, and another hides much harmless code. */
#include <libintl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define TWICE(code) code code

char text[256], table[256];
volatile int sink;
void *volatile kept;

NOINLINE void risky_leaf(const char *input)
{
    strcpy(text, input); // NOLINT: the risk is the point
    sink = 1000 / input[9];
}

NOINLINE void risky(const char *input)
{
    memcpy(text, input, (unsigned char)input[4] + sink);
    kept = malloc(input[5]);
    printf(input + 6, 0); // NOLINT
    table[(unsigned char)input[8]] = 1;
    risky_leaf(input);
    sink = 0;
}

/* The same calls with constants, which are no risk. */
NOINLINE void harmless(const char *input)
{
    memcpy(text, input, 16);
    kept = malloc(32);
    printf("%d\n", sink / 7);
    printf(gettext("%d"), 1);
    table[3] = 1;
    TWICE(TWICE(TWICE(TWICE(if (sink == input[7]) sink = 2;))))
}

NOINLINE void dispatch(const char *input)
{
    if (input[1] == 'H')
        harmless(input);
    if (input[1] == 'X' && input[2] == 0x5a) /* the guard */
        risky(input);
    sink = 1;
}

int main(void)
{
    static char input[64];
    if (read(STDIN_FILENO, input, sizeof input - 1) > 0 && input[0] == 'G')
        dispatch(input);
    return 0;
}
