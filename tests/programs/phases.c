/* Three functions, in the order of their addresses, and one that never runs. main decides nothing.
 */
#include "tests/programs/program.h"

void first(void), second(void), third(void), never(void);

void first(void)
{
    say("first %d\n", work(7));
}

void second(void)
{
    say("second %d\n", work(9));
}

void third(void)
{
    say("third %d\n", work(25));
}

void never(void)
{
    say("never\n");
}

int main(void)
{
    first();
    second();
    third();
    return 3;
}
