/* Calls the routines that have models. The input is two texts, and then two numbers. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "show.h"

enum {
    TEXT_SIZE = 12,
    NUMBER_SIZE = 8,
};

static char a[TEXT_SIZE + 1], b[TEXT_SIZE + 1], integer[NUMBER_SIZE + 1], real[NUMBER_SIZE + 1];

#define SHOW_ORDER(call) show(#call, order(call))
#define SHOW_PLACE(call) show(#call, place(call))

static uint64_t order(int result)
{
    return (result == 0) | (result < 0) << 1;
}

static uint64_t place(const char *found)
{
    return ((uintptr_t)found - (uintptr_t)a) & -(uintptr_t)(found != NULL);
}

static uint64_t bits_of(double value)
{
    union {
        double real;
        uint64_t bits;
    } both = {value};
    return both.bits;
}

static void compare_and_search(void)
{
    SHOW_ORDER(memcmp(a, b, 3));
    SHOW_ORDER(memcmp(a, "abAB,abAB,ab", TEXT_SIZE));
    SHOW_ORDER(strcmp(a, b));
    SHOW_ORDER(strcmp("ab", a));
    SHOW_ORDER(strncmp(a, b, 2));
    SHOW_ORDER(strcasecmp(a, b));
    SHOW_ORDER(strncasecmp(a, "aB,x", 3));
    SHOW(strlen(a));
    SHOW(strnlen(a, 5));
    SHOW_PLACE(strchr(a, ','));
    SHOW_PLACE(strchr(a, b[0]));
    SHOW_PLACE(strchrnul(a, 'B'));
    SHOW_PLACE(strrchr(a, 'a'));
    SHOW_PLACE(memchr(a, 'b', 9));
    SHOW_PLACE(memrchr(a, 'b', 9));
    SHOW_PLACE(strstr(a, "ab"));
    SHOW_PLACE(strcasestr(a, "b,"));
    SHOW_PLACE(memmem(a, TEXT_SIZE, b, 2));
    SHOW(strspn(a, "abA"));
    SHOW(strcspn(a, ",B"));
    SHOW_PLACE(strpbrk(a, ",B"));
    SHOW(tolower((unsigned char)a[1]));
    SHOW(isalpha(a[2]));
}

static void parse(void)
{
    int scanned = 0;
    SHOW(atoi(integer)); /* NOLINT(cert-err34-c) */
    SHOW(strtol(integer, NULL, 0));
    SHOW(strtoull(integer, NULL, 16));
    SHOW(bits_of(strtod(real, NULL)));
    SHOW(bits_of(strtof(real, NULL)));
    SHOW(strtold(real, NULL) > 40);
    sscanf(integer, "%d", &scanned); /* NOLINT(cert-err34-c) */
    SHOW(scanned);
}

int main(void)
{
    char input[2 * TEXT_SIZE + 2 * NUMBER_SIZE], copy[64];
    show_read(input, sizeof input);
    memcpy(a, input, TEXT_SIZE);
    memmove(b, input + TEXT_SIZE, TEXT_SIZE);
    strncpy(integer, input + sizeof input - NUMBER_SIZE - NUMBER_SIZE, NUMBER_SIZE);
    snprintf(real, sizeof real, "%.8s", input + sizeof input - NUMBER_SIZE);
    memset(copy, b[3], sizeof copy);
    SHOW(copy[40]);
    compare_and_search();
    parse();
    return 0;
}
