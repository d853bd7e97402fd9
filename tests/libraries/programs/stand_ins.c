/* Replacements, for static programs too. */
#include <stdio.h>
#include <string.h>

#include "include/hwcov_replace.h"

static const char *const volatile words[] = {"bad", "yes"};
static int (*const volatile print)(const char *, ...) = printf;
static int calls;

HWCOV_REPLACEMENT(int, lenient, (const char *key))
{
    print("[%d]", ++calls);
    return strncmp(key, words[1], strlen(words[1])) == 0 || HWCOV_ORIGINAL(lenient)(key);
}

HWCOV_REPLACEMENT(long, heavier,
                  (long a, long b, long c, long d, long e, long f, long g, long h, long i,
                   double scale))
{
    return HWCOV_ORIGINAL(heavier)(a, b, c, d, e, f, g, h, i, scale * 2) + 1000;
}

HWCOV_REPLACEMENT(int, next, (void))
{
    return HWCOV_ORIGINAL(next)() + 1;
}

HWCOV_REPLACEMENT(size_t, longer, (const char *text))
{
    return HWCOV_ORIGINAL(longer)(text) + (text[0] == 'L' ? 100 : 0);
}

HWCOV_REPLACEMENT(int, present, (const char *key))
{
    return -HWCOV_ORIGINAL(present)(key);
}

HWCOV_REPLACEMENT(int, once, (volatile int *count))
{
    return HWCOV_ORIGINAL(once)(count) + 10;
}

/* Uses every register that the ABI gives it. */
int noisy(void);
int noisy(void)
{
    print("%d%d%d%d%d%d%d%.0f%.0f ", 1, 2, 3, 4, 5, 6, 7, 8.0, 9.0);
    return 1;
}
