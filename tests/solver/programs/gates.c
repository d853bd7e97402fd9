/* gates [-v] [--wide] FILE: code behind a byte of the input, behind an option, and behind two
 * checks at once.
 */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))

static unsigned char input[64];
static int is_verbose, is_wide;

static APART void by_option(void)
{
    for (int i = 1; i < 4; i++)
        printf("%d %d %d\n", 100 / input[i], 200 / input[i + 1], 300 / input[i + 2]);
}

static APART void by_magic(void)
{
    printf("%d %d\n", 100 / input[9], 200 / input[10]);
}

static APART void by_either(void)
{
    for (int i = 0; i < input[11]; i++)
        for (int j = 0; j < input[12]; j++)
            for (int k = 0; k < input[13]; k++)
                printf("%d\n", i > j && j > k ? 100 / input[14] : 0);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"wide", no_argument, &is_wide, 1}, {0}};
    for (int letter; (letter = getopt_long(argc, argv, "v", options, NULL)) != -1;)
        if (letter == 'v')
            is_verbose = 1;
    FILE *file = fopen(argv[argc - 1], "rb");
    if (!file || fread(input, 1, sizeof input, file) == 0)
        return 1;
    if (is_verbose)
        by_option();
    if (is_wide)
        puts("wide");
    if (getenv("GATES_DEBUG"))
        puts("debug");
    unsigned magic;
    memcpy(&magic, input + 4, sizeof magic);
    if (magic == 0x46554747)
        by_magic();
    if (input[0] == 'A')
        by_either();
    if (input[1] == 'B')
        by_either();
    return fclose(file);
}
