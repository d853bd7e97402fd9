/* The kernel's view of the registers, in the context of a 64-bit signal handler. */
#pragma once

#include "arch/machine.h"

enum {
    FLAG_TRAP = 1 << 8,
    FLAG_DIRECTION = 1 << 10,
    FLAG_RESUME = 1 << 16,
    USER_FLAGS = 0x40dd5, /* those that rt_sigreturn takes from a frame */
};

static const uint8_t context_order[X86_REGISTER_COUNT] = {
    REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
    REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
};
