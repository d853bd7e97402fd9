/* A fuzz target. The first byte of the input file chooses a fault, or a kind of correct work. */
#include <fcntl.h>
#include <unistd.h>

#include "cases.h"

static char *older_block; /* made before the runs start */

static void use_blocks(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        char *zeroed = HIDE((char *)calloc(size + i, 1));
        REQUIRE(!zeroed[0] && !zeroed[size / 2] && !zeroed[size + i - 1]);
        memset(zeroed, 1, size + i);
        if (i % 2)
            free(zeroed);
    }
}

/* Takes the same path whichever block `which` frees first. */
static void cross_lifetimes(size_t which)
{
    char *blocks[] = {HIDE((char *)malloc(1)), HIDE((char *)malloc(2))};
    free(HIDE(blocks[which]));
    free(HIDE(blocks[1 - which]));
}

__attribute__((noinline)) void take_input(const char *path)
{
    char input[2] = "";
    int fd = open(path, O_RDONLY);
    USE(read(fd, input, sizeof(input)));
    close(fd);
    REQUIRE(older_block[0] == 'a');
    char *block = letters(13);
    switch (input[0]) {
    case 's':
        use_blocks(100, 10);
        break;
    case 'l':
        use_blocks(4, 3 << 20);
        use_blocks(4, 9000);
        break;
    case 'x':
        free(letters(1 + (unsigned char)input[1] * 1000));
        cross_lifetimes(input[1] & 1);
        break;
    case 'c':
        block[12] = '\0';
        USE(strcmp(block, "open sesame"));
        break;
    case 'o':
        free(older_block);
        older_block = letters(20);
        break;
    case 'O':
        free(HIDE(older_block));
        USE(older_block[0]);
        break;
    case 'U':
        free(HIDE(block));
        USE(block[0]);
        break;
    case 'W':
        USE(sscanf("aaaaaaaaaaaaa", "%13s", block)); /* only the slack shows this one */
        return;
    case 'F':
        USE(block[5000]);
        break;
    case 'G':
        USE(letters(1 << 16)[(1 << 16) + 100]); /* where another run has had a small block */
        break;
    default:
        break;
    }
    free(block);
}

__attribute__((noinline)) void finished(void)
{
    USE(0);
}

int main(int argc, char **argv)
{
    older_block = letters(20);
    take_input(argv[argc - 1]);
    finished();
    return 0;
}
