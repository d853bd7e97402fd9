/* The main function of the random programs. With an argument, a fast timer interrupts them. */
#include <sys/time.h>

#include "tests/programs/program.h"

uint32_t exercise(void);

static volatile int ticks;

static void arm(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30}, NULL);
}

static void tick(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context)
{
    ticks++;
    arm();
}

int main(int argc, UNUSED char **argv)
{
    /* The programs read what they have left below the stack pointer. */
    static char stack[1 << 16];
    CHECK(sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL) == 0);
    uint32_t sum = exercise();
    if (argc > 1) {
        handle(SIGALRM, tick, SA_ONSTACK);
        for (arm(); ticks < 500;)
            CHECK(exercise() == sum);
        signal(SIGALRM, SIG_IGN);
    }
    say("%08x\n", sum);
}
