/* Each run waits for a line on the FIFO "gate", and then crashes if its input is "segv". */
#include <fcntl.h>
#include <signal.h>

#include "tests/programs/program.h"

int main(int argc, char **argv)
{
    char input[8] = "", line[8];
    CHECK(argc > 1 && read(open(argv[1], O_RDONLY), input, sizeof input - 1) >= 0);
    int gate = open("gate", O_RDONLY);
    while (read(gate, line, sizeof line) > 0)
        continue;
    if (strcmp(input, "segv") == 0)
        raise(SIGSEGV);
    return 0;
}
