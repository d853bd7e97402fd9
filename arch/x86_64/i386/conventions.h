/* The part of host_cpu.h for 32-bit programs. host/conventions.h has the contracts. */
#pragma once

#include "host_cpu.h"

typedef uint32_t cpu_word;

enum {
    CPU_WORD_SIZE = sizeof(cpu_word),
    CPU_ARGUMENT_REGISTERS = 0,
    CPU_RED_ZONE = 0,
    CPU_ENTRY_MISALIGNMENT = 4,
    CALL_ARGUMENT_ROOM = 32,
};

#define CPU_AUDIT_ARCH 0x40000003U
#define CPU_PT_MODE PT_MODE_32

static inline cpu_word *cpu_argument(struct cpu_state *cpu, unsigned index)
{
    return (cpu_word *)cpu->registers[X86_RSP] + 1 + index;
}

static inline uint64_t cpu_address(uint64_t sum, bool is_short, uint64_t base)
{
    return (cpu_word)((is_short ? (uint16_t)sum : sum) + base);
}

static inline void cpu_return_point(const struct cpu_state *cpu, uint64_t *pc, uint64_t *sp)
{
    *pc = *(const cpu_word *)cpu->registers[X86_RSP];
    *sp = cpu->registers[X86_RSP] + sizeof(cpu_word);
}

static inline void cpu_set_return_address(struct cpu_state *cpu, uint64_t pc)
{
    *(cpu_word *)cpu->registers[X86_RSP] = pc;
}

static inline void cpu_call(struct cpu_state *cpu, uint64_t function, uint64_t sp,
                            uint64_t return_address)
{
    cpu->pc = function;
    cpu->registers[X86_RSP] = ALIGN_DOWN(sp - CALL_ARGUMENT_ROOM, 16) - sizeof(cpu_word);
    cpu_set_return_address(cpu, return_address);
}

/* Translated returns leave the program's stack alone. */
static inline void cpu_finish_return(UNUSED const struct cpu_state *cpu)
{
}

static inline unsigned cpu_syscall_register(unsigned index)
{
    static const uint8_t order[] = {X86_RBX, X86_RCX, X86_RDX, X86_RSI, X86_RDI, X86_RBP};
    return order[index];
}

static inline void cpu_finish_syscall(struct cpu_state *cpu, long result)
{
    cpu->pc += CPU_SYSCALL_SIZE;
    cpu->registers[X86_RAX] = (cpu_word)result;
}

/* DWARF numbers them as their encoding does. */
static inline void cpu_to_dwarf(const struct cpu_state *cpu, uint64_t *numbered)
{
    for (unsigned i = 0; i < X86_R8; i++)
        numbered[i] = cpu->registers[i];
    numbered[X86_R8] = cpu->pc;
}
