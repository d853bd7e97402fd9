/* Uses the heap through pointers with a tag in their top byte. */
#include <stdint.h>

#include "tests/shadow/programs/cases.h"

enum {
    SIZE = 16
};

static char *tagged_block(void)
{
    return (char *)((uintptr_t)malloc(SIZE) | (uintptr_t)0x5a << 56);
}

CASE(correct)
{
    char *block = strcpy(tagged_block(), "fifteen letters");
    REQUIRE(strlen(block) == SIZE - 1);
    block = realloc(block, 2 * SIZE);
    REQUIRE(strcmp(block, "fifteen letters") == 0);
    free(block);
    free(tagged_block());
}

CASE(overflow_in_a_call)
{
    static volatile size_t size = SIZE + 1;
    memset(tagged_block(), 0, size);
}

CASE(use_after_free)
{
    char *volatile block = tagged_block();
    free(block);
    REQUIRE(*block == 0); /* NOLINT(clang-analyzer-unix.Malloc) */
}

int main(int argc, char **argv)
{
    return run_case(argc, argv);
}
