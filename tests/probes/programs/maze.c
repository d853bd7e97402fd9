/* Walks a maze by the bytes of standard input, and aborts at its exit. All steps take the same
 * edges, so coverage says nothing of where a walk has got to. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    WIDTH = 17,
    MAX_STEPS = 128
};

static const char maze[] = "#################"
                           "#   #############"
                           "### #   !########"
                           "#   # ###########"
                           "# ### ###########"
                           "#     ###########"
                           "#################";

uint32_t position = WIDTH + 1;
void step(uint8_t byte);

__attribute__((noinline)) void step(uint8_t byte)
{
    static const int moves[] = {1, WIDTH, -1, -WIDTH};
    uint32_t next = position + moves[byte % 4];
    if (maze[next] == '#')
        exit(0);
    if (maze[next] == '!')
        abort();
    position = next;
}

int main(void)
{
    uint8_t input[MAX_STEPS];
    ssize_t size = read(STDIN_FILENO, input, sizeof input);
    for (ssize_t i = 0; i < size; i++)
        step(input[i]);
    return 0;
}
