/* The part of host_cpu.h for 64-bit programs: how they call functions and the kernel. */
#pragma once

#include "host_cpu.h"

typedef uint64_t cpu_word; /* a pointer of the program's */

enum {
    CPU_WORD_SIZE = sizeof(cpu_word),
    CPU_ARGUMENT_REGISTERS = 6,
    CPU_RED_ZONE = 128,
    CPU_ENTRY_MISALIGNMENT = 8, /* of the stack, at the first instruction of a function */
};

#define CPU_AUDIT_ARCH 0xc000003eU
#define CPU_PT_MODE PT_MODE_64

/* What the terms of a memory operand come to, behind a segment with that base. */
static inline uint64_t cpu_address(uint64_t sum, bool is_short, uint64_t base)
{
    return (is_short ? (uint32_t)sum : sum) + base;
}

/* At the first instruction of a function; `index` is from 0. */
static inline uint64_t *cpu_argument(struct cpu_state *cpu, unsigned index)
{
    static const uint8_t order[] = {X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9};
    if (index < CPU_ARGUMENT_REGISTERS)
        return &cpu->registers[order[index]];
    return (uint64_t *)cpu->registers[X86_RSP] + 1 + (index - CPU_ARGUMENT_REGISTERS);
}

/* At the first instruction of a function: where it will return to, and with what stack. */
static inline void cpu_return_point(const struct cpu_state *cpu, uint64_t *pc, uint64_t *sp)
{
    *pc = *(const uint64_t *)cpu->registers[X86_RSP];
    *sp = cpu->registers[X86_RSP] + sizeof(uint64_t);
}

/* At the first instruction of a function: makes it return to `pc`. */
static inline void cpu_set_return_address(struct cpu_state *cpu, uint64_t pc)
{
    *(uint64_t *)cpu->registers[X86_RSP] = pc;
}

/* Sets up a call of `function` on the stack that starts at `sp`, but for its arguments. */
static inline void cpu_call(struct cpu_state *cpu, uint64_t function, uint64_t sp,
                            uint64_t return_address)
{
    cpu->pc = function;
    cpu->registers[X86_RSP] = ALIGN_DOWN(sp, 16) - sizeof(uint64_t);
    cpu_set_return_address(cpu, return_address);
}

/* A translated return borrows the slot that it popped. */
static inline void cpu_finish_return(const struct cpu_state *cpu)
{
    ((uint64_t *)cpu->registers[X86_RSP])[-1] = cpu->pc;
}

static inline unsigned cpu_syscall_register(unsigned index)
{
    static const uint8_t order[] = {X86_RDI, X86_RSI, X86_RDX, X86_R10, X86_R8, X86_R9};
    return order[index];
}

/* Does to the registers what the system call instruction at `pc` would have done. */
static inline void cpu_finish_syscall(struct cpu_state *cpu, long result)
{
    cpu->pc += CPU_SYSCALL_SIZE;
    cpu->registers[X86_RAX] = result;
    cpu->registers[X86_RCX] = cpu->pc;
    cpu->registers[X86_R11] = cpu->flags;
}

/* Fills `numbered` by DWARF register number. */
static inline void cpu_to_dwarf(const struct cpu_state *cpu, uint64_t *numbered)
{
    static const uint8_t order[] = {X86_RAX, X86_RDX, X86_RCX, X86_RBX,
                                    X86_RSI, X86_RDI, X86_RBP, X86_RSP};
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        numbered[i] = cpu->registers[i < COUNT_OF(order) ? order[i] : i];
    numbered[X86_REGISTER_COUNT] = cpu->pc;
}
