/* Two coroutines on stacks of their own. */
#include <ucontext.h>

#include "tests/programs/program.h"

static ucontext_t scheduler, contexts[2];
static char stacks[2][65536];

static NOINLINE void yield(int self, int value)
{
    say("%d gives %d\n", self, value);
    CHECK(swapcontext(&contexts[self], &scheduler) == 0);
}

static void produce(int self)
{
    for (int i = 0; i < 3; i++)
        yield(self, work(5 + self + i));
}

static void start(int self)
{
    CHECK(getcontext(&contexts[self]) == 0);
    contexts[self].uc_stack = (stack_t){.ss_sp = stacks[self], .ss_size = sizeof stacks[self]};
    contexts[self].uc_link = &scheduler;
    makecontext(&contexts[self], (void (*)(void))produce, 1, self);
}

int main(void)
{
    start(0);
    start(1);
    for (volatile int turn = 0; turn < 8; turn++)
        CHECK(swapcontext(&scheduler, &contexts[turn % 2]) == 0);
}
