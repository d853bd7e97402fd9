/* Handlers see the original address and registers of a fault, and may change them. */
#include "tests/programs/program.h"

extern const char load_site[], illegal_site[], after_breakpoint[], divide_site[], call_site[],
    jump_site[], push_site[], return_site[], recover[];

/* Each sets the registers to known values, faults, and is resumed at `recover`. */
uint64_t fault_load(void), fault_illegal(void), fault_breakpoint(void), fault_divide(void),
    fault_call(void), fault_jump(void), fault_push(void), fault_return(void);

uint64_t saved_stack;
static const char *expected;

static void inspect(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    CHECK(registers[REG_RIP] == (greg_t)expected);
    /* A division leaves no flag defined, so none is live before it. */
    greg_t live_flags = number == SIGFPE ? 0 : 0x8d5;
    uintptr_t address = (uintptr_t)info->si_addr, stack = registers[REG_RSP];
    say("signal %d, code %d, address %#lx, stack %#lx, flags %#llx\n", number, info->si_code,
        address == (uintptr_t)expected ? 1 : address, stack == saved_stack ? 1 : stack,
        registers[REG_EFL] & live_flags);
    say("%llx %llx %llx %llx %llx %llx\n", registers[REG_RAX], registers[REG_RCX],
        registers[REG_RDX], registers[REG_RSI], registers[REG_RDI], registers[REG_R11]);
    registers[REG_RIP] = (greg_t)recover;
    registers[REG_RSP] = (greg_t)saved_stack;
    registers[REG_RAX] = work(number);
}

static void provoke(uint64_t (*fault)(void), const char *site)
{
    expected = site;
    say("resumed with %lu\n", fault());
}

int main(void)
{
    static char alternate[65536];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    /* For SIGABRT, glibc 2.41 blocks SIGTRAP, whose handler a single step then takes away. */
    for (int number = SIGILL; number <= SIGSEGV; number++)
        if (number != SIGKILL && number != SIGABRT)
            handle(number, inspect, SA_ONSTACK | SA_NODEFER);
    provoke(fault_load, load_site);
    provoke(fault_illegal, illegal_site);
    provoke(fault_breakpoint, after_breakpoint);
    provoke(fault_divide, divide_site);
    provoke(fault_call, call_site);
    provoke(fault_jump, jump_site);
    provoke(fault_push, push_site);
    provoke(fault_return, return_site);
}
