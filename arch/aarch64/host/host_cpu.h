/* The host's general registers and calling conventions. Needs no C library. */
#pragma once

#include "arch/aarch64/host/legacy_syscalls.h"
#include "base/util.h"

enum a64_register {
    A64_X0,
    A64_SYSCALL_NUMBER = 8,
    A64_IP0 = 16,
    A64_IP1,
    A64_HEAD = 28, /* in the agent, the thread's head */
    A64_FP,
    A64_LR,
    A64_SP,
    A64_REGISTER_COUNT,
};

/* The kind of indirect branch that was just taken. It would make BTI refuse any other place that
 * the thread is sent to, so no cpu_state keeps it. */
#define A64_BRANCH_TYPE (3ULL << 10)
#define A64_CONDITION_FLAGS (15ULL << 28)

typedef uint64_t cpu_word; /* a pointer of the program's */

enum {
    CPU_WORD_SIZE = sizeof(cpu_word),
    CPU_SYSCALL_SIZE = 4,
    CPU_BREAKPOINT_SIZE = 4,
    CPU_BREAKPOINT_ADVANCE = 0, /* how far past a breakpoint its signal reports the pc */
    CPU_BREAKPOINT_CODE = 1,    /* its si_code: TRAP_BRKPT */
    CPU_FETCH_FAULT_TRAP = 0,
    CPU_FETCH_FAULT_ERROR = 0,
    CPU_ARGUMENT_REGISTERS = 8,
    CPU_RED_ZONE = 0,
    CPU_ENTRY_MISALIGNMENT = 0,  /* of the stack, at the first instruction of a function */
    CPU_VECTOR_STATE_SIZE = 528, /* the kernel's fpsimd_context */
    CPU_PARKED_SIZE = 8784,      /* a struct parked_state, with vectors of up to 2048 bits */
    CPU_CODE_ALIGNMENT = 4,
    CPU_CAN_STEP = false, /* a thread can have a trap after each of its instructions */
};

#define CPU_AUDIT_ARCH 0xc00000b7U
#define CPU_PT_MODE PT_MODE_A64
#define CPU_JUMP_REACH (128 * MIB)

struct cpu_state {
    uint64_t registers[A64_REGISTER_COUNT];
    uint64_t pc, flags;
};

static inline uint64_t cpu_frame_pointer(const struct cpu_state *cpu)
{
    return cpu->registers[29];
}

static inline uint64_t cpu_link(const struct cpu_state *cpu)
{
    return cpu->registers[A64_LR];
}

static inline uint64_t *cpu_sp(struct cpu_state *cpu)
{
    return &cpu->registers[A64_SP];
}

/* At the first instruction of a function; `index` is from 0. */
static inline uint64_t *cpu_argument(struct cpu_state *cpu, unsigned index)
{
    if (index < CPU_ARGUMENT_REGISTERS)
        return &cpu->registers[index];
    return (uint64_t *)cpu->registers[A64_SP] + (index - CPU_ARGUMENT_REGISTERS);
}

/* At the first instruction of a function, which has not signed its return address yet: where it
 * will return to, and with what stack. */
static inline void cpu_return_point(const struct cpu_state *cpu, uint64_t *pc, uint64_t *sp)
{
    *pc = cpu->registers[A64_LR];
    *sp = cpu->registers[A64_SP];
}

/* At the first instruction of a function: makes it return to `pc`. */
static inline void cpu_set_return_address(struct cpu_state *cpu, uint64_t pc)
{
    cpu->registers[A64_LR] = pc;
}

/* Sets up a call of `function` on the stack that starts at `sp`, but for its arguments. */
static inline void cpu_call(struct cpu_state *cpu, uint64_t function, uint64_t sp,
                            uint64_t return_address)
{
    cpu->pc = function;
    cpu->registers[A64_SP] = ALIGN_DOWN(sp, 16);
    cpu_set_return_address(cpu, return_address);
}

static inline uint64_t cpu_result(const struct cpu_state *cpu)
{
    return cpu->registers[A64_X0];
}

/* A return borrows nothing here. */
static inline void cpu_finish_return(UNUSED const struct cpu_state *cpu)
{
}

static inline void cpu_set_result(struct cpu_state *cpu, uint64_t result)
{
    cpu->registers[A64_X0] = result;
}

/* Never negative, so that no call passes for a legacy one. */
static inline long cpu_syscall_number(const struct cpu_state *cpu)
{
    return (uint32_t)cpu->registers[A64_SYSCALL_NUMBER];
}

static inline uint64_t cpu_syscall_argument(const struct cpu_state *cpu, unsigned index)
{
    return cpu->registers[index];
}

/* Does to the registers what the system call instruction at `pc` would have done. */
static inline void cpu_finish_syscall(struct cpu_state *cpu, long result)
{
    cpu->pc += CPU_SYSCALL_SIZE;
    cpu->registers[A64_X0] = result;
}

/* Only a debugger can step a thread here. */
static inline bool cpu_steps_itself(UNUSED const struct cpu_state *cpu)
{
    return false;
}

/* No instruction repeats itself here. */
static inline uint64_t cpu_repeat_count(UNUSED const struct cpu_state *cpu)
{
    return 0;
}

/* Fills `numbered` by DWARF register number. */
static inline void cpu_to_dwarf(const struct cpu_state *cpu, uint64_t *numbered)
{
    for (unsigned i = 0; i < A64_REGISTER_COUNT; i++)
        numbered[i] = cpu->registers[i];
}

/* A hint for loops that wait on memory. */
static inline void cpu_relax(void)
{
    __asm__ volatile("yield");
}
