/* Writes PT packets, for traces that a test spells out. */
#pragma once

#include "arch/insn.h"
#include "base/vec.h"

enum pt_opcode {
    TIP = 0x0d,
    TIP_PGE = 0x11,
    TIP_PGD = 0x01,
    FUP = 0x1d,
};

/* A zeroed one is empty. */
struct pt_writer {
    VEC(uint8_t) bytes;
    uint64_t last_ip;
    bool overflowed; /* the next IP is whole, which the SDM and libipt read alike */
};

void write_bytes(struct pt_writer *writer, const void *bytes, size_t size);
#define write_raw(writer, literal) write_bytes(writer, literal, sizeof(literal) - 1)

/* Up to 47 outcomes, the oldest highest. */
void write_outcomes(struct pt_writer *writer, uint64_t outcomes, unsigned count, bool long_form);
/* The same from letters: T for taken, N for not. */
void write_tnt(struct pt_writer *writer, const char *letters);
/* As short as the last IP allows, but with at least `least_bytes` of payload. An IP of 0 is left
 * out. */
void write_ip_in(struct pt_writer *writer, enum pt_opcode opcode, uint64_t ip,
                 unsigned least_bytes);
void write_ip(struct pt_writer *writer, enum pt_opcode opcode, uint64_t ip);
void write_mode(struct pt_writer *writer, enum isa isa);
/* A whole PSB+. An IP of 0 means that tracing is off. */
void write_psb(struct pt_writer *writer, enum isa isa, uint64_t ip);
void write_overflow(struct pt_writer *writer);
