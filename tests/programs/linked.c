/* Edges to and from a library, and a handler that its constructor installed. */
#include "tests/programs/program.h"

#include "tests/programs/library.h"

static int callback(int n)
{
    return work(n);
}

int main(void)
{
    say("%d\n", library_apply(callback, 5));
    raise(SIGUSR1);
    say("%d\n", library_signals());
}
