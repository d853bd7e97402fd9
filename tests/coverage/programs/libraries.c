/* A program, a library that it uses (-DUSED), and one that it only loads (-DIDLE). */
#include <stdlib.h>

void used(void);

#if defined IDLE

static volatile int sink;

void tidy(void)
{
    sink++;
}

static void late(void)
{
    tidy();
}

__attribute__((constructor)) static void start(void)
{
    atexit(late);
}

__attribute__((destructor)) static void end(void)
{
    tidy();
}

#elif defined USED

static volatile int sink;

/* More functions and one-sided branches than a page shows at first. */
// clang-format off
#define TEN(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) \
                     each(n##5) each(n##6) each(n##7) each(n##8) each(n##9)
#define HUNDRED(each, n) TEN(each, n##0) TEN(each, n##1) TEN(each, n##2) TEN(each, n##3) \
                         TEN(each, n##4) TEN(each, n##5) TEN(each, n##6) TEN(each, n##7) \
                         TEN(each, n##8) TEN(each, n##9)
#define ALL(each) HUNDRED(each, 1) HUNDRED(each, 2) TEN(each, 1) each(1)
// clang-format on
#define DEFINE(n)                    \
    static void many_small_##n(void) \
    {                                \
        if (sink == (n))             \
            sink = 0;                \
    }
#define CALL(n) many_small_##n();

ALL(DEFINE)

void used(void)
{
    ALL(CALL)
}

#else

int main(void)
{
    used();
    return 0;
}

#endif
