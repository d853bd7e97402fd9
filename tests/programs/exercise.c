/* The main function of the programs in assembly. */
#include "tests/programs/program.h"

uint64_t exercise(void);

int main(void)
{
    say("%016lx\n", exercise());
}
