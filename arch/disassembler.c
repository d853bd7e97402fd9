#include <stdio.h>
#include <stdlib.h>

#include "arch/disassembler_sets.h"

struct disassembler *disassembler_create(enum isa isa)
{
    return isa == ISA_A64 ? disassembler_create_a64() : disassembler_create_x86(isa);
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (disassembler && disassembler->finish)
        disassembler->finish(disassembler);
    free(disassembler);
}

void disassembler_text(struct disassembler *disassembler, const uint8_t *bytes, size_t available,
                       uint64_t address, char text[DISASSEMBLY_MAX_SIZE])
{
    if (!bytes || !disassembler->text(disassembler, bytes, available, address, text))
        snprintf(text, DISASSEMBLY_MAX_SIZE, "(unknown)");
}

void disassembler_effect(struct disassembler *disassembler, const uint8_t *bytes, size_t available,
                         uint64_t address, struct insn_effect *effect)
{
    *effect = (struct insn_effect){.destination = REGISTER_NONE,
                                   .source = REGISTER_NONE,
                                   .addend = REGISTER_NONE,
                                   .operand = REGISTER_NONE,
                                   .index = REGISTER_NONE};
    if (!bytes || !disassembler->effect(disassembler, bytes, available, address, effect))
        effect->written = UINT32_MAX;
}

uint8_t disassembler_argument(const struct disassembler *disassembler, unsigned number)
{
    return number < disassembler->argument_count ? disassembler->arguments[number] : REGISTER_NONE;
}

uint32_t disassembler_preserved(const struct disassembler *disassembler)
{
    return disassembler->preserved;
}
