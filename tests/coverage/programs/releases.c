/* Two releases of a program: -DRELEASE=1 or 2. Each function's name tells its fate. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

#if RELEASE == 2
int moves_all_data[100] = {1};
static const char moves_all_text[] = "a string that is new";

APART int new_in_front(const char *text)
{
    int sum = 0;
    for (; *text; text++)
        sum += *text == '#' ? puts(moves_all_text) : moves_all_data[*text & 63];
    return sum;
}
#else
APART int removed(const char *text)
{
    return (int)strtol(text, NULL, 7) / atoi(getenv("HOME"));
}
#endif

static int total;

APART int same_leaf(int value)
{
    total += value;
    return total * 3;
}

APART int same_other_leaf(int value)
{
    total -= value;
    return total * 5;
}

#line RELEASE_LINE
APART int same_with_assertion(const char *text)
{
    assert(text[0] != '!');
    return printf("length %zu\n", strlen(text));
}

APART int same_with_switch(const char *text)
{
    switch (text[0]) {
    case 'a':
        return same_leaf(1) + 1;
    case 'b':
        return same_other_leaf(2) + 2;
    case 'c':
        return puts("c") + 3;
    case 'd':
        return same_leaf(4) * 7;
    case 'e':
        return same_with_assertion(text) - 1;
    case 'f':
        return total ^ 9;
    default:
        return 0;
    }
}

APART int changed_string(void)
{
    return puts(RELEASE == 1 ? "release one" : "release two") + total;
}

APART int changed_constant(const char *text)
{
    return strlen(text) > (RELEASE == 1 ? 40 : 32) ? printf("too long: %s\n", text) : 0;
}

APART int changed_callee(int value)
{
    return (RELEASE == 1 ? same_leaf : same_other_leaf)(value) + fflush(stdout);
}

/* The old code has more behind it, so only a frontier that knows the change turns to the new. */
APART int changed_parser(const char *text, char *copy)
{
    if (text[0] == 'O') {
        strcpy(copy, text);
        strcat(copy, text + 1);
        memcpy(copy, text, text[1]);
        return same_with_switch(copy) / text[2];
    }
#if RELEASE == 2
    if (text[1] == 'N')
        return new_in_front(text) + 1;
#endif
    return same_leaf(text[0]) + 2;
}

int main(void)
{
    char text[64] = "", copy[256];
    if (!fgets(text, sizeof text, stdin))
        return 1;
    changed_string();
    changed_constant(text);
    changed_callee(text[0]);
    changed_parser(text, copy);
    return 0;
}
