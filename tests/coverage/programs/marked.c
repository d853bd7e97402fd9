/* lcov's markers. A line has one statement, so that gcov and DWARF agree on which are code. */
#include <stdio.h>
#include <stdlib.h>

/* LCOV_EXCL_START */
static void complain(int letter)
{
    if (letter)
        puts("complaint");
}
/* LCOV_EXCL_STOP */

static void dump(int letter)
{
    printf("%d\n", letter);
}

int main(void)
{
    int letter = getchar();
    if (letter == 'a')
        abort();       /* LCOV_EXCL_LINE */
    if (letter == 'b') /* LCOV_EXCL_BR_LINE */
        complain(letter);
    /* LCOV_EXCL_BR_START */
    if (letter == 'c')
        dump(letter);
    if (letter == 'd') /* LCOV_EXCL_BR_STOP */
        puts("d");
    if (letter == 'e') /* LCOV_EXCL_START */
        puts("e");
    putchar(letter); /* LCOV_EXCL_STOP */
    return 0;
}
