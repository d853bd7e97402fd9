/* The host's general registers and calling conventions. Needs no C library. */
#pragma once

#include "base/util.h"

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
    CPU_ARGUMENT_REGISTERS = 6,
    CPU_RED_ZONE = 128,
    CPU_ENTRY_MISALIGNMENT = 8,   /* of the stack, at the first instruction of a function */
    CPU_VECTOR_STATE_SIZE = 2816, /* XSAVE up to the protection keys */
    CPU_PARKED_SIZE = 0,
    CPU_CODE_ALIGNMENT = 1,
    CPU_CAN_STEP = true, /* a thread can have a trap after each of its instructions */
};

#define CPU_AUDIT_ARCH 0xc000003eU
#define CPU_PT_MODE PT_MODE_64
#define CPU_JUMP_REACH (2 * GIB)

struct cpu_state {
    uint64_t registers[X86_REGISTER_COUNT];
    uint64_t flags, pc;
};

static inline uint64_t cpu_frame_pointer(const struct cpu_state *cpu)
{
    return cpu->registers[X86_RBP];
}

static inline uint64_t *cpu_sp(struct cpu_state *cpu)
{
    return &cpu->registers[X86_RSP];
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

static inline uint64_t cpu_result(const struct cpu_state *cpu)
{
    return cpu->registers[X86_RAX];
}

/* A translated return borrows the slot that it popped. */
static inline void cpu_finish_return(const struct cpu_state *cpu)
{
    ((uint64_t *)cpu->registers[X86_RSP])[-1] = cpu->pc;
}

static inline long cpu_syscall_number(const struct cpu_state *cpu)
{
    return (int)cpu->registers[X86_RAX];
}

static inline uint64_t cpu_syscall_argument(const struct cpu_state *cpu, unsigned index)
{
    static const uint8_t order[] = {X86_RDI, X86_RSI, X86_RDX, X86_R10, X86_R8, X86_R9};
    return cpu->registers[order[index]];
}

/* Does to the registers what the system call instruction at `pc` would have done. */
static inline void cpu_finish_syscall(struct cpu_state *cpu, long result)
{
    cpu->pc += CPU_SYSCALL_SIZE;
    cpu->registers[X86_RAX] = result;
    cpu->registers[X86_RCX] = cpu->pc;
    cpu->registers[X86_R11] = cpu->flags;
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

/* Fills `numbered` by DWARF register number. */
static inline void cpu_to_dwarf(const struct cpu_state *cpu, uint64_t *numbered)
{
    static const uint8_t order[] = {X86_RAX, X86_RDX, X86_RCX, X86_RBX,
                                    X86_RSI, X86_RDI, X86_RBP, X86_RSP};
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        numbered[i] = cpu->registers[i < COUNT_OF(order) ? order[i] : i];
    numbered[X86_REGISTER_COUNT] = cpu->pc;
}

/* A hint for loops that wait on memory. */
static inline void cpu_relax(void)
{
    __builtin_ia32_pause();
}
