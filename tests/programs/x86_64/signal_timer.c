/* A fast timer interrupts a hot loop. Prints the rounds, which vary, and the ticks. */
#include <sys/time.h>

#include "tests/programs/program.h"

uint64_t hot_loop(volatile int *stop);
extern const char __ehdr_start[], __etext[];

static volatile int ticks, stop;

static void arm(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 40}, NULL);
}

/* The timer is armed anew each time, so that a slow machine still gets on with the loop. */
static void tick(UNUSED int number, UNUSED siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    /* rdi tells that the loop has begun, and nothing but the loop runs from then on. */
    if (registers[REG_RDI] == (greg_t)&stop)
        CHECK(registers[REG_RIP] >= (greg_t)__ehdr_start && registers[REG_RIP] < (greg_t)__etext);
    if (++ticks < 1000)
        arm();
    else
        stop = 1;
}

int main(void)
{
    handle(SIGALRM, tick, 0);
    arm();
    uint64_t rounds = hot_loop(&stop);
    say("%lu %d\n", rounds, ticks);
}
