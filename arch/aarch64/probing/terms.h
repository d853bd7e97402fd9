/* What the supervisor's probing/ and the agent's operands.c agree on. A decision's condition is
 * its instruction. */
#pragma once

#include "arch/aarch64/host/encode.h"

/* The immediates of brk in emitted code. Both stand for a point's address. */
#define A64_TRAP_JUMP (A64_BRK | 0x6876 << 5)
#define A64_TRAP_VISIT (A64_BRK | 0x6877 << 5)

/* A trampoline's instructions. Only the first and the trap are whole states. */
enum visit_slot {
    VISIT_SAVE,
    VISIT_LOAD_GATE,
    VISIT_READ_GATE,
    VISIT_TEST_GATE,
    VISIT_RESTORE_OPEN,
    VISIT_TRAP,
    VISIT_GATE,
    VISIT_GATE_HIGH,
    VISIT_RESTORE_CLOSED,
    VISIT_SLOTS,
};
