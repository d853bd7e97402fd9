/* Built twice: two plug-ins of one size, with different code at the same offsets. */
#include "tests/programs/program.h"

static __thread int calls;

int plugin_run(int n);

int plugin_run(int n)
{
#ifdef SECOND
    for (volatile int i = 0; i < n; i++)
        calls += i;
    return calls;
#else
    return work(n) + ++calls;
#endif
}
