/* longjmp leaves calls that never return, and later returns must still find their callers. */
#include <setjmp.h>

#include "tests/programs/program.h"

static jmp_buf landing;
static volatile int rounds;

static NOINLINE int descend(int depth)
{
    if (depth == 0 && rounds % 2)
        longjmp(landing, 1);
    volatile int below = depth ? descend(depth - 1) : 0;
    return below + 1;
}

static NOINLINE void jump_about(void)
{
    if (setjmp(landing))
        say("landed %d\n", work(rounds + 1));
    /* Deeper than the processor's stack of return addresses. */
    while (++rounds < 6)
        say("returned %d\n", descend(20 * rounds));
}

int main(void)
{
    jump_about();
    say("%d\n", work(9));
}
