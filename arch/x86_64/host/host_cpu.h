/* The host's general registers and calling conventions. Needs no C library. */
#pragma once

#include "base/util.h"

/* 1 in the agent for 32-bit programs. That is 64-bit code too, and keeps their registers
 * zero-extended in the same struct; r8 to r15 are the translator's there. */
#ifndef AGENT_I386
#define AGENT_I386 0
#endif

/* In the order of their encoding. */
enum x86_register {
    X86_RAX,
    X86_RCX,
    X86_RDX,
    X86_RBX,
    X86_RSP,
    X86_RBP,
    X86_RSI,
    X86_RDI,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_REGISTER_COUNT,
};

enum {
    CPU_SYSCALL_SIZE = 2,
    CPU_BREAKPOINT_SIZE = 1,
    CPU_BREAKPOINT_ADVANCE = 1, /* how far past a breakpoint its signal reports the pc */
    CPU_BREAKPOINT_CODE = 0x80, /* its si_code: SI_KERNEL */
    CPU_FETCH_FAULT_TRAP = 14,
    CPU_FETCH_FAULT_ERROR = 0x14, /* in user mode, while fetching an instruction */
    CPU_VECTOR_STATE_SIZE = 2816, /* XSAVE up to the protection keys */
    CPU_PARKED_SIZE = 0,
    CPU_CODE_ALIGNMENT = 1,
    CPU_CAN_STEP = true, /* a thread can have a trap after each of its instructions */
};

#define CPU_JUMP_REACH (2 * GIB)

struct cpu_state {
    uint64_t registers[X86_REGISTER_COUNT];
    uint64_t flags, pc;
};

static inline uint64_t cpu_frame_pointer(const struct cpu_state *cpu)
{
    return cpu->registers[X86_RBP];
}

/* No register holds a return address here. */
static inline uint64_t cpu_link(UNUSED const struct cpu_state *cpu)
{
    return 0;
}

static inline uint64_t *cpu_sp(struct cpu_state *cpu)
{
    return &cpu->registers[X86_RSP];
}

static inline uint64_t cpu_result(const struct cpu_state *cpu)
{
    return cpu->registers[X86_RAX];
}

static inline void cpu_set_result(struct cpu_state *cpu, uint64_t result)
{
    cpu->registers[X86_RAX] = result;
}

static inline long cpu_syscall_number(const struct cpu_state *cpu)
{
    return (int)cpu->registers[X86_RAX];
}

static inline bool cpu_steps_itself(const struct cpu_state *cpu)
{
    const uint64_t trap_flag = 1 << 8;
    return cpu->flags & trap_flag;
}

/* How often a repeated string instruction goes up through memory: 0 if it goes down. */
static inline uint64_t cpu_repeat_count(const struct cpu_state *cpu)
{
    const uint64_t direction_flag = 1 << 10;
    return cpu->flags & direction_flag ? 0 : cpu->registers[X86_RCX];
}

/* A hint for loops that wait on memory. */
static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}

#if AGENT_I386
#include "arch/x86_64/i386/conventions.h"
#else
#include "arch/x86_64/host/conventions.h"
#endif

static inline uint64_t cpu_syscall_argument(const struct cpu_state *cpu, unsigned index)
{
    return cpu->registers[cpu_syscall_register(index)];
}
