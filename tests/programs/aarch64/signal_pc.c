/* Handlers see the original address and registers of a fault, and may change them. */
#include "tests/programs/program.h"

#define CARRY (1UL << 29)

extern const char load_site[], pair_site[], store_site[], illegal_site[], breakpoint_site[],
    exclusive_load_site[], exclusive_store_site[], recover[];
extern const char __ehdr_start[], _end[];

/* Each sets the registers to known values, faults, and is resumed at `recover`. */
uint64_t fault_load(void), fault_pair(void), fault_store(void), fault_illegal(void),
    fault_breakpoint(void), fault_exclusive_load(void), fault_exclusive_store(void),
    fault_call(void), fault_jump(void), fault_return(void);

uint64_t saved_stack;
static uintptr_t expected;

static uint64_t without_aslr(uint64_t value)
{
    uint64_t offset = value - (uintptr_t)__ehdr_start;
    return offset < (uint64_t)(_end - __ehdr_start) ? offset : value;
}

static void inspect(int number, siginfo_t *info, void *context)
{
    mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
    CHECK(state->pc == expected && state->sp == saved_stack);
    say("signal %d, code %d, address %#lx, flags %#llx\n", number, info->si_code,
        without_aslr((uintptr_t)info->si_addr), state->pstate >> 28);
    for (int i = 0; i <= 30; i++)
        if (state->regs[i] != 16U * i)
            say("x%d is %#lx\n", i, without_aslr(state->regs[i]));
    state->pc = (uintptr_t)recover;
    state->pstate = CARRY;
    state->regs[28] = work(number);
}

static void provoke(uint64_t (*fault)(void), const void *site)
{
    expected = (uintptr_t)site;
    say("resumed with %lu\n", fault());
}

int main(int argc, UNUSED char **argv)
{
    for (int number = SIGILL; number <= SIGSEGV; number++)
        if (number != SIGKILL)
            handle(number, inspect, 0);
    provoke(fault_load, load_site);
    provoke(fault_pair, pair_site);
    provoke(fault_store, store_site);
    provoke(fault_illegal, illegal_site);
    provoke(fault_breakpoint, breakpoint_site);
    provoke(fault_exclusive_load, exclusive_load_site);
    /* Only on request, as a stepped thread has always lost the monitor. */
    if (argc > 1)
        provoke(fault_exclusive_store, exclusive_store_site);
    provoke(fault_call, (void *)(16 * 28));
    provoke(fault_jump, (void *)(16 * 17));
    provoke(fault_return, (void *)(16 * 30));
}
