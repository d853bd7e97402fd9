/* Intel PT packets, as both the agent's writer and the decoder know them (Intel SDM, volume 3,
 * section 33.4). Needs no C library. */
#pragma once

#include "base/util.h"

/* The first byte is the lowest. */
enum pt_opcode {
    PT_OPCODE_TIP_PGD = 0x01,
    PT_OPCODE_CYC = 0x03,
    PT_OPCODE_TIP = 0x0d,
    PT_OPCODE_TIP_PGE = 0x11,
    PT_OPCODE_TSC = 0x19,
    PT_OPCODE_FUP = 0x1d,
    PT_OPCODE_MTC = 0x59,
    PT_OPCODE_MODE = 0x99,
    PT_OPCODE_CBR = 0x0302,
    PT_OPCODE_PSBEND = 0x2302,
    PT_OPCODE_TMA = 0x7302,
    PT_OPCODE_PSB = 0x8202, /* eight times */
    PT_OPCODE_VMCS = 0xc802,
    PT_OPCODE_OVF = 0xf302,
};

/* The top three bits of a packet with an IP say which part of it follows. */
enum pt_ip_form {
    PT_IP_ABSENT = 0,
    PT_IP_LOW_16 = 1 << 5,
    PT_IP_LOW_32 = 2 << 5,
    PT_IP_SIGNED_48 = 3 << 5,
    PT_IP_LOW_48 = 4 << 5,
    PT_IP_WHOLE = 6 << 5,
    PT_IP_FORM_MASK = 7 << 5,
};

/* The payload of MODE.Exec. The last is none that silicon writes: the software source's packets
 * tell by it that they are about AArch64 code. */
enum pt_mode {
    PT_MODE_16 = 0,
    PT_MODE_64 = 1,
    PT_MODE_32 = 2,
    PT_MODE_A64 = 0x1f,
};

enum {
    PT_SHORT_TNT_BITS = 6,
    PT_PACKED_OUTCOMES_SIZE = 64 / PT_SHORT_TNT_BITS + 1,
};

/* Writes the outcomes below the stop bit as short TNT packets, and gives their end. */
static inline uint8_t *pt_pack_outcomes(uint8_t *packets, uint64_t bits)
{
    for (unsigned left = 63 - __builtin_clzll(bits | 1); left;) {
        unsigned count = MIN(left, PT_SHORT_TNT_BITS);
        left -= count;
        *packets++ = (1U << count | ((bits >> left) & ((1U << count) - 1))) << 1;
    }
    return packets;
}
