/* What each instruction set provides behind arch/disassembler.h. */
#pragma once

#include "arch/disassembler.h"

/* The first member of each set's own state. `text` and `effect` give false for unknown bytes. */
struct disassembler {
    bool (*text)(struct disassembler *self, const uint8_t *bytes, size_t available,
                 uint64_t address, char *text);
    bool (*effect)(struct disassembler *self, const uint8_t *bytes, size_t available,
                   uint64_t address, struct insn_effect *effect);
    void (*finish)(struct disassembler *self); /* or NULL */
    uint8_t arguments[8];
    unsigned argument_count;
    uint32_t preserved;
};

struct disassembler *disassembler_create_x86(enum isa isa);
struct disassembler *disassembler_create_a64(void);
