/* Moving instructions, for the other files of the code generator. */
#pragma once

#include "arch/x86_64/codegen/emit.h"

/* The two registers that sequences borrow. They are saved in the thread's own register block. */
enum {
    FIRST = X86_RCX,
    SECOND = X86_R11
};

static inline struct memory saved_register(int reg)
{
    return memory_in_thread(offsetof(struct thread_head, cpu.registers) + reg * sizeof(uint64_t));
}

/* Loads the destination of an indirect jump or call into SECOND. */
void relocate_branch_operand(struct emitter *out, const struct op *op);
