/* `workout ROUNDS [storm]` prints what workout.S computes, and exits with 7 bits of it. A storm of
 * signals comes meanwhile, whose handler uses the same registers. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

uint64_t workout(uint64_t seed);

static uint64_t (*volatile function)(uint64_t) = workout;

static void arm_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL);
}

static void interrupt(int number)
{
    /* It ends, or a slow machine would do nothing else. */
    static int left = 100;
    function(number);
    if (left-- > 0)
        arm_timer();
}

int main(int argc, char **argv)
{
    if (argc < 2 || mprotect(workout, 65536, PROT_READ | PROT_EXEC | PROT_BTI) < 0)
        return 255;
    if (argc > 2) {
        signal(SIGALRM, interrupt);
        arm_timer();
    }
    uint64_t sum = 0;
    for (long round = atol(argv[1]); round-- > 0;)
        sum = sum * 31 + function(round);
    printf("%lx\n", sum);
    return (int)(sum % 127);
}
