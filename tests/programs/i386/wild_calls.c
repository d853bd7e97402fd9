/* Usage: wild-calls OFFSET
 *
 * Calls that place of each MiB in the gap where hwcov has its memory, and counts the clean faults.
 */
#include <setjmp.h>

#include "tests/programs/program.h"

static sigjmp_buf back;
static volatile uintptr_t target;
static volatile int faults;

static void go_back(UNUSED int number, siginfo_t *info, UNUSED void *context)
{
    faults += (uintptr_t)info->si_addr == target && info->si_code == SEGV_MAPERR;
    siglongjmp(back, 1);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    handle(SIGSEGV, go_back, 0);
    for (target = 0x10000000 + atoi(argv[1]); target < 0x20000000; target += 0x100000)
        if (!sigsetjmp(back, true))
            ((void (*)(void))target)();
    say("%d\n", faults);
}
