/* From an instruction's bytes to what it does with labels. */
#pragma once

#include "arch/instruction.h"
#include "arch/x86_64/labels/step.h"
#include "arch/x86_64/zydis.h"

struct step_row {
    uint8_t semantic, variant, lane, constant, traits;
};

/* mnemonics.c: what follows from the mnemonic alone. */
struct step_row step_row_of(ZydisMnemonic mnemonic);

struct step_effects {
    uint32_t involved; /* the registers whose labels it has to do with */
    uint32_t written;  /* general registers; rsp only if not by `stack_change` */
    int8_t stack_change;
};

struct step_effects step_describe(const struct instruction *op, bool are_flags_live,
                                  struct step *step);
/* Whether the address of a memory operand counts from the thread's data. */
bool step_is_thread_data(const struct operand *access);
