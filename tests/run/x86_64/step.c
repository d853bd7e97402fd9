#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "base/util.h"
#include "tests/run/stepper.h"

#define PC_OFFSET offsetof(struct user, regs.rip)
#define CS_32_BIT 0x23
#define INT3 0xcc

uint64_t step_pc(pid_t thread)
{
    return ptrace(PTRACE_PEEKUSER, thread, PC_OFFSET, NULL);
}

void step_set_pc(pid_t thread, uint64_t pc)
{
    ptrace(PTRACE_POKEUSER, thread, PC_OFFSET, pc);
}

uint64_t step_breakpoint_address(pid_t thread)
{
    return step_pc(thread) - 1;
}

void step_fill_with_breakpoints(void *bytes, size_t size)
{
    memset(bytes, INT3, size);
}

/* Aligned words never reach into the next page, which may be absent. */
static uint8_t byte_at(pid_t thread, uint64_t address)
{
    return (uint64_t)ptrace(PTRACE_PEEKTEXT, thread, address & ~7UL, NULL) >> address % 8 * 8;
}

unsigned step_word_size(pid_t thread)
{
    return ptrace(PTRACE_PEEKUSER, thread, offsetof(struct user, regs.cs), NULL) == CS_32_BIT ? 4
                                                                                              : 8;
}

static bool is_prefix(pid_t thread, uint8_t byte)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
                                     0x66, 0x67, 0xf0, 0xf2, 0xf3};
    return (byte >> 4 == 4 && step_word_size(thread) == 8) || memchr(legacy, byte, sizeof legacy);
}

/* From the opcode maps in Intel's manual, volume 2, appendix A. */
bool step_is_decision(pid_t thread, uint64_t address)
{
    uint8_t opcode;
    do
        opcode = byte_at(thread, address++);
    while (is_prefix(thread, opcode));
    if (opcode == 0x0f)
        return byte_at(thread, address) >> 4 == 8; /* near jcc */
    if (opcode == 0xff) {
        int operation = byte_at(thread, address) >> 3 & 7;
        return operation == 2 || operation == 4; /* call, jmp */
    }
    return opcode >> 4 == 7 || (opcode >= 0xe0 && opcode <= 0xe3); /* short jcc; loop, jrcxz */
}

bool step_trap_is_programs(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL || info->si_code <= SI_USER;
}

void step_assist(pid_t thread UNUSED, struct step_memo *memo UNUSED)
{
}

long step_plant_breakpoint(pid_t thread, uint64_t address)
{
    long word = ptrace(PTRACE_PEEKTEXT, thread, address, NULL);
    ptrace(PTRACE_POKETEXT, thread, address, (word & ~0xffL) | INT3);
    return word;
}

void step_lift_breakpoint(pid_t thread, uint64_t address, long word)
{
    ptrace(PTRACE_POKETEXT, thread, address, word);
    step_set_pc(thread, address);
}
