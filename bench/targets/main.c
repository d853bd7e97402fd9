/* Usage: TARGET FILE [ROUNDS]. Many rounds make a long, compute-bound run. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "target.h"

static uint8_t input[1 << 20];

int main(int argc, char **argv)
{
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
    if (!file) {
        fprintf(stderr, "usage: %s FILE [ROUNDS]\n", argv[0]);
        return 2;
    }
    size_t size = fread(input, 1, sizeof input, file);
    fclose(file);
    uint64_t sum = 0;
    for (long rounds = argc > 2 ? atol(argv[2]) : 1; rounds > 0; rounds--)
        sum += process(input, size);
    printf("checksum %" PRIu64 "\n", sum);
    return 0;
}
