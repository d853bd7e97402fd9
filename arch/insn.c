#include "arch/insn_sets.h"

bool insn_classify(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                   struct insn *insn)
{
    if (isa == ISA_A64)
        return a64_classify(bytes, available, address, insn);
    return x86_classify(isa, bytes, available, address, insn);
}

bool insn_examine(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                  struct insn_facts *facts)
{
    if (isa == ISA_A64)
        return a64_examine(bytes, available, address, facts);
    return x86_examine(isa, bytes, available, address, facts);
}

void insn_scan(enum isa isa, const uint8_t *bytes, size_t available, size_t limit,
               struct insn_run *run)
{
    run->size = run->starts = run->note_count = 0;
    if (isa == ISA_X86_64)
        x86_scan(bytes, available, limit, run);
}

bool insn_find_jump_table(enum isa isa, const struct insn_step *path, size_t length,
                          struct jump_table *table)
{
    if (isa == ISA_A64)
        return a64_find_jump_table(path, length, table);
    return isa == ISA_X86_64 && x86_find_jump_table(path, length, table);
}

bool insn_find_stub_slot(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                         uint64_t *slot)
{
    if (isa == ISA_A64)
        return a64_find_stub_slot(bytes, available, address, slot);
    return isa == ISA_X86_64 && x86_find_stub_slot(bytes, available, address, slot);
}
