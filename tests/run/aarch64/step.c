/* Encodings are from the Arm ARM, "Index by encoding". */
#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "base/util.h"
#include "tests/run/stepper.h"

#define BRK 0xd4200000U
#define ADDRESS_BITS 0x00ffffffffffffffUL

enum {
    ZERO_OR_SP = 31
};

static struct user_regs_struct get_registers(pid_t thread)
{
    struct user_regs_struct registers = {0};
    ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &(struct iovec){&registers, sizeof registers});
    return registers;
}

static void set_registers(pid_t thread, struct user_regs_struct *registers)
{
    ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &(struct iovec){registers, sizeof *registers});
}

unsigned step_word_size(UNUSED pid_t thread)
{
    return sizeof(uint64_t);
}

uint64_t step_pc(pid_t thread)
{
    return get_registers(thread).pc;
}

void step_set_pc(pid_t thread, uint64_t pc)
{
    struct user_regs_struct registers = get_registers(thread);
    registers.pc = pc;
    set_registers(thread, &registers);
}

uint64_t step_breakpoint_address(pid_t thread)
{
    return step_pc(thread);
}

void step_fill_with_breakpoints(void *bytes, size_t size)
{
    for (size_t i = 0; i < size / sizeof(uint32_t); i++)
        ((uint32_t *)bytes)[i] = BRK;
}

/* Aligned words never reach into the next page, which may be absent. */
static uint32_t instruction_at(pid_t thread, uint64_t address)
{
    return (uint64_t)ptrace(PTRACE_PEEKTEXT, thread, address & ~7UL, NULL) >> address % 8 * 8;
}

bool step_is_decision(pid_t thread, uint64_t address)
{
    uint32_t word = instruction_at(thread, address);
    if (word >> 25 == 0x6b)
        return (word >> 21 & 7) <= 1; /* br and blr, with or without a key */
    return word >> 24 == 0x54 || (word >> 26 & 0x1f) == 0x0d; /* b.cond; cbz and tbz */
}

/* The kernel ends the step of a system call with SI_USER from no process. */
bool step_trap_is_programs(const siginfo_t *info)
{
    return info->si_code == TRAP_BRKPT || (info->si_code <= SI_USER && info->si_pid != 0);
}

static uint64_t value_of(const struct user_regs_struct *registers, unsigned number)
{
    return number == ZERO_OR_SP ? 0 : registers->regs[number];
}

/* Each step clears the exclusive monitor, so a store-exclusive would fail for ever. It is done here
 * instead, as a compare-and-swap. One that would fault is left to fail. */
void step_assist(pid_t thread, struct step_memo *memo)
{
    struct user_regs_struct registers = get_registers(thread);
    uint32_t word = instruction_at(thread, registers.pc);
    bool is_load = word >> 22 & 1, is_pair = word >> 21 & 1;
    if ((word >> 23 & 0x7f) != 0x10 || (is_pair && !(word >> 31)))
        return;
    unsigned base = word >> 5 & 31, status = word >> 16 & 31;
    size_t part = 1U << (word >> 30), size = part << is_pair;
    uint64_t address = base == ZERO_OR_SP ? registers.sp : registers.regs[base];
    uint8_t bytes[sizeof memo->exclusive_bytes];
    struct iovec here = {bytes, size}, there = {(void *)(address & ADDRESS_BITS), size};
    if (address % size || process_vm_readv(thread, &here, 1, &there, 1, 0) < 0)
        return;
    if (is_load) {
        memcpy(memo->exclusive_bytes, bytes, size);
        return;
    }
    bool fails = memcmp(bytes, memo->exclusive_bytes, size) != 0;
    memcpy(bytes, &(uint64_t){value_of(&registers, word & 31)}, part);
    memcpy(bytes + part, &(uint64_t){value_of(&registers, word >> 10 & 31)}, part);
    if (!fails && process_vm_writev(thread, &here, 1, &there, 1, 0) < 0)
        return;
    if (status != ZERO_OR_SP)
        registers.regs[status] = fails;
    registers.pc += sizeof word;
    set_registers(thread, &registers);
}

long step_plant_breakpoint(pid_t thread, uint64_t address)
{
    long word = ptrace(PTRACE_PEEKTEXT, thread, address, NULL);
    ptrace(PTRACE_POKETEXT, thread, address, (word & ~0xffffffffL) | BRK);
    return word;
}

void step_lift_breakpoint(pid_t thread, uint64_t address, long word)
{
    ptrace(PTRACE_POKETEXT, thread, address, word);
}
