/* The fastest set-up that afl-clang-fast offers: its own loop, with input in shared memory. */
#include <unistd.h>

#include "target.h"

__AFL_FUZZ_INIT();

int main(void)
{
    __AFL_INIT();
    const uint8_t *input = __AFL_FUZZ_TESTCASE_BUF;
    while (__AFL_LOOP(100000))
        process(input, __AFL_FUZZ_TESTCASE_LEN);
    return 0;
}
