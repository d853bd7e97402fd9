/* Each instruction set's part of arch/insn.h and arch/insn_facts.h, with the same contracts. */
#pragma once

#include "arch/insn_facts.h"

bool a64_classify(const uint8_t *bytes, size_t available, uint64_t address, struct insn *insn);
bool a64_examine(const uint8_t *bytes, size_t available, uint64_t address,
                 struct insn_facts *facts);
bool a64_find_jump_table(const struct insn_step *path, size_t length, struct jump_table *table);
bool a64_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address, uint64_t *slot);

bool x86_classify(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                  struct insn *insn);
bool x86_examine(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                 struct insn_facts *facts);
/* For 64-bit code only. */
void x86_scan(const uint8_t *bytes, size_t available, size_t limit, struct insn_run *run);
bool x86_find_jump_table(const struct insn_step *path, size_t length, struct jump_table *table);
bool x86_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address, uint64_t *slot);
