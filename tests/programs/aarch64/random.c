/* Usage: random SEED [long|storm]. Runs a function of random_program.py, and prints a checksum of
 * all that it leaves. A storm is the long run with signals at any instruction. */
#include <sys/auxv.h>
#include <sys/time.h>

#include "tests/programs/program.h"

enum {
    STATE_WORDS = 128,
    LONG_ROUNDS = 400,
};

extern void (*const exercises[])(long rounds);
extern const long exercise_count;
extern char guarded_start[], guarded_end[];
extern uint64_t state[STATE_WORDS];
extern volatile uint64_t is_running, stores_tried, stores_failed;

static volatile unsigned ticks;

/* The timer is armed anew each time, so that a slow machine still gets on. */
static void arm(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + ticks % 16}, NULL);
}

static void tick(UNUSED int number, UNUSED siginfo_t *info, void *context)
{
    uint64_t pc = ((ucontext_t *)context)->uc_mcontext.pc;
    CHECK(!is_running || (pc >= (uintptr_t)guarded_start && pc < (uintptr_t)guarded_end));
    ticks++;
    arm();
}

int main(int argc, char **argv)
{
    long seed = argc > 1 ? atol(argv[1]) : 0;
    bool is_long = argc > 2, has_storm = is_long && strcmp(argv[2], "storm") == 0;
    CHECK(seed >= 1 && seed <= exercise_count);
    if (getauxval(AT_HWCAP2) & HWCAP2_BTI)
        CHECK(mprotect(guarded_start, guarded_end - guarded_start,
                       PROT_READ | PROT_EXEC | PROT_BTI) == 0);
    if (has_storm) {
        handle(SIGALRM, tick, 0);
        arm();
    }
    exercises[seed - 1](is_long ? LONG_ROUNDS : 2);
    signal(SIGALRM, SIG_IGN);
    CHECK(!has_storm || ticks > 0);
    /* An interruption may fail a store-exclusive, but a translation that fails each is wrong. */
    CHECK(stores_failed <= 2 + stores_tried / 4);
    uint64_t sum = 0;
    for (int i = 0; i < STATE_WORDS; i++)
        sum = (sum ^ sum >> 29) * 0x100000001b3 + state[i];
    say("%016lx\n", sum);
}
