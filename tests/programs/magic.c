/* A fuzzing target. It reads the file in its argument, or else standard input. */
#include <fcntl.h>

#include "tests/programs/program.h"

static volatile int depth;

int main(int argc, char **argv)
{
    char input[64] = "";
    int fd = argc > 1 ? open(argv[1], O_RDONLY) : STDIN_FILENO;
    CHECK(read(fd, input, sizeof input - 1) >= 0);
    if (strstr(input, "segv"))
        *(volatile int *)(intptr_t)depth = 1;
    if (strstr(input, "abort"))
        abort();
    if (strstr(input, "kill"))
        raise(SIGKILL);
    if (strstr(input, "exit"))
        return 42;
    if (strstr(input, "hang")) {
        say("hanging\n");
        for (;;)
            depth++;
    }
    if (input[0] == 'B') {
        depth++;
        if (input[1] == 'U') {
            depth++;
            if (input[2] == 'G')
                abort();
        }
    }
    return 0;
}
