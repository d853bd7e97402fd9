/* Ordinary compiled code: loops, a jump table, function pointers, recursion and a callback. */
#include "tests/programs/program.h"

static NOINLINE int fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static NOINLINE int twice(int n)
{
    return 2 * n;
}

static NOINLINE int dispatch(int operation, int n)
{
    static int (*volatile functions[])(int) = {fibonacci, twice};
    switch (operation) {
    case 0:
        return work(n + 1);
    case 1:
        return functions[n % 2](n % 9);
    case 2:
        return functions[0](n % 7) + 1;
    case 3:
        return twice(n) - 5;
    case 4:
        return n / 3;
    case 5:
        return n * n;
    default:
        return -n;
    }
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int main(void)
{
    int values[20];
    for (int i = 0; i < 20; i++)
        values[i] = dispatch(i % 7, i);
    qsort(values, 20, sizeof *values, compare);
    /* Long enough to take a counter past 255. */
    say("%d %d %d\n", values[0], values[19], work(77031));
    return 7;
}
