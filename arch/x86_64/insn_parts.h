/* An x86 instruction, taken apart by the tables in insn.c or by Zydis. */
#pragma once

#include "arch/instruction.h"

enum {
    X86_OPCODE_MOVE = 0x89,
    X86_OPCODE_LEA = 0x8d,
    X86_OPCODE_MOVE_DIRECT = 0xa0, /* and the next three */
    X86_MAP_0F = 0x100,
    X86_MAP_OTHER = 0x200, /* stands for every opcode of the longer maps, VEX, EVEX and XOP */
};

struct x86_parts {
    struct insn insn;
    uint16_t opcode; /* plus its map */
    uint8_t modrm;   /* or 0 */
    uint8_t immediate_size;
};

/* False unless the tables hold this 64-bit instruction, and its only prefix is REX. Needs
 * INSN_MAX_SIZE bytes. */
bool x86_parts_without_prefix(const uint8_t *bytes, struct x86_parts *parts);
/* Every encoding in every mode, at several times the cost of the tables. */
bool x86_parts_from_zydis(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                          struct x86_parts *parts);
/* Gives the traits that only 32-bit code has, and sets the fields that go with them. */
unsigned i386_examine(const struct x86_parts *parts, struct instruction *op);
