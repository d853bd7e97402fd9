/* Moving instructions, for the other files of the code generator. */
#pragma once

#include "arch/x86_64/codegen/emit.h"
#include "arch/x86_64/zydis.h"

/* SCRATCH_FIRST and SCRATCH_SECOND. They are saved in the thread's own register block. */
enum {
    FIRST = X86_RCX,
    SECOND = X86_R11
};

static inline struct memory saved_register(int reg)
{
    return memory_in_thread(offsetof(struct thread_head, cpu.registers) + reg * sizeof(uint64_t));
}

/* Loads the destination of an indirect jump or call into SECOND. */
void relocate_branch_operand(struct emitter *out, const struct instruction *op);

/* sequences.c: goes to the agent, with both registers saved. Gives the place for the code to come
 * back to. */
struct branch sequence_exit(struct emitter *out, enum exit_reason reason, uint64_t pc);
